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
	dashed            // and "-" and "_"
	dotted            // and single dots between those
	base64            // letters, digits, "+" and "/"
	userinfo          // what a URL's user and password may have unescaped, and "%"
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
