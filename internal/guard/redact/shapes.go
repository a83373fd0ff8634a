package redact

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
)

// shape is a kind of credential, known by how it starts.
type shape struct {
	prefix string // This has three bytes or more.
	body   alphabet
	min    int // The body has at least this length.
	keep   int // This many bytes of the prefix are not part of the credential.
}

const urlMark = "://"

var shapes = [...]shape{
	{prefix: "sk-", body: dashed, min: 32}, // OpenAI, Anthropic and those that copy them use this prefix.
	{prefix: "AIza", body: dashed, min: 35},
	{prefix: "GOCSPX-", body: dashed, min: 24},
	{prefix: "ya29.", body: dotted, min: 40},
	{prefix: "ghp_", min: 30},
	{prefix: "gho_", min: 30},
	{prefix: "ghu_", min: 30},
	{prefix: "ghs_", min: 30},
	{prefix: "ghr_", min: 30},
	{prefix: "github_pat_", body: dashed, min: 30},
	{prefix: "glpat-", body: dotted, min: 20},
	{prefix: "glrt-", body: dotted, min: 20},
	{prefix: "gldt-", body: dotted, min: 20},
	{prefix: "xoxa-", body: dashed, min: 24},
	{prefix: "xoxb-", body: dashed, min: 24},
	{prefix: "xoxp-", body: dashed, min: 24},
	{prefix: "xoxr-", body: dashed, min: 24},
	{prefix: "xoxs-", body: dashed, min: 24},
	{prefix: "xapp-", body: dashed, min: 24},
	{prefix: "sk_live_", min: 20},
	{prefix: "rk_live_", min: 20},
	{prefix: "AKIA", min: awsBody},
	{prefix: "ASIA", min: awsBody},
	{prefix: "npm_", min: 36},
	{prefix: "hf_", min: 30},
	{prefix: "Bearer eyJ", body: dotted, min: 30, keep: len("Bearer ")},
	{prefix: "bearer eyJ", body: dotted, min: 30, keep: len("bearer ")},
	{prefix: urlMark},
}

// awsBody is the exact length of the body of an AWS key ID.
const awsBody = 16

// starts has, for each of the first three places and each byte, one bit for
// every shape whose prefix has that byte there.
var (
	starts     [3][256]uint32
	startsOnce sync.Once
)

func fillStarts() {
	for n, sh := range shapes {
		for place := range starts {
			starts[place][sh.prefix[place]] |= 1 << n
		}
	}
}

// nextStart finds the first place from i where shapes may start, and which.
func nextStart(s string, i int) (int, uint32) {
	for ; i < len(s)-2; i++ {
		if set := starts[0][s[i]] & starts[1][s[i+1]] & starts[2][s[i+2]]; set != 0 {
			return i, set
		}
	}
	for ; i < len(s); i++ {
		set := starts[0][s[i]]
		if i+1 < len(s) {
			set &= starts[1][s[i+1]]
		}
		if set != 0 {
			return i, set
		}
	}
	return len(s), 0
}

// shapePass finds credentials by their shapes.
type shapePass struct{ history }

// run masks the credentials in m, and returns how much of the text is decided.
func (p *shapePass) run(m *masker) int {
	startsOnce.Do(fillStarts)
	n := p.runPart(m, 0, len(m.text), m.last)
	p.remember(m, n)
	return n
}

func (p *shapePass) runPart(m *masker, i, end int, last bool) int {
	s := m.text[:end]
	for ; ; i = max(i+1, m.done) {
		var set uint32
		i, set = nextStart(s, i)
		if set == 0 {
			return len(s)
		}
		for ; set != 0 && i >= m.done; set &= set - 1 {
			sh := &shapes[bits.TrailingZeros32(set)]
			var from, to int
			switch {
			case sh.prefix == urlMark:
				from, to = urlPassword(s[i:], last)
				if to > 0 {
					p.runPart(m, i+len(urlMark), i+from, true) // The user may be a token too.
				}
			case p.startsWord(m, i):
				from, to = sh.keep, sh.match(s[i:], last)
			}
			if to == undecided {
				return i
			}
			if to > 0 {
				m.mask(i+from, i+to)
			}
		}
	}
}

