package redact

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
)

const (
	maskOpen = "[secret:"
	maskLen  = len(maskOpen) + 8 + len("]")

	// ShortMask stands for a value that is too short to be held. It is
	// also ordinary code, so it counts as a mask only as a secret field's value.
	ShortMask = "[secret]"
)

// Key gives the key under which masks are made, so that only its owner can check a guess against one.
// It is called for each mask, and must always give the same.
type Key func() string

var processKey Key = sync.OnceValue(rand.Text)

func (k Key) maskOf(secret string) string {
	mac := hmac.New(sha256.New, []byte(k()))
	mac.Write([]byte(secret))
	return maskFrom(mac.Sum(nil))
}

// unkeyedMask is the mask that a secret has in logs from before masks had a key.
func unkeyedMask(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return maskFrom(sum[:])
}

func maskFrom(sum []byte) string { return maskOpen + hex.EncodeToString(sum[:4]) + "]" }

// HasMask reports whether s holds a mask of the kind that [Redactor.Text] makes.
func HasMask(s string) bool { return nextMask(s)+maskLen <= len(s) }

// Masks lists the masks in s. It also knows one whose brackets are escaped or left out, as in a script for sed.
func Masks(s string) (masks []string) {
	const word, digits = "secret:", 8
	s = strings.ReplaceAll(s, "secret%3A", word) // This is how a URL has it.
	for _, rest := range strings.Split(s, word)[1:] {
		if mask := maskOpen + rest[:min(len(rest), digits)] + "]"; len(mask) == maskLen && beginsMask(mask) {
			masks = append(masks, mask)
		}
	}
	return masks
}

// WithoutMasks gives s with a space for each mask that stands in it whole.
func WithoutMasks(s string) string {
	var out strings.Builder
	for HasMask(s) {
		var before string
		before, _, s = cutMask(s)
		out.WriteString(before + " ")
	}
	return out.String() + s
}

// AssignsShortMask reports whether [ShortMask] stands in s as a value, as in PASSWORD=[secret], and not as an index or a heading.
func AssignsShortMask(s string) bool {
	pieces := strings.Split(s, ShortMask)
	return slices.ContainsFunc(pieces[:len(pieces)-1], func(before string) bool {
		return hasAnySuffix(strings.TrimRight(before, ` \"'`), "=", ":")
	})
}

// beginsMask reports whether s starts with a mask, or ends within one that it starts.
func beginsMask(s string) bool {
	for i := range min(len(s), maskLen) {
		switch c := s[i]; {
		case i < len(maskOpen):
			if c != maskOpen[i] {
				return false
			}
		case i == maskLen-1:
			return c == ']'
		case !isDigit(c) && (c < 'a' || c > 'f'):
			return false
		}
	}
	return true
}

// nextMask finds the first place in s where [beginsMask] holds, or else its end.
func nextMask(s string) int {
	for i := 0; ; i++ {
		n := strings.IndexByte(s[i:], '[')
		if n < 0 {
			return len(s)
		}
		if i += n; beginsMask(s[i:]) {
			return i
		}
	}
}

// masker is one pass's input and output. It copies nothing until it must mask.
type masker struct {
	key    Key
	text   string
	last   bool // nothing follows text
	onMask func(mask, secret string)

	out  []byte
	done int // where the latest mask ended; out stands for text[:done]
}

// begin starts a pass over what it left undecided last time, and more.
func (m *masker) begin(left, more string) {
	m.text, m.out, m.done = more, nil, 0
	if left != "" {
		m.text = left + more
	}
}

func (m *masker) mask(from, to int) {
	mask := m.key.maskOf(m.text[from:to])
	if m.onMask != nil {
		m.onMask(mask, m.text[from:to])
	}
	if m.out == nil {
		m.out = make([]byte, 0, len(m.text)+maskLen)
	}
	m.out = append(append(m.out, m.text[m.done:from]...), mask...)
	m.done = to
}

// cut returns the masked text up to n, and the rest as it was.
func (m *masker) cut(n int) (settled, rest string) {
	if m.out == nil {
		return m.text[:n], m.text[n:]
	}
	return string(append(m.out, m.text[m.done:n]...)), m.text[n:]
}

// betweenMasks scans each part of the text that is not a mask, and returns how much is settled.
func (m *masker) betweenMasks(scanPart func(from, to int, last bool) int) int {
	for from := 0; ; {
		to := from + nextMask(m.text[from:])
		if to+maskLen > len(m.text) {
			if m.last {
				to = len(m.text)
			}
			return scanPart(from, to, m.last)
		}
		scanPart(from, to, true)
		from = to + maskLen
	}
}
