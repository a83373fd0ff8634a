// Package journal records the writes that an agent makes in its workspace, and saves the old bytes first. It may not write to a log.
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
	Rules   *checkpoint.Rules // These are the workspace's rules, and only the journal may use this value.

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
	id      string // id names the folder of the journal's kept files.
	kept    int    // kept counts the kept files that have been named.
	notes   notes
	stamped stamped

	spans   []*span            // These have opened since the last cut, and are in that order.
	open    map[string]*span   // The key is the span's path as it is now.
	moves   []*span            // These are the spans of folders that may be about to move.
	due     [urgencies][]*span // The next ticks may close these spans.
	reading []reading
	closes  map[string]int     // By path, it counts how often a tick has closed a span since the last cut.
	gaps    map[[2]string]bool // These paths and reasons have been recorded since the last cut.
	room    checkpoint.Allowance
	timer   *time.Timer // timer is set while a span is open.
	last    time.Time   // This is the time of the latest write.
	writer  writer      // This thread made the latest write.

	call    string // A write that names no call is taken to be this call's.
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
	gitReal, gitWay string // These are the real path of the repository's folder and the way there, if it is outside.
	own, keys       []string
}

func (j *Journal) findBounds() (b bounds) {
	b.gitWay = checkpoint.OutsideGitFolder(j.disk.Dir)
	if b.gitWay != "" {
		b.gitReal = filepath.Join(j.disk.Dir, b.gitWay)
	}
	elsewhere := func(path string) bool { return !sandbox.Holds(j.disk.Dir, path) }
	b.own, b.keys = slices.DeleteFunc(j.Own(), elsewhere), slices.DeleteFunc(j.Keys(), elsewhere)
	return b
}

// relative gives a real path as the journal records it, or "" if the path is not recorded.
func (j *Journal) relative(real string) string {
	b := j.bounds()
	if rel, inside := sandbox.Below(j.disk.Dir, real); inside && !sandbox.Within(real, b.own) {
		return rel
	}
	if rel, inside := sandbox.Below(b.gitReal, real); inside && b.gitReal != "" {
		return filepath.Join(b.gitWay, rel)
	}
	return ""
}

// Covers reports whether a write to a real path can be undone.
func (j *Journal) Covers(real string) bool {
	return j.relative(real) != "" && !sandbox.Within(real, j.bounds().keys)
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
		err = e.Err // The error's path may be in belay's home.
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

// Expect says which call makes the writes that name no call.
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

// Write records a write that belay makes itself, to a file by its real path and to the folders that the file needs.
func (j *Journal) Write(real string, do func() error) error {
	spans, err := j.announce(real)
	if err == nil {
		err = do()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range spans {
		s.pinned = false
		if s.state == opened {
			_ = j.close(s) // After a failure the span is left for the cut.
		}
	}
	_ = j.commit() // After a failure the cut tries again.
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
			s.pinned, s.Doubtful = true, false // A write by belay itself is certain, whoever else has the file open.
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

// Box is a sandbox whose own writes go into a journal, as those of its commands do.
type Box struct {
	sandbox.Sandbox
	Journal *Journal
}

// WriteFile implements [sandbox.Files].
func (b Box) WriteFile(real string, data []byte) error {
	return b.Journal.Write(real, func() error { return b.Sandbox.WriteFile(real, data) })
}
