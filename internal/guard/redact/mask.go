package redact

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
// A Key is called for each mask, and must always give the same key.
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

// Masks lists the masks in s, even those whose brackets are escaped or left out, as in a script for sed.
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
		i += n
		if beginsMask(s[i:]) {
			return i
		}
	}
}

// masker is one pass's input and output. It copies nothing until it must mask.
type masker struct {
	key    Key
	text   string
	last   bool // Nothing follows the text.
	onMask func(mask, secret string)

	out  []byte
	done int // The latest mask ended here, and out stands for text[:done].
}

// begin starts a pass over the text that it left undecided last time, followed by more.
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
func (m *masker) cut(n int) (decided, rest string) {
	if m.out == nil {
		return m.text[:n], m.text[n:]
	}
	return string(append(m.out, m.text[m.done:n]...)), m.text[n:]
}

// betweenMasks runs a pass over each part of the text that is not a mask, and returns how much is decided.
func (m *masker) betweenMasks(runPart func(from, to int, last bool) int) int {
	for from := 0; ; {
		to := from + nextMask(m.text[from:])
		if to+maskLen > len(m.text) {
			if m.last {
				to = len(m.text)
			}
			return runPart(from, to, m.last)
		}
		runPart(from, to, true)
		from = to + maskLen
	}
}

// Restore puts back into text the secrets that [Redactor.Text] masks in source,
// a file's content. A mask that source holds literally stays. Any other is an
// error, worded for the model that wrote text.
func (r *Redactor) Restore(text, source string) (string, error) {
	if !HasMask(text) {
		return text, nil
	}
	secrets, ambiguous := map[string]string{}, map[string]bool{}
	note := func(mask, secret string) {
		if old, ok := secrets[mask]; ok && old != secret {
			ambiguous[mask] = true
		}
		secrets[mask] = secret
	}
	p := r.passes()
	p.onMask = func(mask, secret string) {
		note(mask, secret)
		note(unkeyedMask(secret), secret)
	}
	if p.write(source, true) == text {
		return source, nil
	}
	for rest := source; HasMask(rest); {
		var mask string
		_, mask, rest = cutMask(rest)
		note(mask, mask)
	}

	var out strings.Builder
	for HasMask(text) {
		before, mask, rest := cutMask(text)
		secret, known := secrets[mask]
		switch {
		case !known:
			return "", fmt.Errorf("%s stands for a secret that is not in this file, so it cannot be written here; "+
				"if it came from this file, read the file again; otherwise refer to the secret by a variable, or write a placeholder and ask the user to fill it in", mask)
		case ambiguous[mask]:
			return "", fmt.Errorf("%s stands for two different texts in this file; edit around it, leaving it out of the edit", mask)
		}
		out.WriteString(before)
		out.WriteString(secret)
		text = rest
	}
	return out.String() + text, nil
}

// cutMask splits s, which has a mask, around its first.
func cutMask(s string) (before, mask, after string) {
	i := nextMask(s)
	return s[:i], s[i : i+maskLen], s[i+maskLen:]
}
