package login

import (
	"cmp"
	"strings"
)

// ToolProxies are the proxies that the user has set for single tools, which those prefer to HTTPS_PROXY.
type ToolProxies struct {
	NPM, Pip string
	NoProxy  string // npm reaches these hosts directly.
}

// ReadToolProxies reads a few files, and runs nothing.
func ReadToolProxies(opts Options) ToolProxies {
	s := &settings{Options: opts}
	npm := s.npmSettings()
	found := ToolProxies{NPM: cmp.Or(unlessOff(npm["https-proxy"]), unlessOff(npm["proxy"])), Pip: s.getenv("PIP_PROXY"), NoProxy: npm["noproxy"]}
	for _, file := range s.pipFiles() {
		for line := range strings.Lines(s.file(file)) {
			if i := strings.IndexAny(line, "=:"); i > 0 && strings.EqualFold(strings.TrimSpace(line[:i]), "proxy") {
				found.Pip = cmp.Or(found.Pip, strings.TrimSpace(line[i+1:]))
			}
		}
	}
	return found
}

func unlessOff(value string) string {
	if value == "false" || value == "null" {
		return ""
	}
	return value
}
