package local

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolconf"
)

// settings keeps copies of the person's files of settings, such as ~/.npmrc, without their tokens.
type settings struct {
	files  []toolconf.File
	getenv toolconf.Getenv

	mu     sync.Mutex
	judged map[string]judgement // judged is keyed by the paths of files.
}

// judgement is what one version of a file was found to hold.
type judgement struct {
	version   os.FileInfo
	hasSecret bool
	cleaned   string // cleaned is the path of the copy, or "" if none could be made.
}

func newSettings(env []string) *settings {
	getenv := func(key string) string { return sandbox.Getenv(env, key) }
	return &settings{files: toolconf.Find(getenv), getenv: getenv, judged: map[string]judgement{}}
}

func (s *settings) has(path string) bool {
	return slices.ContainsFunc(s.files, func(f toolconf.File) bool { return f.Path == path })
}

// judge reads a file again only if it has changed. It keeps the copy in dir, unless that is "".
func (s *settings) judge(f toolconf.File, info os.FileInfo, dir string) judgement {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.judged[f.Path]
	isUnchanged := last.version != nil && os.SameFile(last.version, info) &&
		last.version.ModTime().Equal(info.ModTime()) && last.version.Size() == info.Size()
	if isUnchanged && (last.cleaned == "" || exists(last.cleaned)) {
		return last
	}
	text, hasSecret := f.Clean(s.getenv)
	j := judgement{version: info, hasSecret: hasSecret}
	if hasSecret && dir != "" {
		sum := sha256.Sum256([]byte(f.Path))
		j.cleaned = writeCopy(fmt.Sprintf("%s/%x-%s", dir, sum[:4], filepath.Base(f.Path)), text)
	}
	s.judged[f.Path] = j
	return j
}

// writeCopy gives the path back, or "" if it fails. It writes in place, since the copy may be mounted already.
func writeCopy(path, text string) string {
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return path
	}
	if os.WriteFile(path, []byte(text), 0o600) != nil {
		return ""
	}
	return path
}

// copyOf gives the path of a file's cleaned copy, or its own if it has none.
func (s *settings) copyOf(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cleaned := s.judged[path].cleaned; cleaned != "" {
		return cleaned
	}
	return path
}

// variables names the copies on macOS, where nothing can put one in a file's place.
func (s *settings) variables(mounts []mount) (env []string) {
	if runtime.GOOS != "darwin" {
		return nil
	}
	for _, f := range slices.Backward(s.files) { // The first file for a variable wins.
		cleaned := s.copyOf(f.Path)
		if f.Variable != "" && slices.ContainsFunc(mounts, func(m mount) bool { return m.Source == cleaned }) {
			env = append(env, f.Variable+"="+cleaned)
		}
	}
	return env
}

// cleanSettings hides the files of settings that hold a secret, apart from those that the
// command was granted, and puts their copies in their place. Other credentials are hidden by now.
func (s *survey) cleanSettings(granted []string) {
	var dir string
	if s.caches.project != nil && isFolder(s.caches.project.SettingsDir()) {
		dir = s.caches.project.SettingsDir()
	}
	for _, f := range s.settings.files {
		info, err := os.Stat(f.Path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		// A link or an include must not get a copy made of a file that is hidden whole.
		real, err := follow(f.Path)
		if err != nil || s.covers(hidden, real) || sandbox.Within(real, s.credentials.paths) || slices.Contains(granted, real) {
			continue
		}
		if f.IsStartup() && sandbox.Holds(s.workspace, real) && !sandbox.Holds(s.workspace, s.home) {
			continue // The file is the project's own, as a .env is, and git would take a copy for a change.
		}
		copies := dir
		if f.IsStartup() && !HasNamespaces() { // A copy would make every open pass through the supervisor.
			copies = ""
		}
		j := s.settings.judge(f, info, copies)
		if !j.hasSecret {
			continue
		}
		s.locate(f.Path)
		s.replace(hidden, real, j.cleaned)
		if j.cleaned != "" {
			s.add(shown, dir)
		}
	}
}