// match measures the credential that s starts with.
func (sh *shape) match(s string, last bool) int {
	rest, ok := strings.CutPrefix(s, sh.prefix)
	if !ok {
		return withoutPrefix(s, sh.prefix, last)
	}
	n := sh.body.span(rest, maxToken, last)
	switch {
	case n == undecided:
		return undecided
	case n < sh.min || isPlaceholder(rest[:sh.min]) || !looksRandom(rest[:n]):
		return 0
	case sh.min == awsBody && (n > awsBody || rest[:n] != strings.ToUpper(rest[:n])):
		return 0
	}
	return len(sh.prefix) + n
}

// withoutPrefix measures a match in a text that lacks the match's prefix. There is none, unless the text may have been cut off in that prefix.
func withoutPrefix(s, prefix string, last bool) int {
	if !last && strings.HasPrefix(prefix, s) {
		return undecided
	}
	return 0
}

func isPlaceholder(s string) bool {
	return hasAny(s, "xxxxx", "XXXXX", "your", "YOUR", "Your", "example", "EXAMPLE")
}

// looksRandom tells a key from words joined by dashes: it has a long stretch
// of varied characters, or keeps changing between cases and digits.
func looksRandom(s string) bool {
	var (
		stretch, changes int
		seen             uint64
		upper, lower     bool
	)
	for i := range len(s) {
		c := s[i]
		if !isAlnum(c) {
			stretch, seen = 0, 0
			continue
		}
		if stretch > 0 && (isDigit(c) != isDigit(s[i-1]) || isUpper(c) && isLower(s[i-1])) {
			changes++
		}
		stretch, seen = stretch+1, seen|1<<(c&63)
		upper, lower = upper || isUpper(c), lower || isLower(c)
		isLongAndVaried := stretch >= 16 && bits.OnesCount64(seen) >= 4
		mixesCases := changes >= 3 && upper && lower
		if isLongAndVaried || mixesCases {
			return true
		}
	}
	return false
}

const (
	minPassword = 6
	maxUserinfo = 1 << 10
)

// urlPassword finds the password if s starts with "://user:password@".
func urlPassword(s string, last bool) (from, to int) {
	if !strings.HasPrefix(s, urlMark) {
		return 0, withoutPrefix(s, urlMark, last)
	}
	user, n := userinfoPart(s[len(urlMark):], ':', last)
	if n <= 0 {
		return 0, n
	}
	from = len(urlMark) + n
	password, n := userinfoPart(s[from:], '@', last)
	if n <= 0 {
		return 0, n
	}
	if password == user || !isRealPassword(password) {
		return 0, 0
	}
	return from, from + len(password)
}

// userinfoPart reads up to the byte end, which counts in the length n.
func userinfoPart(s string, end byte, last bool) (part string, n int) {
	n = userinfo.span(s, maxUserinfo, last)
	switch {
	case n == undecided:
		return "", undecided
	case n == maxUserinfo || n == len(s) || s[n] != end:
		return "", 0
	}
	return s[:n], n + 1
}

// isRealPassword reports whether s is more than what documentation and templates put in a password's place.
func isRealPassword(s string) bool {
	isVariableName := strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_%") == ""
	if len(s) < minPassword || isPlaceholder(s) || strings.Trim(s, ".") == "" || isVariableName {
		return false
	}
	endsIn := func(word string) bool { return strings.EqualFold(s[max(0, len(s)-len(word)):], word) }
	return strings.ContainsAny(s, "0123456789") ||
		!slices.ContainsFunc([]string{"pass", "password", "passwd", "secret", "token", "key", "changeme", "postgres", "basic", "redacted"}, endsIn)
}
