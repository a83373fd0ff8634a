package login

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox/toolconf"
)

// readWget keeps the user's settings for wget, apart from those that hold a login or would lead past belay's proxy.
func (s *settings) readWget() {
	file := s.place("WGETRC", ".wgetrc")
	if !s.trusts(file) {
		return
	}
	text, _ := toolconf.File{Path: file}.Clean(func(string) string { return "" })
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(key))) // Wget reads names this way.
		value = strings.TrimSpace(value)
		isLogin := slices.ContainsFunc([]string{"user", "login", "passwd", "password"}, func(end string) bool { return strings.HasSuffix(key, end) })
		mayHoldLogin := key == "header" && !strings.HasPrefix(strings.ToLower(value), "accept")
		switch {
		case key == "cacertificate":
			s.authorities = append(s.authorities, s.expandHome(value))
		case key != "" && !isLogin && !mayHoldLogin && !strings.HasSuffix(key, "proxy"):
			s.wget += strings.TrimSpace(line) + "\n"
		}
	}
}
