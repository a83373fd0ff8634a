package redact

// maxToken bounds a run of characters that is judged as one, and so what a
// stream holds back. A large JWT, or a private key on one line, fits.
const maxToken = 8 << 10

// undecided is the length of a match that depends on text yet to come.
const undecided = -1

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

// alphabet is the characters of a token. None has shell syntax.
type alphabet int

const (
	alnum    alphabet = iota
	dashed            // This adds "-" and "_".
	dotted            // This adds single dots between the characters of dashed.
	base64            // This has letters, digits, "+" and "/".
	userinfo          // This has what a URL's user and password may have unescaped, and "%".
)

func (a alphabet) has(c byte) bool {
	if isAlnum(c) {
		return true
	}
	switch a {
	case dashed, dotted:
		return c == '-' || c == '_'
	case base64:
		return c == '+' || c == '/'
	case userinfo:
		return c == '-' || c == '_' || c == '.' || c == '~' || c == '%' || c == '+' || c == '='
	}
	return false
}

// span measures the token that s starts with, up to limit.
func (a alphabet) span(s string, limit int, last bool) int {
	for i := range limit {
		switch {
		case i < len(s) && a.has(s[i]):
		case i == len(s) || a == dotted && s[i:] == ".":
			if !last {
				return undecided
			}
			return i
		case a != dotted || s[i] != '.' || !a.has(s[i+1]):
			return i
		}
	}
	return limit
}

// history lets a pass see the bytes before a place, even those of an earlier chunk.
type history struct {
	recent [3]byte // These bytes came before the text, nearest first.
}

// remember keeps what comes before n, where the next chunk's text will begin.
func (b *history) remember(m *masker, n int) {
	b.recent = [3]byte{b.before(m, n, 1), b.before(m, n, 2), b.before(m, n, 3)}
}

// before gives the byte n places before i. A mask counts as no byte, as it would if the result were masked again.
func (b *history) before(m *masker, i, n int) byte {
	switch {
	case i-n >= m.done:
		return m.text[i-n]
	case m.done > 0:
		return 0
	}
	return b.recent[n-i-1]
}

// startsWord reports whether a word starts at i. One may also start after an escape
// that ends in a letter or a digit: `\n`, "%3D" or a terminal's colour.
func (b *history) startsWord(m *masker, i int) bool {
	first := b.before(m, i, 1)
	if !isAlnum(first) {
		return true
	}
	second, third := b.before(m, i, 2), b.before(m, i, 3)
	escaped := second == '\\' || third == '%' && isDigit(second)
	coloured := first == 'm' && isDigit(second) && (isDigit(third) || third == '[' || third == ';')
	erased := first == 'K' && second == '[' && third == '\x1b' // Grep follows each colour with this sequence.
	return escaped || coloured || erased
}
