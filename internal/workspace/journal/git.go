package journal

import (
	"io"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/saved"
)

const pushed = "a push is beyond undo: the remote keeps what it was sent"

// status gives what is at a path. For a ref that is its value, which is added to the objects.
func (j *Journal) status(path string) (checkpoint.Status, error) {
	now, err := j.disk.Stat(path)
	at := checkpoint.RoleOf(path)
	if err != nil || at.Role != checkpoint.GitRef || now.Kind > checkpoint.File {
		return now, err
	}
	value, err := j.disk.Ref(at)
	if err != nil {
		return now, err
	}
	v, err := j.ref(value)
	return checkpoint.Status{Version: v}, err
}

func (j *Journal) ref(value []byte) (v checkpoint.Version, err error) {
	v.Entry = checkpoint.RefEntry(value)
	if value != nil {
		_, err = j.Objects.AddFile(j.ctx, value)
	}
	return v, err
}

// gitPromise gives what a lock file that git is about to rename holds. The person's git may replace
// it a moment later, so it is taken now, while git's lock keeps everyone else out.
func (j *Journal) gitPromise(w write, lock checkpoint.Status) (_ checkpoint.Version, recorded bool, _ error) {
	switch at := checkpoint.RoleOf(w.to); at.Role {
	case checkpoint.GitPacked:
		refs, err := checkpoint.ReadFile(w.Path)
		if err == nil {
			err = j.repack(w.Call, w.to, git.PackedRefs(refs), true)
		}
		return checkpoint.Version{}, false, err
	case checkpoint.GitRef:
		if j.wasPushed(at) { // The remote has the commit now, so an undo must leave this ref as it is.
			j.gap(w.Call, strings.TrimPrefix(at.Name, "refs/remotes/"), pushed)
			return checkpoint.Version{}, false, nil
		}
		value, err := checkpoint.ReadFile(w.Path)
		if err != nil {
			return checkpoint.Version{}, false, err
		}
		v, err := j.ref(value)
		return v, true, err
	case checkpoint.GitObject, checkpoint.GitLog, checkpoint.GitScratch:
		return lock.Version, true, nil
	}
	lock.Kept = j.nextKept()
	return lock.Version, true, j.Objects.Folder.Link(w.Path, lock.Kept, lock.Size)
}

// wasPushed reports whether a push is moving a ref. It goes by the reflog, which git writes before the ref.
func (j *Journal) wasPushed(at checkpoint.GitPath) bool {
	if !strings.HasPrefix(at.Name, "refs/remotes/") {
		return false
	}
	f, err := saved.Open(j.disk.Real(at.Dir + "/logs/" + at.Name))
	if err != nil {
		return false
	}
	defer f.Close()
	const ending = "\tupdate by push\n"
	_, _ = f.Seek(-int64(len(ending)), io.SeekEnd) // A shorter file does not match.
	last, _ := io.ReadAll(io.LimitReader(f, int64(len(ending))))
	return string(last) == ending
}

// repack opens a span for each ref whose value a change to packed-refs changes. Unless
// the new refs are known, that may be any of them.
func (j *Journal) repack(call, path string, refs map[string]string, known bool) error {
	gitDir := checkpoint.RoleOf(path).Dir
	old, err := j.disk.Packed(gitDir)
	if err != nil {
		return err
	}
	for _, name := range git.DifferingRefs(old, refs) {
		ref := gitDir + "/" + name
		loose, err := j.disk.Stat(ref)
		if err != nil {
			return err
		} else if loose.Kind != checkpoint.Absent {
			continue
		}
		s, err := j.touchNow(call, ref, byStamp)
		if err != nil {
			return err
		} else if !known {
			continue
		}
		value, err := j.ref(checkpoint.RefFile(refs[name]))
		if err != nil {
			return err
		}
		j.promise(s, value)
	}
	return nil
}

// indexDelta gives only the entries that differ between two indexes, which are given by their real paths.
// If either cannot be read, ok is false.
func (j *Journal) indexDelta(gitDir, before, after string) (was, is checkpoint.Version, ok bool) {
	old, oldErr := checkpoint.ReadFile(before)
	now, nowErr := checkpoint.ReadFile(after)
	if oldErr != nil || nowErr != nil || old == nil || now == nil {
		return was, is, false
	}
	old, now, err := git.IndexDelta(old, now, j.disk.SharedIndex(gitDir))
	if err != nil {
		return was, is, false
	}
	was, oldErr = j.ref(old)
	is, nowErr = j.ref(now)
	return was, is, oldErr == nil && nowErr == nil
}
