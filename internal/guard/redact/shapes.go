package redact

import (
	"math/bits"
	"strings"
	"sync"
)

// shape is a kind of credential, known by how it starts.
type shape struct {
	prefix string // three bytes or more
	body   alphabet
	min    int // the body's length
	keep   int // how much of the prefix is not part of the credential
}

const urlMark = "://"

var shapes = [...]shape{
	{prefix: "sk-", body: dashed, min: 32}, // OpenAI, Anthropic and those that copy them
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

// shapeScanner finds credentials by their shapes.
type shapeScanner struct{ lookBehind }

// scan masks the credentials in m, and returns how much of it is settled.
func (sc *shapeScanner) scan(m *masker) int {
	startsOnce.Do(fillStarts)
	n := sc.scanPart(m, 0, len(m.text), m.last)
	sc.settle(m, n)
	return n
}

func (sc *shapeScanner) scanPart(m *masker, i, end int, last bool) int {
	s := m.text[:end]
	for ; ; i = max(i+1, m.done) {
		var set uint32
		if i, set = nextStart(s, i); set == 0 {
			return len(s)
		}
		for ; set != 0 && i >= m.done; set &= set - 1 {
			sh := &shapes[bits.TrailingZeros32(set)]
			var from, to int
			switch {
			case sh.prefix == urlMark:
				if from, to = urlPassword(s[i:], last); to > 0 {
					sc.scanPart(m, i+len(urlMark), i+from, true) // the user may be a token too
				}
			case sc.startsWord(m, i):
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
		if !last && strings.HasPrefix(sh.prefix, s) {
			return undecided
		}
		return 0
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

func isPlaceholder(s string) bool {
	for _, word := range [...]string{"xxxxx", "XXXXX", "your", "YOUR", "Your", "example", "EXAMPLE"} {
		if strings.Contains(s, word) {
			return true
		}
	}
	return false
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
		if stretch >= 16 && bits.OnesCount64(seen) >= 4 || changes >= 3 && upper && lower {
			return true
		}
	}
	return false
}
