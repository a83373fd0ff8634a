package replica

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// arrival is a new state of the machine's repository.
type arrival struct {
	stamp     string
	unusable  bool // The repository is gone or damaged, or another has taken its place.
	move      git.Move
	pack      []byte // pack holds the objects that are missing here, if there are any.
	shallow   []string
	hexLength int
}

// fetchGit fetches what has changed in the machine's repository, and changes nothing here.
func (m *remote) fetchGit(ctx context.Context) error {
	h := &m.git
	h.arrival = nil
	if h.seen == h.known {
		return nil
	}
	files, err := m.fetchGitFiles(ctx)
	if err != nil {
		return err
	}
	a := &arrival{stamp: h.seen, hexLength: 40, shallow: git.RefObjects(files["shallow"].Data)}
	if bytes.Contains(files["config"].Data, []byte("objectformat = sha256")) {
		a.hexLength = 64
	}
	there, err := git.ParseState(files)
	if err == nil {
		a.move, err = h.base.MoveTo(there)
	}
	_, marked := files[marker]
	a.unusable = err != nil || !marked || len(a.move.Refs) > maxMoved
	if !a.unusable && (h.linked || h.canAdopt()) {
		if a.pack, err = m.fetchPack(ctx, a.move); err != nil {
			return err
		}
	}
	h.arrival = a
	return nil
}

func (m *remote) fetchGitFiles(ctx context.Context) (map[string]git.File, error) {
	names := append(git.StateFiles(), "sharedindex.*", "shallow", marker)
	prepare := ":"
	if !m.git.linked {
		// The config is read only for the kind of IDs.
		names = append(names, "config")
		prepare = "[ -e " + marker + " ] || touch " + marker
	}
	script := fmt.Sprintf("cd .git 2>/dev/null && { %s; tar -c --format=pax --hard-dereference --ignore-failed-read -f - %s 2>/dev/null; } || :", prepare, strings.Join(names, " "))
	files := map[string]git.File{}
	return files, fetchArchive(ctx, m, script, nil, func(h *tar.Header, content []byte) error {
		files[h.Name] = git.File{Data: content, Modified: h.ModTime}
		return nil
	})
}

// fetchPack gives the objects of a move that are missing here. If they are too many,
// or git fails there, the pack is incomplete, and the move is refused for that.
func (m *remote) fetchPack(ctx context.Context, move git.Move) ([]byte, error) {
	wanted, shared := slices.Clone(move.Needs), move.From.Tips()
	if m.git.linked && len(wanted) > 0 {
		m.git.find()
		here, _ := m.git.Types(ctx, slices.Concat(wanted, shared)) // If git cannot run here, applying the move fails too.
		wanted = slices.DeleteFunc(wanted, func(id string) bool { return here[id] != "" })
		shared = slices.DeleteFunc(shared, func(id string) bool { return here[id] == "" })
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	// The input is the wanted IDs, an empty line, and the shared IDs, of which the machine may have pruned some.
	script := remoteGit + fmt.Sprintf(`{
	while read -r id && [ -n "$id" ]; do echo "$id"; done
	git cat-file --batch-check='^%%(objectname)' | grep '^\^'
} | git pack-objects --quiet --revs --thin --delta-base-offset --stdout | head -c %d || :`, maxPack)
	return m.Exec(ctx, script, slices.Concat(lines(wanted), []byte("\n"), lines(shared)), maxPack)
}

// pullGit applies what fetchGit fetched, and reports whether that may have changed
// the local repository. What it refuses, pushGit then takes back on the machine.
func (m *remote) pullGit(ctx context.Context) (changed bool) {
	h := &m.git
	a := h.arrival
	if a == nil {
		return false
	}
	present := h.find()
	var refused []string
	switch {
	case !h.linked && a.unusable:
		// It may be a clone that has only just begun.
	case !h.linked:
		changed = m.adopt(ctx, a)
	case a.unusable || !present:
		h.replace = true
		m.news.Refused = append(m.news.Refused, ".git")
	case len(a.move.Files()) > 0:
		var err error
		if refused, err = h.apply(ctx, a); err != nil {
			refused = a.move.Files()
		}
		changed = true
	}
	if ctx.Err() != nil {
		return changed // The next sync tries again.
	}
	for _, name := range refused {
		delete(h.unsent, name)
		m.news.Refused = append(m.news.Refused, ".git/"+name)
	}
	if h.linked && !a.unusable {
		h.base, h.shallow = a.move.To, a.shallow
	}
	h.arrival, h.known = nil, a.stamp
	h.recheck = h.recheck || changed
	return changed
}

func (h *history) apply(ctx context.Context, a *arrival) (refused []string, err error) {
	var pack io.Reader
	if len(a.pack) > 0 {
		pack = bytes.NewReader(a.pack)
	}
	undo, err := h.adoptShallow(ctx, a)
	if err != nil {
		return nil, err
	}
	if refused, err = h.Apply(ctx, a.move, pack); err != nil {
		undo()
	}
	return refused, err
}

// adoptShallow lets a shallow clone come back into a repository that has no commits.
// In any other repository, that would let the machine cut the person's history short.
func (h *history) adoptShallow(ctx context.Context, a *arrival) (undo func(), err error) {
	undo = func() {}
	if len(a.shallow) == 0 || len(a.move.From.Tips()) > 0 || len(h.Shallow()) > 0 {
		return undo, nil
	}
	refs, err := h.Refs(ctx)
	if _, commit := h.Place.Head(); err != nil || len(refs) > 0 || commit != "" {
		return undo, err
	}
	name := h.Common + "/shallow"
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return undo, err
	}
	_, err = file.Write(lines(a.shallow))
	h.cutHere = a.shallow
	undo = func() {
		_ = os.Remove(name)
		h.cutHere = nil
	}
	if err = errors.Join(err, file.Close()); err != nil {
		undo()
	}
	return undo, err
}

func (h *history) canAdopt() bool {
	_, err := os.Lstat(h.Dir + "/.git")
	return errors.Is(err, fs.ErrNotExist)
}

// adopt makes a local repository for a repository that was made on the machine.
func (m *remote) adopt(ctx context.Context, a *arrival) (adopted bool) {
	h := &m.git
	if h.canAdopt() {
		if h.create(ctx, a) == nil {
			h.linked = true
			return true
		}
	} else if h.find() && h.Stamp() != h.local {
		// The person has made a repository at the same time.
		h.replace = true
		m.news.Refused = append(m.news.Refused, ".git")
		return false
	}
	if !h.stranded {
		m.news.Large = append(m.news.Large, ".git")
	}
	h.stranded = true
	return false
}

// create makes the local repository, and leaves none behind if it fails.
func (h *history) create(ctx context.Context, a *arrival) (err error) {
	// Whoever makes the folder owns it, so a folder that the person has just made is never removed.
	if err := os.Mkdir(h.Dir+"/.git", 0o777); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(h.Dir + "/.git")
		}
	}()
	if err := h.Init(ctx, a.hexLength); err != nil {
		return err
	}
	empty, err := h.State()
	if err != nil {
		return err
	}
	if a.move, err = empty.MoveTo(a.move.To); err != nil {
		return err
	}
	refused, err := h.apply(ctx, a)
	if len(refused) > 0 {
		return fmt.Errorf("%s cannot be written here", refused[0])
	}
	return err
}
