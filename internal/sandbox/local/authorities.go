package local

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

// These limits bound the search of the person's certificates. A system's bundle has about 200 KB.
const (
	maxBundle      = 4 << 20
	maxAuthorities = 1000
)

// namedAuthorities gives the real paths of the files and folders of certificate authorities that an environment names.
func namedAuthorities(env []string) (paths []string) {
	for _, name := range sandbox.AuthorityVariables() {
		for _, path := range filepath.SplitList(sandbox.Getenv(env, name)) {
			if real, err := follow(path); err == nil && filepath.IsAbs(path) {
				paths = append(paths, real)
			}
		}
	}
	return paths
}

// showAuthorities uncovers the person's certificates where they lie among credentials, as ~/.aws/ca-bundle.pem does.
// What one of the person's rules hides stays hidden.
func (s *survey) showAuthorities() {
	for _, path := range s.authorities {
		if !s.covers(hidden, path) || !holdsOnlyCertificates(path) {
			continue
		}
		if s.rules == nil || !sandbox.Within(path, s.rules.Unreadable()) {
			s.add(shown, path)
		}
	}
}

// holdsOnlyCertificates reports whether a file, or each file of a folder, has certificates and no key.
func holdsOnlyCertificates(path string) bool {
	if !isFolder(path) {
		return isBundle(path)
	}
	entries := readSome(path, maxAuthorities)
	isOther := func(entry fs.DirEntry) bool { return !isBundle(filepath.Join(path, entry.Name())) }
	return len(entries) < maxAuthorities && !slices.ContainsFunc(entries, isOther)
}

func isBundle(path string) bool {
	text, _ := textfile.ReadStart(path, maxBundle, 0) // What cannot be read holds no certificate.
	return len(text) < maxBundle && strings.Contains(text, "-----BEGIN CERTIFICATE-----") && !strings.Contains(text, "PRIVATE KEY")
}
