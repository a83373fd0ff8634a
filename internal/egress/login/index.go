package login

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// readIndexes takes logins from the URLs of Python's package indexes and Go's module proxies.
func (s *settings) readIndexes() {
	urls := regexp.MustCompile(`https?://[^\s"',|]+`)
	for _, name := range []string{
		"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "GOPROXY",
	} {
		value := sandbox.Getenv(s.Env, name)
		if bare := urls.ReplaceAllStringFunc(value, s.addIndex); bare != value {
			s.standIns = append(s.standIns, name+"="+bare)
		}
	}
	config, home := s.place("XDG_CONFIG_HOME", ".config"), s.getenv("HOME")
	for _, file := range []string{
		s.getenv("PIP_CONFIG_FILE"), filepath.Join(config, "pip/pip.conf"), filepath.Join(home, ".pip/pip.conf"),
		filepath.Join(home, "Library/Application Support/pip/pip.conf"), s.getenv("UV_CONFIG_FILE"), filepath.Join(config, "uv/uv.toml"),
	} {
		for line := range strings.Lines(s.file(file)) {
			key, _, _ := strings.Cut(strings.TrimSpace(line), "=")
			isComment := strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";")
			if isComment || strings.HasSuffix(strings.TrimSpace(key), "proxy") {
				continue
			}
			for _, text := range urls.FindAllString(line, -1) {
				s.addIndex(text)
			}
		}
	}
}

// addIndex returns the URL without its login. Like pip, it uses that login for the whole
// server, since an index's files lie outside its own folder.
func (s *settings) addIndex(text string) (bare string) {
	u, ok := parseHTTP(text)
	if !ok {
		return text
	}
	s.named = append(s.named, OriginOf(u))
	if u.User == nil {
		return text
	}
	password, _ := u.User.Password()
	e := entry{Login: basic(u.User.Username(), password), origin: OriginOf(u)}
	s.entries = append(s.entries, e)

	// Among several indexes on one server, each gets its own.
	e.folder = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/simple")
	s.entries = append(s.entries, e)
	u.User = nil
	return u.String()
}
