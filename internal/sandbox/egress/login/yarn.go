package login

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type yarnRegistry struct {
	Server string `yaml:"npmRegistryServer"`
	Token  string `yaml:"npmAuthToken"`
	Ident  string `yaml:"npmAuthIdent"`
}

// readYarn reads the user's own settings for Yarn 2 and later.
func (s *settings) readYarn() {
	var file struct {
		Main       yarnRegistry            `yaml:",inline"`
		Scopes     map[string]yarnRegistry `yaml:"npmScopes"`
		Registries map[string]yarnRegistry `yaml:"npmRegistries"`
	}
	_ = yaml.Unmarshal([]byte(s.file(filepath.Join(s.getenv("HOME"), ".yarnrc.yml"))), &file) // What could be read is used.
	usual := cmp.Or(file.Main.Server, "https://registry.yarnpkg.com")
	for _, name := range slices.Sorted(maps.Keys(file.Registries)) {
		if strings.HasPrefix(name, "//") {
			s.addYarn("https:"+name, file.Registries[name])
		} else {
			s.addYarn(name, file.Registries[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Scopes)) {
		s.addYarn(cmp.Or(file.Scopes[name].Server, usual), file.Scopes[name])
	}
	s.addYarn(usual, file.Main)
}

func (s *settings) addYarn(server string, r yarnRegistry) {
	u, ok := parseHTTP(s.expand(server))
	if !ok {
		return
	}
	e := entry{origin: OriginOf(u), folder: strings.TrimSuffix(u.Path, "/")}
	ident := s.expand(r.Ident)
	if decoded, err := base64.StdEncoding.DecodeString(ident); err == nil {
		ident = string(decoded)
	}
	if value := s.expand(r.Token); value != "" {
		e.Login = token("Bearer", value)
	} else if user, password, ok := strings.Cut(ident, ":"); ok {
		e.Login = basic(user, password)
	} else {
		return
	}
	s.entries = append(s.entries, e)
	s.registries = append(s.registries, entry{origin: e.origin, folder: e.folder})
}
