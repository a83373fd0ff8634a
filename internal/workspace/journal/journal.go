// Package journal records the writes that an agent makes in its workspace, and saves the old bytes first.
//
// Each path that is about to be written gets a span. The span opens with what is there, which is
// saved and noted in a file before the write may go ahead. It closes with what the write left, as soon
// as the write is over, so that whatever the person does to the path afterwards is not in it.
package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// Options configures a [Journal].
type Options struct {
	Objects *checkpoint.Objects
	Rules   *checkpoint.Rules // of the workspace, which only the journal may use

	// These give real paths. Writes to belay's own folders are passed over, and stores of keys are never saved.
	Own, Keys func() []string
}

// Journal belongs to one owner of a session. It is safe for concurrent use.
type Journal struct {
	Options
	ctx    context.Context
	bounds func() bounds

	mu      sync.Mutex
	disk    checkpoint.Disk
	id      string // the folder of its kept files
	kept    int    // how many it has named
	notes   notes
	stamped stamped

	spans   []*span            // since the last cut, in the order of their opening
	open    map[string]*span   // by where their paths are now
	moves   []*span            // those of folders that may be about to move
	due     [urgencies][]*span // those that the next ticks may close
	reading []reading
	closes  map[string]int     // by path, how often a tick has closed a span since the last cut
	gaps    map[[2]string]bool // the paths and reasons that have been recorded since then
	room    checkpoint.Allowance
	timer   *time.Timer // set while a span is open
	last    time.Time   // of the latest write
	writer  writer      // likewise

	call    string // that is taken to make a write which names none
	permits int
	refused []string
}

var _ sandbox.Watcher = (*Journal)(nil)

// New returns a journal. It touches no file until the first write.
func New(ctx context.Context, opts Options) *Journal {
	j := &Journal{Options: opts, ctx: context.WithoutCancel(ctx), disk: checkpoint.Disk{Dir: opts.Rules.Files.Dir()}, id: rand.Text()}
	j.bounds = sync.OnceValue(j.findBounds)
	j.notes.dir = opts.Objects.Folder.Journals()
	j.stamped.file = opts.Objects.Folder.Stamped()
	j.reset()
	return j
}

func (j *Journal) reset() {
	j.spans, j.due = nil, [urgencies][]*span{}
	j.open, j.closes, j.gaps = map[string]*span{}, map[string]int{}, map[[2]string]bool{}
	j.room = checkpoint.Allowance{Unlimited: j.Objects.Shared}
	j.Rules.Forget()
}

// bounds says which paths are the workspace's.
type bounds struct {
	gitReal, gitWay string // of the repository's folder, if that is outside
	own, keys       []string
}

func (j *Journal) findBounds() (b bounds) {
	if b.gitWay = checkpoint.OutsideGitFolder(j.disk.Dir); b.gitWay != "" {
		b.gitReal = filepath.Join(j.disk.Dir, b.gitWay)
	}
	elsewhere := func(path string) bool { return !sandbox.Holds(j.disk.Dir, path) }
	b.own, b.keys = slices.DeleteFunc(j.Own(), elsewhere), slices.DeleteFunc(j.Keys(), elsewhere)
	return b
}

func within(dirs []string, real string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return sandbox.Holds(dir, real) })
}

// relative gives "" for a real path that is not recorded.
func (j *Journal) relative(real string) string {
	b := j.bounds()
	if rel, inside := sandbox.Below(j.disk.Dir, real); inside && !within(b.own, real) {
		return rel
	}
	if rel, inside := sandbox.Below(b.gitReal, real); inside && b.gitReal != "" {
		return filepath.Join(b.gitWay, rel)
	}
	return ""
}

// Covers reports whether a write to a real path can be undone.
func (j *Journal) Covers(real string) bool {
	return j.relative(real) != "" && !within(j.bounds().keys, real)
}

