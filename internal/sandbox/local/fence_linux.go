package local

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// fence stands in for mounts where there are no namespaces. It has Landlock allow
// writes where the plan does, and reads everywhere but in what the plan hides.
//
// A Landlock rule covers all that is below its folder. So a folder is hidden by
// allowing its siblings at each level above it, and nothing can be hidden or made
// read-only inside a writable folder. The [guard] refuses those as they happen.
type fence struct {
	// stamps has each folder whose entries were allowed one by one, and each path that
	// the plan allows. If one of them changes, a rule may be missing.
	stamps map[string]stamp
}

type stamp struct {
	inode    uint64
	modified unix.Timespec // modified is set only for a folder whose entries were listed.
}

// harmlessDevices names the only devices that commands can open.
func harmlessDevices() []string { return []string{"null", "zero", "full", "random", "urandom", "tty"} }

// raiseFence restricts this thread.
func raiseFence(mounts []mount, abi int) (*fence, error) {
	r, err := newRuleset(abi, readRights)
	if err != nil {
		return nil, err
	}
	defer r.close()

	f := &fence{stamps: map[string]stamp{}}
	unreadable := []string{"/dev"}
	for _, m := range mounts {
		if m.Kind == hidden {
			unreadable = append(unreadable, m.Path)
		}
	}
	f.allowAround(r, "/", unreadable)
	for _, m := range mounts {
		switch m.Kind {
		case shown:
			f.allowAround(r, m.Path, unreadable)
		case writable, temporary:
			f.stamps[m.Path] = stampOf(m.Path, false)
			if err := r.allow(m.Path, readRights|folderRights); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range append(harmlessDevices(), "ptmx") {
		if real, err := follow("/dev/" + name); err == nil {
			_ = r.allow(real, readRights|fileRights) // A container may lack the device.
		}
	}
	return f, r.enforce()
}

// allowAround lets commands read all at a path but the unreadable paths below it.
// What it fails to allow stays unreadable, which is the safe side.
func (f *fence) allowAround(r ruleset, path string, unreadable []string) {
	var below []string
	ways := map[string]bool{} // ways has the entries that lead to the unreadable paths, even if the folder cannot be listed.
	for _, other := range unreadable {
		if rel, _ := sandbox.Below(path, other); rel != "" {
			below = append(below, other)
			ways[firstPart(rel)] = true
		}
	}
	if len(below) == 0 {
		_ = r.allow(path, readRights)
		return
	}
	f.stamps[path] = stampOf(path, true)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink { // Landlock goes by where a link leads.
			ways[entry.Name()] = true
		}
	}
	for name := range ways {
		child := filepath.Join(path, name)
		if !slices.Contains(below, child) && !slices.Contains(temporaryFolders(), child) {
			f.allowAround(r, child, below)
		}
	}
}

// holds reports whether the fence's rules are still those that its plan calls for.
func (f *fence) holds() bool {
	for path, was := range f.stamps {
		if listed := was.modified != (unix.Timespec{}); stampOf(path, listed) != was {
			return false
		}
	}
	return true
}

func stampOf(path string, listed bool) stamp {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st) // A missing path has the zero stamp.
	if listed {
		return stamp{st.Ino, st.Mtim}
	}
	return stamp{inode: st.Ino}
}

// fenced gives the part of a plan that a fence and its filter are made from.
func fenced(mounts []mount) []mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return m.Kind == pinned || m.Kind == readOnly })
}

// guardsReads reports whether a plan hides something that a fence cannot, so that every open must be trapped.
func guardsReads(mounts []mount) bool {
	return slices.ContainsFunc(mounts, func(m mount) bool {
		isWritableAbove := func(o mount) bool { return o.Kind.isWritable() && sandbox.Holds(o.Path, m.Path) }
		return m.Kind == hidden && (m.Source != "" || slices.ContainsFunc(mounts, isWritableAbove))
	})
}
