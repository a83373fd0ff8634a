package redact

import "strings"

const (
	minPassword = 6
	maxUserinfo = 1 << 10
)

// urlPassword finds the password if s starts with "://user:password@".
func urlPassword(s string, last bool) (from, to int) {
	if !strings.HasPrefix(s, urlMark) {
		if !last && strings.HasPrefix(urlMark, s) {
			return 0, undecided
		}
		return 0, 0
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

// isRealPassword rules out what documentation and templates put in its place.
func isRealPassword(s string) bool {
	if len(s) < minPassword || isPlaceholder(s) || strings.Trim(s, ".") == "" {
		return false
	}
	if strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_%") == "" {
		return false // the name of a variable
	}
	for i := range len(s) {
		if isDigit(s[i]) {
			return true
		}
	}
	for _, word := range [...]string{"pass", "password", "passwd", "secret", "token", "key", "changeme", "postgres", "basic", "redacted"} {
		if len(s) >= len(word) && strings.EqualFold(s[len(s)-len(word):], word) {
			return false
		}
	}
	return true
}