// Before implements [sandbox.Watcher].
func (j *Journal) Before(w sandbox.Write) error {
	path, to := j.relative(w.Path), j.relative(w.To)
	if path == "" && to == "" && w.Op != sandbox.Unseen {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.admit(write{Write: w, path: path, to: to})
}

// write is a [sandbox.Write] with the paths that are the workspace's.
type write struct {
	sandbox.Write
	path, to string
}

// admit returns nil once a write can be undone, or may go ahead without that.
func (j *Journal) admit(w write) error {
	w.Call = cmp.Or(w.Call, j.call)
	j.last, j.writer = time.Now(), writer{thread: w.Thread, returned: w.Returned}
	j.confirmMoves(func(m *span) bool { return m.writer.thread == w.Thread })
	err := j.note(w)
	if err == nil {
		err = j.commit()
	}
	if j.timer == nil && len(j.open)+len(j.moves) > 0 {
		j.timer = time.AfterFunc(tick, j.tick)
	}
	if errors.Is(err, sandbox.ErrFutile) {
		return err
	} else if err == nil || j.permits > 0 {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err // its path may be one in belay's home
	}
	if name := cmp.Or(w.to, w.path); len(j.refused) < maxRefused {
		j.refused = append(j.refused, fmt.Sprintf("%s (%v)", checkpoint.Show(name), err))
	}
	return err
}

const maxRefused = 10

// Refused names the writes that have failed since it was last asked, because their old bytes could not be saved.
func (j *Journal) Refused() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	refused := slices.Compact(j.refused)
	j.refused = nil
	return refused
}

// Permit lets writes go ahead even if their old bytes cannot be saved, until end is called.
func (j *Journal) Permit() (end func()) {
	add := func(n int) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.permits += n
	}
	add(1)
	return func() { add(-1) }
}

// Expect says which call makes the writes that name none.
func (j *Journal) Expect(call string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.call = call
}

// Beyond records that a call did something to a path which cannot be undone.
func (j *Journal) Beyond(call, path, why string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.gap(call, path, why)
}

// Pushed records that a call pushed, unless the journal has seen where to.
func (j *Journal) Pushed(call string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.ContainsFunc(j.spans, func(s *span) bool { return s.Gap == pushed }) {
		j.gap(call, "git push", pushed)
	}
}

// Write records one that belay makes itself, to a file by its real path and to the folders that it needs.
func (j *Journal) Write(real string, do func() error) error {
	spans, err := j.announce(real)
	if err == nil {
		err = do()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range spans {
		if s.pinned = false; s.state == opened {
			_ = j.close(s) // it is then left for the cut
		}
	}
	_ = j.commit() // likewise
	return err
}

func (j *Journal) announce(real string) (spans []*span, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	path := j.relative(real)
	var paths []string
	for dir := path; dir != "" && dir != ".."; dir = checkpoint.Parent(dir) {
		if s, err := j.disk.Stat(dir); dir != path && (err != nil || s.Kind != checkpoint.Absent) {
			break
		}
		paths = append(paths, dir)
	}
	for _, next := range slices.Backward(paths) {
		w := write{Write: sandbox.Write{Op: sandbox.ModifyOrCreate, Path: filepath.Join(j.disk.Dir, next)}, path: next}
		if err := j.admit(w); err != nil {
			return spans, fmt.Errorf("its old bytes cannot be saved for an undo: %w", err)
		}
		if s := j.open[next]; s != nil {
			s.pinned, s.Doubtful = true, false // belay's own write is certain, whoever else has the file open
			spans = append(spans, s)
		}
	}
	return spans, nil
}

// Disown counts what a file holds now as the person's work, in the middle of a [Journal.Write] of it.
func (j *Journal) Disown(path string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.open[path]
	if s == nil {
		return nil
	}
	now, err := j.disk.Stat(path)
	if err != nil {
		return err
	}
	j.discard(s.Before)
	s.Before, s.first, s.seen = now.Version, now, now
	if err := j.save(s, byCopy); err != nil {
		return err
	}
	j.notes.add(s)
	return j.commit()
}
