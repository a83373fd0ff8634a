package local

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

// survey is one examination of the host, made before each command: the person may
// have replaced a guarded file, and the last command may have made one.
//
// Earlier commands wrote all that lies in the workspace, so nothing found there
// makes another place writable unless that place confirms it.
type survey struct {
	*bounds
	layout
	secret []string // secret holds the real paths of the private folders.
	wanted []string // wanted lists the paths that are to be writable, unless they turn out to be guarded.
	git    string   // git is the repository's folder, if it lies outside the workspace.

	approved []string // approved are the command's write paths.
}

// mounts plans a command's view of the files.
func (b *bounds) mounts(a sandbox.Access, overlays map[string]string) ([]mount, error) {
	s := &survey{bounds: b, approved: a.WritePaths}
	if err := checkWritable(b.workspace); err != nil {
		return nil, fmt.Errorf("the workspace %q %w", b.workspace, err)
	}
	s.add(temporary, b.temporary...)
	s.add(writable, b.workspace)
	s.wanted = slices.Concat([]string{b.workspace}, a.WritePaths)

	if err := errors.Join(s.guardProjects(slices.Concat(b.nested(), a.WritePaths)), s.guardStartup(), s.hidePrivate()); err != nil {
		return nil, err
	}
	uncovered := s.hideCredentials(slices.Concat([]string{b.workspace}, a.ReadPaths, a.WritePaths))
	s.hideDenied(a)
	s.paths[readOnly] = slices.DeleteFunc(s.paths[readOnly], func(path string) bool {
		return path == b.workspace || slices.Contains(b.temporary, path) // A planted link must not displace the mounts of these folders.
	})

	if s.git != "" && !s.isGuarded(s.git) {
		s.add(writable, s.git)
	}
	s.cleanSettings(slices.Concat(a.ReadPaths, a.WritePaths))
	if err := s.widen(a); err != nil {
		return nil, err
	}
	s.add(readOnly, uncovered...)
	s.addCaches(overlays)
	s.showOutputs()
	s.showAuthorities()
	if HasNamespaces() {
		s.keepInSight(slices.Concat(b.named, s.paths[writable], a.ReadPaths))
	} else { // All of the host's /tmp is in sight, and the plan must not take it to cover the hidden paths.
		s.keepInSight(s.paths[hidden])
	}
	return plan(s.layout), nil
}

// checkWritable refuses the places through which the machine itself is controlled.
func checkWritable(path string) error {
	isKernels := sandbox.Within(path, []string{"/proc", "/sys", "/dev"}) && !sandbox.Holds("/dev/shm", path)
	if path == "/" || isKernels {
		return errors.New("is part of the system, and cannot be made writable")
	}
	return nil
}

func (s *survey) isGuarded(path string) bool {
	return s.covers(hidden, path) || s.covers(readOnly, path)
}

// locate gives the real path behind a name that is to be guarded, and keeps
// commands from making the name lead elsewhere.
func (s *survey) locate(path string) (real string, ok bool) {
	r, err := trace(path)
	s.links = append(s.links, r.links...)
	if errors.Is(err, fs.ErrPermission) {
		s.add(readOnly, r.real) // A command could otherwise unlock the folder that is in the way.
	}
	return r.real, err == nil && r.real != "/"
}

// protect makes a name read-only. If it is missing and a command could make it,
// create, unless nil, gets there first.
func (s *survey) protect(path string, create func(real string) error) error {
	real, ok := s.locate(path)
	if !ok {
		return nil
	}
	there, err := s.ensure(real, create)
	if there {
		s.add(readOnly, real)
	}
	return err
}

func (s *survey) ensure(real string, create func(string) error) (there bool, err error) {
	there = exists(real)
	if there || create == nil || !sandbox.Within(real, s.wanted) {
		return there, nil
	}
	switch err := create(real); {
	case err == nil, errors.Is(err, fs.ErrExist):
		return true, nil
	case errors.Is(err, unix.EROFS):
		return false, nil
	case errors.Is(err, fs.ErrPermission): // The refusal lasts only until a command changes the mode.
		for !exists(real) {
			real = filepath.Dir(real)
		}
		s.add(readOnly, real)
		return false, nil
	default:
		return false, pathError("protect", real, err)
	}
}

