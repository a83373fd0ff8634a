package redact

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// forms lists the ways in which a value may be written.
func forms(value string) []string {
	var all []string
	for _, part := range secretParts(value) {
		quoted := string(appendEscaped(nil, part))
		html, _ := json.Marshal(part) // a string always encodes
		query := url.QueryEscape(part)
		spaced := strings.ReplaceAll(query, "+", "%20")
		all = append(all, part,
			quoted, string(html[1:len(html)-1]), asciiOnly(quoted), strings.ReplaceAll(quoted, "/", `\/`),
			query, spaced, strings.ReplaceAll(spaced, "%2F", "/"), url.PathEscape(part))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// secretParts drops what a value shares with others of its kind. As a prefix,
// that would be masked wherever it stood, and the later passes look for it.
func secretParts(value string) []string {
	parts := []string{value}
	switch scheme, rest, _ := strings.Cut(value, " "); {
	case strings.EqualFold(scheme, "Bearer"), strings.EqualFold(scheme, "Basic"):
		parts = []string{rest}
	case strings.HasPrefix(value, keyOpen):
		parts = strings.Fields(strings.ReplaceAll(value, `\n`, "\n"))
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(part, keyDashes) })
	case strings.HasSuffix(value, "\n"):
		parts = []string{strings.TrimSpace(value)}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < minValue })
	if len(parts) == 0 {
		return []string{value}
	}
	return parts
}

// asciiOnly escapes other characters, as Python's JSON encoder does.
func asciiOnly(s string) string {
	var out []byte
	for _, r := range s {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
