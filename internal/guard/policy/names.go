package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Controls reports whether a file or folder of this name is git's or belay's own, on any file system.
func Controls(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // HFS+ ignores these
			return -1
		}
		return r
	}, fold(name))
	name = strings.TrimRight(name, ". ") // and Windows these
	return name == ".git" || name == "git~1" || name == ".belay"
}

// CredentialName reports whether a file's name says that it holds secrets.
func CredentialName(path string) bool {
	path = fold(path)
	name := filepath.Base(path)
	ext := filepath.Ext(name)
	switch ext {
	case ".example", ".sample", ".template", ".dist", ".tmpl", ".defaults", ".schema", ".pub", ".md":
		return false
	case ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx":
		return true
	case ".pem":
		public := strings.Contains(name, "cert") || strings.Contains(name, "chain") || strings.Contains(name, "pub") || name == "ca.pem"
		return !public || strings.Contains(name, "priv")
	}
	switch name {
	case ".envrc", ".netrc", ".git-credentials", ".pgpass", ".pypirc", ".htpasswd", ".vault-token", "credentials.json":
		return true
	case "environ":
		return strings.HasPrefix(path, "/proc/")
	}
	if isDotEnv(name) {
		return true
	}
	for _, prefix := range []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"} {
		if strings.HasPrefix(name, prefix) {
			return ext == "" || ext == ".bak" || ext == ".old"
		}
	}
	return false
}

// isDotEnv reports whether a file is named as those are from which programs load their variables.
func isDotEnv(path string) bool {
	name := fold(filepath.Base(path))
	variant, ok := strings.CutPrefix(name, ".env")
	return strings.HasSuffix(name, ".env") || ok && strings.ContainsAny(variant[:1], ".-_~")
}

// controlsBelay reports whether belay takes settings or programs from a path.
func controlsBelay(path string) bool {
	return slices.Contains(strings.Split(fold(path), "/"), ".belay")
}

// controlsGit reports whether git takes settings or programs from a path, so
// that whoever writes there acts later, outside the sandbox.
func controlsGit(path string) bool {
	names := strings.Split(fold(path), "/")
	for i, name := range names {
		if name == ".git" && gitControlling(names[i+1:]) {
			return true
		}
	}
	return false
}

// gitControlling is [controlsGit] for the names below a ".git".
func gitControlling(names []string) bool {
	if len(names) == 0 {
		return true
	}
	nested := names[0] == "modules" || names[0] == "worktrees"
	if nested && len(names) <= 2 {
		return true
	}
	if !nested {
		names = names[:1]
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == "hooks" || name == "config" || name == "config.worktree" || name == "commondir" || name == "gitdir"
	})
}