func (s *survey) hidePrivate() error {
	for _, path := range s.private {
		real, ok := s.locate(path)
		if !ok {
			continue
		}
		if real == s.workspace {
			return fmt.Errorf("the workspace %q is belay's own folder, which commands must not see", real)
		}
		there, err := s.ensure(real, func(real string) error { return createFolder(real, 0o700) })
		if err != nil {
			return err
		}
		s.secret = append(s.secret, real)
		if there {
			s.add(hidden, real)
		}
	}
	return nil
}

// showOutputs lets commands read the files in which the session's long outputs are kept.
func (s *survey) showOutputs() {
	if s.outputs != "" && isFolder(s.outputs) {
		s.add(shown, s.outputs)
	}
}

// hideCredentials hides all credentials but the exceptions. It returns the exceptions that are only to be read.
func (s *survey) hideCredentials(except []string) (uncovered []string) {
	var found, granted []string
	for _, path := range s.credentials.existing() {
		// A link may dangle, and a history file is often a link to /dev/null.
		var st unix.Stat_t
		if err := unix.Stat(path, &st); errors.Is(err, unix.ENOENT) || err == nil && checkKind(&st) != nil {
			continue
		}
		switch real, ok := s.locate(path); {
		case ok && slices.Contains(except, real):
			granted = append(granted, real)
		case ok:
			found = append(found, real)
		}
	}
	for _, real := range found {
		if !sandbox.Within(real, granted) { // One credential may lie in another, as KUBECONFIG's file does in ~/.kube.
			s.add(hidden, real)
		}
	}
	return slices.DeleteFunc(granted, func(real string) bool { return slices.Contains(s.wanted, real) })
}

// widen adds what one command was granted.
func (s *survey) widen(a sandbox.Access) error {
	for _, path := range a.WritePaths {
		err := errors.Join(s.checkGranted(path), checkWritable(path))
		switch {
		case err != nil:
			return fmt.Errorf("the write path %q %w", path, err)
		case slices.ContainsFunc(s.paths[readOnly], func(dir string) bool { return sandbox.Holds(dir, path) && !sandbox.Holds(dir, s.workspace) }):
			return fmt.Errorf("the write path %q is always read-only for commands", path)
		case slices.Contains(s.temporary, path): // The private folder stands in for the host's.
		case exists(path):
			s.add(writable, path)
		case !s.covers(writable, path) || s.covers(hidden, path):
			return fmt.Errorf("the write path %q does not exist; ask for the folder that is to hold it", path)
		}
	}
	for _, path := range a.ReadPaths {
		if err := s.checkGranted(path); err != nil {
			return fmt.Errorf("the read path %q %w", path, err)
		}
		if s.covers(hidden, path) && exists(path) {
			s.add(shown, path)
		}
	}
	return nil
}

func (s *survey) checkGranted(path string) error {
	if real, err := follow(path); err != nil || real != path {
		return errors.New("is not a real path that can be reached; has a part of it become a link?")
	}
	for _, dir := range s.secret {
		inWorkspaceThere := sandbox.Holds(dir, s.workspace) && sandbox.Holds(s.workspace, path)
		if sandbox.Holds(dir, path) && !inWorkspaceThere {
			return errors.New("is in belay's own folder, which commands never see")
		}
	}
	return nil
}

// keepInSight shows the host's temporary folders that hold any of these paths.
// It shows them whole, as a toolchain is more than the bin folder on the PATH.
func (s *survey) keepInSight(paths []string) {
	for _, dir := range s.temporary {
		for _, path := range paths {
			if rel, _ := sandbox.Below(dir, path); rel != "" {
				if top := dir + "/" + firstPart(rel); !slices.Contains(s.paths[shown], top) && exists(top) {
					s.add(shown, top)
				}
			}
		}
	}
}

func exists(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil
}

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
