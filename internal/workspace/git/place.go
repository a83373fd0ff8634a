package git

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Place is where a checkout and its state are. All its paths are real.
type Place struct {
	Top    string // This is the top of the work tree.
	Own    string // This git folder has the work tree's HEAD and index.
	Common string // This git folder has the objects and refs. It differs from Own in a linked worktree.

	// Confirmed is false where only a pointer, which a command may have planted,
	// ties the git folders to the checkout.
	Confirmed bool
}

// RealPath gives a path made absolute, with its links resolved.
func RealPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Prefix gives the way from the top of the work tree down to a folder, with a slash at its end, or "" for the top or no repository.
func (p Place) Prefix(dir string) string {
	if rel, _ := sandbox.Below(p.Top, dir); p.Top != "" && rel != "" {
		return rel + "/"
	}
	return ""
}

// Folders finds the repository that holds dir, in dir or a folder above it.
func Folders(dir string) (place Place, found bool) {
	top, err := RealPath(dir)
	if err != nil {
		return Place{}, false
	}
	for {
		name := filepath.Join(top, ".git")
		info, err := os.Lstat(name)
		switch {
		case err != nil:
		case !info.IsDir():
			return followPointer(top)
		case exists(name+"/HEAD") || exists(name+"/objects"):
			return Place{Top: top, Own: name, Common: name, Confirmed: true}, true
		}
		if top == filepath.Dir(top) {
			return Place{}, false
		}
		top = filepath.Dir(top)
	}
}

// followPointer finds the folders of a checkout whose .git is a file or a link.
func followPointer(top string) (Place, bool) {
	name := filepath.Join(top, ".git")
	target := name
	if text, isFile := readSmall(name); isFile {
		path, isPointer := strings.CutPrefix(text, "gitdir: ")
		if !isPointer {
			return Place{}, false
		}
		target = joinTo(top, path)
	}
	own, err := filepath.EvalSymlinks(target)
	if err != nil || !exists(own+"/HEAD") {
		return Place{}, false
	}
	p := Place{Top: top, Own: own, Common: own}
	if parent := filepath.Dir(own); filepath.Base(parent) == "worktrees" && exists(own+"/commondir") {
		p.Common = filepath.Dir(parent)
		back, _ := readSmall(own + "/gitdir")
		p.Confirmed = leadsTo(joinTo(own, back), name, top)
	} else {
		// A submodule's config names its checkout.
		shared, _ := readSmall(own + "/config")
		private, _ := readSmall(own + "/config.worktree")
		back := configValue(parseConfig([]byte(shared+"\n"+private)), "core.worktree")
		p.Confirmed = back != "" && leadsTo(joinTo(own, back), top, top)
	}
	p.Confirmed = p.Confirmed && exists(p.Common+"/HEAD") && exists(p.Common+"/objects")
	return p, true
}

// Head reads HEAD without running git. branch is the ref's full name, or empty if
// HEAD is detached. commit is empty on a branch that has none yet. Both are empty
// if the refs are in a reftable.
func (p Place) Head() (branch, commit string) {
	value, _ := readSmall(p.Own + "/HEAD")
	const maxDepth = 5 // Git follows no more symbolic refs than this.
	for range maxDepth {
		target, symbolic := strings.CutPrefix(value, "ref:")
		if !symbolic {
			break
		}
		branch = strings.TrimSpace(target)
		if !ValidRef(branch) {
			return "", ""
		}
		value = p.readRef(branch)
	}
	if !ValidID(value) {
		return branch, ""
	}
	return branch, value
}

func (p Place) readRef(name string) string {
	if value, loose := readSmall(p.Common + "/" + name); loose {
		return value
	}
	file, info, err := openRegular(p.Common + "/packed-refs")
	if err != nil {
		return ""
	}
	defer file.Close()
	return findPackedRef(file, info.Size(), name)
}

// Shallow lists the commits at which a shallow clone's history is cut off.
func (p Place) Shallow() []string {
	file, _ := readFile(p.Common + "/shallow")
	return RefObjects(file.Data)
}

// HexLength gives the length of the repository's object IDs.
func (p Place) HexLength() int {
	if configValue(p.config(), "extensions.objectformat") == "sha256" {
		return 64
	}
	return 40
}

func (p Place) config() []piece {
	text, _ := readSmall(p.Common + "/config")
	return parseConfig([]byte(text))
}

// sharedIndex reads the shared part of a split index.
func (p Place) sharedIndex(name string) []byte {
	file, _ := readFile(p.Own + "/" + name)
	return file.Data
}

// joinTo makes a path absolute by joining it to dir. It leaves ".." in place, so that it applies after any link.
func joinTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// leadsTo reports whether path resolves to real. A way through a link in the
// checkout at top does not count, since commands write there.
func leadsTo(path, real, top string) bool {
	const maxLinks = 40
	at, links := "/", 0
	for path != "" {
		var part string
		part, path, _ = strings.Cut(path, "/")
		next := filepath.Join(at, part)
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		links++
		if links > maxLinks || next != top && sandbox.Holds(top, next) {
			return false
		}
		path = joinTo(at, target) + "/" + path
		at = "/"
	}
	return at == real
}
