package sandbox

import (
	"net/netip"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxHost is the length of the longest name that DNS can hold.
const maxHost = 253

// CleanHost gives the one spelling of a machine's name or address in which rules,
// approvals and the proxy compare it. It reports false for anything else, such as a URL.
func CleanHost(text string) (host string, ok bool) {
	host = strings.TrimSuffix(text, ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.WithZone("").Unmap().String(), true
	}
	if len(host) > maxHost {
		return "", false
	}
	foreign := func(c rune) bool {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		return !alphanumeric && c != '-' && c != '_'
	}
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || label[0] == '-' || strings.ContainsFunc(label, foreign) {
			return "", false
		}
	}
	return strings.ToLower(host), true
}

// MatchHost reports whether a glob matches a clean host. A star crosses dots.
func MatchHost(glob, host string) bool {
	return doublestar.MatchUnvalidated(strings.ToLower(glob), host)
}
