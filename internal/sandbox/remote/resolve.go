package remote

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// paths spares policy a round trip for each of the many paths that it resolves for every call:
// those that were asked for before are asked for together. An answer that has gone stale
// is harmless, since Open and WriteFile follow no link.
type paths struct {
	mu       sync.Mutex
	expected []string // expected paths are in every request, however many they are.
	asked    map[string]bool
	real     map[string]string
	at       time.Time
	era      int // era counts the times that answers were forgotten.
}

const (
	maxAsked = 256 // maxAsked bounds the paths beyond those that are expected.
	freshFor = time.Second
	maxPath  = 4096
)

func (p *paths) expect(names []string) {
	p.expected = names
	p.asked = map[string]bool{}
	for _, name := range names {
		p.asked[name] = true
	}
}

func (p *paths) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.real = nil
	p.era++
}

// resolve answers from memory, or else has ask resolve some names, in order.
func (p *paths) resolve(name string, ask func([]string) ([]string, error)) (string, error) {
	p.mu.Lock()
	if real, ok := p.real[name]; ok && time.Since(p.at) < freshFor {
		p.mu.Unlock()
		return real, nil
	}
	if len(p.asked) >= len(p.expected)+maxAsked {
		p.expect(p.expected)
	}
	p.asked[name] = true
	names, era := slices.Collect(maps.Keys(p.asked)), p.era
	p.mu.Unlock()

	reals, err := ask(names)
	if _, refused := errors.AsType[failure](err); refused { // Another of the names may have caused the failure.
		names = []string{name}
		reals, err = ask(names)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		delete(p.asked, name)
		return "", err
	}
	answers := map[string]string{}
	for i, name := range names {
		answers[name] = reals[i]
	}
	if era == p.era {
		p.real, p.at = answers, time.Now()
	}
	return answers[name], nil
}

// Resolve implements [sandbox.Files].
func (s *Sandbox) Resolve(name string) (real string, err error) {
	full := name
	switch {
	case strings.ContainsRune(name, 0):
		err = errors.New("contains a NUL byte")
	case len(name) > maxPath:
		err = errors.New("file name too long")
	case name == "~" || strings.HasPrefix(name, "~/"):
		full = s.home + name[1:]
		if !path.IsAbs(s.home) {
			err = errors.New("the sandbox's user has no home")
		}
	case !path.IsAbs(name):
		full = s.dir + "/" + name
	}
	if err == nil {
		real, err = s.paths.resolve(full, s.realPaths)
	}
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: err}
	}
	return real, nil
}

func (s *Sandbox) realPaths(names []string) ([]string, error) {
	maxAnswers := int64(2 * len(names) * maxPath)
	out, err := s.exec(s.life, "xargs -0 realpath -mz --", []byte(strings.Join(names, "\x00")), maxAnswers)
	reals := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	if err == nil && (len(reals) != len(names) || slices.ContainsFunc(reals, func(name string) bool { return !isReal(name) })) {
		err = errors.New("the sandbox gave no real path")
	}
	return reals, err
}

func isReal(name string) bool {
	return path.IsAbs(name) && path.Clean(name) == name && len(name) <= maxPath && !strings.ContainsRune(name, 0)
}
