package policy

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

// These bound the search for the files that deny rules cover, and the mounts that hide them.
const (
	maxSearched = 300_000 // This counts the entries of folders.
	maxHidden   = 1_000
)

// clockGrain is how soon after one change to a folder another may get the same time.
const clockGrain = 2 * time.Second

// hiddenFiles finds what deny rules on reading cover. A later search reads only the folders that have changed.
type hiddenFiles struct {
	canHide func() bool
	warn    func(string)

	mu     sync.Mutex
	seen   map[searched]folder
	warned bool
}

// searched is a folder, and the text of the rule whose matches are sought in it.
type searched struct{ rule, dir string }

// folder is what a search found in one folder.
type folder struct {
	info     fs.FileInfo // info is nil if the folder must be read again.
	entries  int
	matches  []string
	children []string // These are the folders in it that are not matches.
}

// Unreadable implements [sandbox.Rules].
func (e *Enforcer) Unreadable() []string {
	paths, _ := e.findHidden()
	if !e.hidden.canHide() {
		return slices.DeleteFunc(paths, func(path string) bool { return sandbox.Holds(e.policy.Files.Dir(), path) })
	}
	return paths
}

// findHidden gives the real paths that deny rules on reading cover, and reports whether that is all of them.
func (e *Enforcer) findHidden() (paths []string, complete bool) {
	h, j := e.hidden, newJudge(e.policy, Request{})
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := map[searched]folder{}
	complete = true
	for _, r := range j.Rules {
		if r.effect != Deny || r.kind != readRule {
			continue
		}
		matches, all := h.search(j, r, seen)
		paths = append(paths, matches...)
		complete = complete && all
		if !all && !h.warned {
			h.warned = true
			h.warn(fmt.Sprintf("%s covers too much to hide all of it from commands; name folders in place of a glob", r.describe()))
		}
	}
	h.seen = seen
	return paths, complete
}

// search finds a rule's matches, nearest folders first. It follows a link only if the link matches.
func (h *hiddenFiles) search(j *judge, r Rule, seen map[searched]folder) (matches []string, complete bool) {
	root := j.workspace
	if r.base != "" {
		root = j.real(r.base)
	}
	// The workspace stays, since commands start in it. What it holds is hidden instead.
	if !sandbox.Holds(root, j.workspace) && j.covers(r, j.at(root), false) {
		if _, err := os.Lstat(root); err != nil {
			return nil, true
		}
		return []string{root}, true
	}
	entries := 0
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if entries > maxSearched {
			return matches, false
		}
		key := searched{r.text, queue[0]}
		f := h.seen[key]
		if !f.isCurrent(key.dir) {
			f = readFolder(j, r, key.dir)
		}
		seen[key] = f
		entries += f.entries
		queue = append(queue, f.children...)
		for _, path := range f.matches {
			if len(matches) == maxHidden {
				return matches, false
			}
			// A link may have come to lead elsewhere, or nowhere.
			if real := j.real(path); !sandbox.Holds(real, j.workspace) && j.exists(real) && !showsMachine(real) {
				matches = append(matches, real)
			}
		}
	}
	return matches, true
}

func (f folder) isCurrent(dir string) bool {
	if f.info == nil {
		return false
	}
	now, err := os.Lstat(dir)
	return err == nil && os.SameFile(f.info, now) && now.ModTime().Equal(f.info.ModTime())
}

func readFolder(j *judge, r Rule, dir string) (f folder) {
	if info, err := os.Lstat(dir); err == nil && time.Since(info.ModTime()) > clockGrain {
		f.info = info
	}
	entries, _ := os.ReadDir(dir) // What belay cannot list, a command cannot either.
	f.entries = len(entries) + costFolder
	for _, entry := range entries {
		at := j.at(strings.TrimSuffix(dir, "/") + "/" + entry.Name())
		switch {
		case !sandbox.Holds(at.path, j.workspace) && j.covers(r, at, false):
			f.matches = append(f.matches, at.path)
		case entry.IsDir() && mayMatchBelow(j, r, at):
			f.children = append(f.children, at.path)
		}
	}
	return f
}

// mayMatchBelow reports whether a search for a rule's matches must go into a folder.
func mayMatchBelow(j *judge, r Rule, at place) bool {
	if r.base == "" {
		return !strings.HasSuffix(at.path, "/.git")
	}
	rel, _ := below(j.real(r.base), at.path)
	isAtLastLevel := strings.Count(rel, "/") >= strings.Count(r.pattern, "/")
	return sandbox.Holds(at.path, j.workspace) || !showsMachine(at.path) && (strings.Contains(r.pattern, "**") || !isAtLastLevel)
}
