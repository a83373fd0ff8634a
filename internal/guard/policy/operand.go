package policy

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/guard/policy/script"
)

// shellPath gives the piece for a path in a command, and false if there is nothing to judge.
func (j *judge) shellPath(path script.Path) (piece, bool) {
	named, write := j.at(j.absolute(path.Name)), path.Use >= script.Write
	if !strings.Contains(path.Name, "..") && harmlessDevice(named.path, write) {
		return piece{}, false
	}
	at := j.at(j.real(path.Name))
	if strings.Contains(path.Name, "/proc/") && !named.inside && at.inside {
		at = named // "/proc/self" means belay here, but would mean the command when it runs.
	}
	if path.Use == script.Create && !j.isFolder(filepath.Dir(at.path)) {
		return piece{}, false
	}
	p := j.usePath(at, path)
	if named != at {
		p = j.alsoNamed(p, named, path)
	}
	// An argument that names no file was probably not meant as a path.
	if path.Use == script.Mention && p.forbidden == "" && (p.asks != "" || len(j.Rules) > 0) && !j.exists(at.path) {
		return piece{}, false
	}
	if path.Unknown {
		p.grant = ""
	} else if write {
		j.noteAsked(p, at)
	}
	return p, true
}

func (j *judge) usePath(at place, path script.Path) piece {
	write := path.Use >= script.Write
	p := j.path(at, write)
	if path.Tree {
		p = j.tree(at, write, path.Skips)
	}
	if p.insists != "" && j.leavesToSandbox(at, path) {
		p.insists, p.forbidden = "", ""
	}
	asking := j.Mode == ModeAsk || j.Mode == ModeNone
	readsAll := path.Tree && path.Use == script.Read && !path.SkipsHidden
	switch {
	case path.Use == script.Run, path.Use == script.Inspect && (at.inside || j.readsOutside()) && !j.userCredential(at):
		p.asks = ""
	case p.asks == "":
		if asking && !j.readsOutside() && readsAll && j.exposes(at, path) {
			p.asks = "reading all of " + at.short + " may show credentials"
		}
	case j.Mode != ModeAuto || j.userCredential(at):
	case path.Loads && at.inside && isDotEnv(at.path):
		p.asks, p.runs = "", "it gives the project's variables to a program"
	case write && j.undoable():
		p.asks = ""
		if !at.inside && !j.Scratch(at.path) {
			p.runs = "the sandbox decides, and a path outside the workspace needs write_paths"
		}
	}
	return p
}

// alsoNamed also judges a path by the name that it was reached by, since a link can
// be all that is called .env or .git/hooks.
func (j *judge) alsoNamed(p piece, named place, path script.Path) piece {
	other, byTarget := j.usePath(named, path), p.match
	p.forbidden, p.insists = cmp.Or(p.forbidden, other.forbidden), cmp.Or(p.insists, other.insists)
	if other.asks != "" && j.credential(named) {
		p.asks, p.ordinary = other.asks, false
	}
	p.match = func(r Rule) match {
		if r.effect == Allow {
			return byTarget(r)
		}
		return max(byTarget(r), other.match(r))
	}
	return p
}

func harmlessDevice(path string, write bool) bool {
	switch path {
	case "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2":
		return true
	case "/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom":
		return !write
	}
	return false
}

// exists reports whether a path exists, even if it cannot be opened, as a socket cannot.
func (j *judge) exists(path string) bool {
	f, err := j.Files.Open(path)
	if err == nil {
		_ = f.Close()
	}
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENAMETOOLONG)
}

func (j *judge) isFolder(path string) bool {
	folder, _ := script.OpenFolder(j.Files, path)
	if folder != nil {
		_ = folder.Close()
	}
	return folder != nil
}

// These keep the searches for one request to some tens of milliseconds.
const (
	maxVisited = 50_000 // This counts the entries of folders.
	costFolder = 8      // Opening a folder counts as this many entries.
)

// search reports whether a folder holds a wanted entry, or is too large to rule that out. It follows no link.
func (j *judge) search(at place, deep bool, skips func(fs.DirEntry) bool, wanted func(place, fs.DirEntry) bool) bool {
	folder, _ := script.OpenFolder(j.Files, at.path)
	if folder == nil {
		return false // A command could not open it either.
	}
	defer folder.Close()
	for j.visited += costFolder; j.visited <= maxVisited; {
		entries, err := folder.ReadDir(512)
		j.visited += len(entries)
		for _, e := range entries {
			if skips != nil && skips(e) {
				continue
			}
			below := j.at(filepath.Join(at.path, e.Name()))
			if wanted(below, e) || deep && e.IsDir() && j.search(below, deep, skips, wanted) {
				return true
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
	}
	return true
}

// exposes reports whether reading all of a folder may show a file that would ask
// if it were named. Most such files are at the top, so only a command that opens links,
// which can lead anywhere, is worth a full search.
func (j *judge) exposes(at place, path script.Path) bool {
	return j.search(at, path.Follows, path.Skips, func(file place, e fs.DirEntry) bool {
		if e.Type()&fs.ModeSymlink != 0 {
			return path.Follows
		}
		if e.IsDir() || !j.credential(file) {
			return false
		}
		finding, _ := j.decide(j.path(file, false))
		return finding.Effect != Allow
	})
}
