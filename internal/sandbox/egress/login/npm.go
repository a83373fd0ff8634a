package login

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

const npmPrefix = "npm_config_"

// readNPM reads the user's own .npmrc, and never a project's, which could send any variable anywhere.
func (s *settings) readNPM() {
	values := s.npmSettings()
	for key, value := range values {
		if u, ok := parseHTTP(value); ok && (key == "registry" || strings.HasSuffix(key, ":registry")) {
			s.named = append(s.named, OriginOf(u))
			s.registries = append(s.registries, entryFor(u, Login{}))
		}
	}
	if file := values["cafile"]; file != "" {
		s.authorities = append(s.authorities, s.expandHome(file))
	}
	for _, registry := range npmRegistries(values) {
		login, hasLogin := npmLogin(func(field string) string { return values[registry+":"+field] })
		u, isURL := parseHTTP("https:" + registry)
		if !hasLogin || !isURL {
			continue
		}
		if plain, _ := parseHTTP("http:" + registry); slices.Contains(s.named, OriginOf(plain)) {
			u = plain
		}
		e := entryFor(u, login)
		s.entries = append(s.entries, e)
		if !slices.Contains(s.named, e.origin) { // A project's own settings must name the registry.
			s.registries = append(s.registries, entryFor(u, Login{}))
		}
		s.standIns = append(s.standIns, npmPrefix+registry+":_authToken="+StandIn)
	}
}

// IsPackage reports whether a URL is that of a package at one of the user's npm registries.
func (s *Store) IsPackage(u *url.URL) bool {
	folder, _ := path.Split(u.Path)
	return u.RawQuery == "" && slices.ContainsFunc(s.read().registries, func(registry entry) bool {
		return registry.origin == OriginOf(u) && registry.folder+"/" == folder
	})
}

// npmRegistries lists the "//HOST/PATH/" of each key that is scoped to one.
func npmRegistries(values map[string]string) (registries []string) {
	for key := range values {
		if i := strings.LastIndexByte(key, ':'); i >= 0 && strings.HasPrefix(key, "//") {
			registries = append(registries, key[:i])
		}
	}
	slices.Sort(registries)
	return slices.Compact(registries)
}

func npmLogin(get func(field string) string) (login Login, ok bool) {
	decode := func(field string) string {
		decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(get(field), "="))
		return string(decoded)
	}
	if value := get("_authToken"); value != "" {
		return token("Bearer", value), true
	}
	if user, password, ok := strings.Cut(decode("_auth"), ":"); ok {
		return basic(user, password), true
	}
	user, password := get("username"), decode("_password")
	return basic(user, password), user != "" && password != ""
}

func (s *settings) npmrc() string {
	return cmp.Or(s.getenv("npm_config_userconfig"), s.place("NPM_CONFIG_USERCONFIG", ".npmrc"))
}

// npmSettings gives the settings of npm's and pnpm's files, with those of variables over them.
func (s *settings) npmSettings() map[string]string {
	values := map[string]string{}
	pnpm := filepath.Join(s.place("XDG_CONFIG_HOME", ".config"), "pnpm")
	for line := range strings.Lines(s.file(pnpm+"/rc") + "\n" + s.file(pnpm+"/auth.ini") + "\n" + s.file(s.npmrc())) {
		key, value, _ := strings.Cut(line, "=")
		values[s.expand(iniText(key))] = s.expand(iniText(value))
	}
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(strings.ToLower(name), npmPrefix) {
			continue
		}
		key := name[len(npmPrefix):]
		if !strings.HasPrefix(key, "//") {
			key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
		}
		values[key] = strings.TrimSpace(value)
	}
	return values
}

// iniText takes the quotes or the comment from one side of a line, as npm's reader does.
func iniText(text string) string {
	text = strings.TrimSpace(text)
	isQuoted := len(text) >= 2 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1]
	if isQuoted {
		return text[1 : len(text)-1]
	}
	if i := strings.IndexAny(text, ";#"); i >= 0 {
		return iniText(text[:i])
	}
	return text
}

// expand fills in ${NAME}, npm's ${NAME?} and Yarn's ${NAME:-DEFAULT}. What is not set becomes nothing.
func (s *settings) expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return regexp.MustCompile(`\$\{[^${}]+\}`).ReplaceAllStringFunc(text, func(reference string) string {
		name, otherwise, _ := strings.Cut(reference[2:len(reference)-1], "-")
		return cmp.Or(s.getenv(strings.TrimRight(name, "?:")), otherwise)
	})
}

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
		server := name
		if strings.HasPrefix(name, "//") {
			server = "https:" + name
		}
		s.addYarn(server, file.Registries[name])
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
	ident := s.expand(r.Ident)
	if decoded, err := base64.StdEncoding.DecodeString(ident); err == nil {
		ident = string(decoded)
	}
	user, password, hasLogin := strings.Cut(ident, ":")
	login := basic(user, password)
	if value := s.expand(r.Token); value != "" {
		login, hasLogin = token("Bearer", value), true
	}
	if !hasLogin {
		return
	}
	s.entries = append(s.entries, entryFor(u, login))
	s.registries = append(s.registries, entryFor(u, Login{}))
}

// maxEntries bounds the search of a workspace's top folder for projects.
const maxEntries = 200

// Project gives stand-ins for the variables that a project's settings for npm and Yarn refer to.
// A command can write those files, so they have no say in where a real token goes.
type Project struct {
	env   []string
	files func() []string
}

// NewProject takes the workspace and the user's whole environment. It reads nothing yet.
func NewProject(dir string, env []string) *Project {
	return &Project{env: env, files: sync.OnceValue(func() []string { return projectFiles(dir) })}
}

// projectFiles lists the workspace's own files, which may be made later, and those that its folders have now.
func projectFiles(dir string) (files []string) {
	top, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer top.Close()
	entries, _ := top.ReadDir(maxEntries)
	for _, name := range []string{".npmrc", ".yarnrc.yml"} {
		files = append(files, filepath.Join(dir, name))
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			file := filepath.Join(dir, entry.Name(), name)
			if _, err := os.Stat(file); err == nil {
				files = append(files, file)
			}
		}
	}
	return files
}

// StandIns gives a variable for each that the files refer to, that the user has, and that a command's own lack.
func (p *Project) StandIns(own []string) (env []string) {
	for _, file := range p.files() {
		text := textfile.ReadFile(file, maxFile)
		if !strings.Contains(text, "${") {
			continue
		}
		for _, match := range regexp.MustCompile(`(_password\W*)?\$\{(\w+)`).FindAllStringSubmatch(text, -1) {
			name, value := match[2], StandIn
			if match[1] != "" { // npm decodes this setting.
				value = base64.StdEncoding.EncodeToString([]byte(StandIn))
			}
			isWithheld := sandbox.Getenv(p.env, name) != "" && sandbox.Getenv(own, name) == ""
			if entry := name + "=" + value; isWithheld && !slices.Contains(env, entry) {
				env = append(env, entry)
			}
		}
	}
	return env
}
