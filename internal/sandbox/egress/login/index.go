package login

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// readIndexes takes logins from the URLs of package indexes, conda's channels, gem sources and Go's module proxies.
func (s *settings) readIndexes() {
	// A comma, a bar or an apostrophe ends a URL, unless it is in the login.
	urls := regexp.MustCompile(`https?://(?:[^\s"/]*@)?[^\s"',|]+`)
	for _, name := range []string{
		"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "GOPROXY",
	} {
		for _, text := range urls.FindAllString(s.getenv(name), -1) {
			s.addIndex(text)
		}
	}
	config, home := s.place("XDG_CONFIG_HOME", ".config"), s.getenv("HOME")
	for _, file := range append(s.pipFiles(),
		s.getenv("UV_CONFIG_FILE"), filepath.Join(config, "uv/uv.toml"),
		cmp.Or(s.getenv("GOENV"), filepath.Join(config, "go/env")), filepath.Join(home, "Library/Application Support/go/env"),
		s.place("CONDARC", ".condarc"), filepath.Join(home, ".gemrc"),
	) {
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

// pipFiles lists the user's files of settings for pip. The first that has a setting wins.
func (s *settings) pipFiles() []string {
	home := s.getenv("HOME")
	return []string{
		s.getenv("PIP_CONFIG_FILE"), filepath.Join(s.place("XDG_CONFIG_HOME", ".config"), "pip/pip.conf"),
		filepath.Join(home, "Library/Application Support/pip/pip.conf"), filepath.Join(home, ".pip/pip.conf"), "/etc/pip.conf",
	}
}

// addIndex uses a URL's login for its whole server, as pip does, since an index's files lie outside its own folder.
func (s *settings) addIndex(text string) {
	u, ok := parseHTTP(text)
	if !ok {
		return
	}
	s.named = append(s.named, OriginOf(u))
	if u.User == nil {
		return
	}
	password, _ := u.User.Password()
	e := entry{Login: basic(u.User.Username(), password), origin: OriginOf(u)}
	s.entries = append(s.entries, e)

	// Among several indexes on one server, each gets its own.
	e.folder = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/simple")
	s.entries = append(s.entries, e)
}

// readPypirc finds the logins with which twine uploads.
func (s *settings) readPypirc() {
	sections := map[string]map[string]string{"": {}}
	section := sections[""]
	for line := range strings.Lines(s.file(filepath.Join(s.getenv("HOME"), ".pypirc"))) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "["); ok {
			section = map[string]string{}
			sections[strings.TrimSuffix(name, "]")] = section
		} else if i := strings.IndexAny(line, "=:"); i > 0 {
			section[strings.TrimSpace(line[:i])] = strings.TrimSpace(line[i+1:])
		}
	}
	usual := map[string]string{"pypi": "https://upload.pypi.org/legacy/", "testpypi": "https://test.pypi.org/legacy/"}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		values := sections[name]
		u, ok := parseHTTP(cmp.Or(values["repository"], usual[name]))
		if !ok || values["password"] == "" {
			continue
		}
		login := basic(cmp.Or(values["username"], "__token__"), values["password"])
		s.entries = append(s.entries, entryFor(u, login))
		s.standIns = append(s.standIns, "TWINE_PASSWORD="+StandIn)
	}
}

type cargoRegistry struct{ Index, Token string }

type cargoFile struct {
	Registry   cargoRegistry
	Registries map[string]cargoRegistry
}

// readCargo finds the tokens of crates.io and of the sparse registries in the user's own config.
func (s *settings) readCargo() {
	read := func(name string) (file cargoFile) {
		path := filepath.Join(s.place("CARGO_HOME", ".cargo"), name)
		_ = toml.Unmarshal([]byte(cmp.Or(s.file(path), s.file(path+".toml"))), &file) // Cargo itself reports a damaged file.
		return file
	}
	config, credentials := read("config"), read("credentials")
	s.addCargo("CARGO_REGISTRY_TOKEN", "https://crates.io/api", credentials.Registry.Token)
	for _, name := range slices.Sorted(maps.Keys(config.Registries)) {
		variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN"
		if index, isSparse := strings.CutPrefix(config.Registries[name].Index, "sparse+"); isSparse {
			// A registry's downloads and API lie beside its index.
			s.addCargo(variable, strings.TrimSuffix(strings.TrimSuffix(index, "/"), "/index"), credentials.Registries[name].Token)
		}
	}
}

func (s *settings) addCargo(variable, folder, stored string) {
	value := cmp.Or(s.getenv(variable), stored)
	u, ok := parseHTTP(folder)
	if value == "" || !ok {
		return
	}
	s.entries = append(s.entries, entry{Login: wholeHeader(value), origin: OriginOf(u), folder: u.Path})
	s.standIns = append(s.standIns, variable+"="+StandIn)
}
