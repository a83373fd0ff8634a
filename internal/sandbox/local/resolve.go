package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// maxLinks is how many links one path may pass through, as on Linux.
const maxLinks = 40

var (
	errNoHome = errors.New("HOME is not set to an absolute path")
	errNUL    = errors.New("contains a NUL byte")
)

// Resolve gives the real path of a path that is absolute, under "~", or
// relative to the workspace. The file need not exist: a dangling link resolves
// to the file that writing through it would create.
func (s *Sandbox) Resolve(path string) (string, error) {
	full := path
	if path == "~" || strings.HasPrefix(path, "~/") {
		home := sandbox.Getenv(s.env, "HOME")
		if !filepath.IsAbs(home) {
			return "", pathError("resolve", path, errNoHome)
		}
		full = home + path[1:]
	}
	full = sandbox.From(s.dir, full) // The workspace is walked too, as a command may have made it a link.
	if place := s.shelvedPlace(); place != "" && sandbox.Holds(place, full) {
		s.linkForScratch(full)
	}
	r, err := trace(full)
	if s.isPrivate(filepath.Clean(full)) || s.isPrivate(r.real) || slices.ContainsFunc(r.links, s.isPrivate) {
		r, err = s.tracePrivate(full)
	}
	if err != nil {
		return "", pathError("resolve", path, err)
	}
	return r.real, nil
}

// follow gives the real path of an absolute one.
func follow(path string) (string, error) {
	r, err := trace(path)
	if err != nil {
		return "", err
	}
	return r.real, nil
}

// route is where a path leads.
type route struct {
	real  string   // After an error, real is as far as the path led.
	links []string // links lists the links that were passed on the way.
}

// enters reports whether a route ends in a folder, or passes a link in it.
func (r route) enters(dir string) bool {
	return sandbox.Holds(dir, r.real) || slices.ContainsFunc(r.links, func(link string) bool { return sandbox.Holds(dir, link) })
}

// trace walks an absolute path a name at a time. Cleaning it first would be
// wrong: "link/.." is the parent of the link's target, not of the link.
func trace(path string) (route, error) {
	if isReal(path) && hasNoLinks(path) {
		return route{real: path}, nil
	}
	return traceThrough(path, func(real string) string { return real })
}

// traceThrough examines each real path under the name that via gives for it.
func traceThrough(path string, via func(real string) string) (route, error) {
	if strings.ContainsRune(path, 0) {
		return route{}, errNUL
	}
	at, links := "/", []string(nil)
	for path != "" {
		name, rest, more := strings.Cut(path, "/")
		next := filepath.Join(at, name) // The path so far holds no link, so ".." is safe here.
		path = rest
		if name == "" || name == "." || name == ".." {
			at = next
			continue
		}
		info, err := os.Lstat(via(next))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			at = next // The walk goes on, since ".." may lead back to a link that exists.
		case err != nil:
			return route{at, links}, err
		case info.Mode()&fs.ModeSymlink != 0:
			links = append(links, next)
			if len(links) > maxLinks {
				return route{at, links}, unix.ELOOP
			}
			if path, err = os.Readlink(via(next)); err != nil {
				return route{at, links}, err
			}
			if filepath.IsAbs(path) {
				at = "/"
			}
			if more {
				path += "/" + rest
			}
		case more && !info.IsDir():
			return route{at, links}, unix.ENOTDIR
		default:
			at = next
		}
	}
	return route{at, links}, nil
}

// pathError names the path that the caller knows, in place of any that the
// system call was given.
func pathError(op, path string, err error) error {
	return &fs.PathError{Op: op, Path: path, Err: cause(err)}
}

func cause(err error) error {
	if named, ok := err.(*fs.PathError); ok { //nolint:errorlint // A wrapped error has context to keep.
		return named.Err
	}
	return err
}
