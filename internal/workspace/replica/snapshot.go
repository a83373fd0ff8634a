package replica

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/listing"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// snapshot serves a search without a round trip for each file. It lists whole trees,
// reads the local twins of the files that have not changed, and fetches the rest in batches.
type snapshot struct {
	*Replica
	m    *remote
	ctx  context.Context
	root string

	listing sync.Mutex                 // listing guards all the fields below, whose paths are relative to root.
	entries map[string]listing.Entry   // entries holds all that has been listed.
	folders map[string][]listing.Entry // folders holds the folders that have been entered.
	foreign []listing.Entry            // These files have no local twin, and are in the order of a walk.
	fetched map[string][]byte          // fetched holds the last batch.
}

// Snapshot implements [sandbox.Snapshot].
func (r *Replica) Snapshot(ctx context.Context, root string) sandbox.Files {
	m, err := r.machine()
	if err != nil {
		return r
	}
	r.sendLocalChanges(m, "")
	s := &snapshot{Replica: r, m: m, ctx: ctx, root: root, folders: map[string][]listing.Entry{}, fetched: map[string][]byte{}}
	s.entries = map[string]listing.Entry{"": {Path: root, Type: fs.ModeDir}}
	if s.enter("") != nil {
		return m // The tree is too large to list at once.
	}
	return s
}

func inWalk(a, b listing.Entry) int {
	return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
}

func (s *snapshot) enter(dir string) error {
	found, _, err := list(s.ctx, s.m, s.root, []string{dir}, nil)
	if err != nil {
		return err
	}
	s.folders[dir] = nil
	for _, e := range found {
		dir := checkpoint.Parent(e.Path)
		s.entries[e.Path], s.folders[dir] = e, append(s.folders[dir], e)
		if e.IsDir() && !neverEntered(e.Name()) {
			s.folders[e.Path] = nil
		} else if _, _, twin := s.twin(e); !twin && e.Type == 0 && e.Bytes <= batchBytes {
			s.foreign = append(s.foreign, e)
		}
	}
	slices.SortFunc(s.foreign, inWalk)
	return nil
}

// twin gives the local path of a file that is as it was at the last sync, and its hash.
func (s *snapshot) twin(e listing.Entry) (string, checkpoint.Hash, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rel, inside := sandbox.Below(s.opts.Dir, path.Join(s.root, e.Path))
	return path.Join(s.opts.Host.Dir(), rel), s.m.there[rel].Hash, inside && e.Type == 0 && s.m.stamps[rel].matches(e)
}

// Open answers from the listing if it can, and otherwise asks the machine.
func (s *snapshot) Open(real string) (fs.File, error) {
	rel, inside := sandbox.Below(s.root, real)
	if !inside {
		return s.m.Open(real)
	}
	s.listing.Lock()
	e, exists := s.entries[rel]
	_, seen := s.folders[checkpoint.Parent(rel)]
	children, entered := s.folders[rel]
	if e.IsDir() && !entered && e.Name() != ".git" && s.enter(rel) == nil {
		children, entered = s.folders[rel], true
	}
	s.listing.Unlock()
	switch {
	case !exists && seen:
		return nil, &fs.PathError{Op: "open", Path: real, Err: fs.ErrNotExist}
	case e.IsDir() && entered:
		return listing.Folder(e, children), nil
	case exists && e.Type == 0:
		if data, ok := s.content(e); ok {
			return listing.File(e, bytes.NewReader(data)), nil
		}
	}
	return s.m.Open(real)
}

func (s *snapshot) content(e listing.Entry) ([]byte, bool) {
	if name, hash, ok := s.twin(e); ok {
		f, err := s.opts.Host.Open(name)
		if err != nil {
			return nil, false
		}
		defer f.Close()
		data, _ := io.ReadAll(io.LimitReader(f, e.Bytes+1))
		return data, sha256.Sum256(data) == hash
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	if i, found := slices.BinarySearchFunc(s.foreign, e, inWalk); found && s.fetched[e.Path] == nil {
		// Other goroutines of the walk may be a little behind.
		batch := firstBatch(s.foreign[max(0, i-256):])
		if !slices.Contains(batch, e) {
			batch = firstBatch(s.foreign[i:])
		}
		clear(s.fetched)
		_ = fetch(s.ctx, s.m, s.root, batch, func(e listing.Entry, data []byte) error { // After a failure, Open asks the machine and reports the error.
			s.fetched[e.Path] = data
			return nil
		})
	}
	return s.fetched[e.Path], s.fetched[e.Path] != nil
}
