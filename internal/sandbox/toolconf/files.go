// Package toolconf knows the files in which a person's tools keep settings and tokens
// side by side, such as ~/.npmrc, and gives their settings without the tokens.
// The package only reads those files: it writes none and runs no tool.
package toolconf

import (
	"cmp"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/textfile"
)

const (
	maxSize  = 1 << 20 // A larger file is withheld whole.
	maxFiles = 300     // maxFiles bounds the list, with the files that others include.
)

// Getenv gives the value that a variable has for commands.
type Getenv = func(key string) string

// File is a place where a tool looks for settings. It need not exist.
type File struct {
	Path string

	// Variable, unless it is empty, makes the tool read another file in this one's place.
	Variable string

	format format
}

// Find lists the files under HOME, under the account's own home, where Java looks,
// and where variables move them. It includes those that git's files include, and those that a shell's run.
func Find(get Getenv) []File {
	var files []File
	add := func(dir, name, variable string, f format) {
		path := filepath.Join(dir, name)
		isListed := slices.ContainsFunc(files, func(other File) bool { return other.Path == path })
		if filepath.IsAbs(dir) && !isListed && len(files) < maxFiles {
			files = append(files, File{Path: path, Variable: variable, format: f})
		}
	}
	home := get("HOME")
	config := cmp.Or(get("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	cargo := cmp.Or(get("CARGO_HOME"), filepath.Join(home, ".cargo"))
	library := filepath.Join(home, "Library")
	for _, p := range []struct {
		dir, name, variable string
		format              format
	}{
		{get("NPM_CONFIG_USERCONFIG"), "", "NPM_CONFIG_USERCONFIG", plain},
		{get("npm_config_userconfig"), "", "npm_config_userconfig", plain},
		{home, ".npmrc", "NPM_CONFIG_USERCONFIG", plain},
		{config, "pnpm/rc", "", plain},
		{config, "pnpm/auth.ini", "", plain},
		{home, ".yarnrc", "", plain},
		{home, ".yarnrc.yml", "", yamlFormat},
		{home, ".bunfig.toml", "", tomlFormat},
		{config, ".bunfig.toml", "", tomlFormat},

		{get("PIP_CONFIG_FILE"), "", "PIP_CONFIG_FILE", pythonINI},
		{config, "pip/pip.conf", "PIP_CONFIG_FILE", pythonINI},
		{home, ".pip/pip.conf", "PIP_CONFIG_FILE", pythonINI},
		{library, "Application Support/pip/pip.conf", "PIP_CONFIG_FILE", pythonINI},
		{home, ".pypirc", "", pythonINI},
		{get("UV_CONFIG_FILE"), "", "UV_CONFIG_FILE", tomlFormat},
		{config, "uv/uv.toml", "UV_CONFIG_FILE", tomlFormat},
		{config, "pypoetry/auth.toml", "", onlySecrets},
		{config, "pypoetry/config.toml", "", tomlFormat},
		{config, "pdm/config.toml", "", tomlFormat},
		{home, ".condarc", "CONDARC", yamlFormat},

		{cargo, "config.toml", "", tomlFormat},
		{cargo, "config", "", tomlFormat},
		{get("GOENV"), "", "GOENV", plain},
		{config, "go/env", "GOENV", plain},
		{library, "Application Support/go/env", "GOENV", plain},
		{config, "mise/config.toml", "MISE_GLOBAL_CONFIG_FILE", tomlFormat},
		{home, ".gemrc", "", yamlFormat},
		{home, ".bundle/config", "BUNDLE_USER_CONFIG", yamlFormat},
		{get("GRADLE_USER_HOME"), "gradle.properties", "", properties},

		{get("WGETRC"), "", "WGETRC", plain},
		{home, ".wgetrc", "WGETRC", plain},
		{get("CURL_HOME"), ".curlrc", "", curlFormat},
		{home, ".curlrc", "", curlFormat},
		{config, "curlrc", "", curlFormat},

		{get("GIT_CONFIG_GLOBAL"), "", "GIT_CONFIG_GLOBAL", gitFormat},
		{home, ".gitconfig", "GIT_CONFIG_GLOBAL", gitFormat},
		{config, "git/config", "GIT_CONFIG_GLOBAL", gitFormat},
	} {
		add(p.dir, p.name, p.variable, p.format)
	}
	for _, dir := range []string{home, AccountHome()} {
		add(dir, ".gradle/gradle.properties", "", properties)
		add(dir, ".m2/settings.xml", "", xmlFormat)
	}
	for _, path := range startupFiles(home, config, get("ZDOTDIR")) {
		add(path, "", "", shellFormat)
	}
	for i := 0; i < len(files); i++ { // The list grows as includes are found.
		for _, path := range files[i].includes(home) {
			add(path, "", "", files[i].format)
		}
	}
	return files
}

// AccountHome gives the home folder that the system lists for this user, or "".
func AccountHome() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// WithSecrets lists the paths of the files that hold a secret now.
func WithSecrets(get Getenv) (paths []string) {
	for _, f := range Find(get) {
		if _, differs := f.Clean(get); differs {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Clean gives the file's settings without its secrets. If it has none, or is missing,
// differs is false, and commands may read it as it is.
func (f File) Clean(get Getenv) (cleaned string, differs bool) {
	text, ok := read(f.Path)
	switch {
	case !ok:
		return "", false
	case len(text) > maxSize, strings.ContainsRune(text, 0): // UTF-16 has such bytes.
		return "", true
	}
	c := &cleaner{get: get}
	cleaned = c.clean(f.format, text)
	return cleaned, c.found
}

// Setting gives the last value of a key in a file of key=value lines, or "".
func Setting(path, key string) (value string) {
	text, _ := read(path)
	for line := range strings.Lines(text) {
		if name, rest, ok := strings.Cut(line, "="); ok && strings.TrimSpace(name) == key {
			value = unquote(rest)
		}
	}
	return value
}

// includes lists the files that a git config includes, under any condition, or that a start-up file runs.
func (f File) includes(home string) (paths []string) {
	if f.format != gitFormat && !f.IsStartup() {
		return nil
	}
	text, _ := read(f.Path)
	if f.IsStartup() {
		return sourced(text, home)
	}
	if !strings.Contains(strings.ToLower(text), "[include") {
		return nil
	}
	entry := regexp.MustCompile(`(?im)(?:^|\])\s*path\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))`)
	for _, match := range entry.FindAllStringSubmatch(text, maxFiles) {
		path := strings.TrimSpace(match[1] + match[2])
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(home, rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(f.Path), path)
		}
		paths = append(paths, path)
	}
	return paths
}

// read gives the start of a regular file, without a byte order mark and with Unix line ends.
func read(path string) (text string, ok bool) {
	text, ok = textfile.ReadStart(path, maxSize+1, 0)
	if len(text) > maxSize {
		return text, true
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	return lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")), ok
}
