package turn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/session"
)

const noCheckpoints = "checkpoints are off"

// changes records what a turn does to files. A turn shares it with its subagents, whose changes count as the turn's own.
type changes struct {
	recorder *workspace.Recorder // The recorder is nil if checkpoints are off.
	log      recording

	editing      sync.Mutex // A call holds this lock while belay reads and replaces a file for it.
	toldOfNoUndo atomic.Bool
}

// Recording gives the log in the form that a [workspace.Recorder] writes to.
func (l *Log) Recording(ctx context.Context) workspace.Log { return recording{l, ctx} }

type recording struct {
	*Log
	ctx context.Context
}

func (r recording) Record(cmd state.Command) error { return r.Do(r.ctx, cmd) }

// begin comes before some work that may change files. If it succeeds, end must follow the work.
func (c *changes) begin(ctx context.Context, w workspace.Work) (end func() error, err error) {
	if c.recorder == nil {
		if !c.toldOfNoUndo.Swap(true) {
			err = c.log.Record(session.CheckpointSkipped{Reason: noCheckpoints})
		}
		return func() error { return nil }, err
	}
	return func() error { return c.recorder.After(c.log.ctx, c.log, w) }, c.recorder.Before(ctx, c.log, w)
}

// Hosting implements [engine.Gate].
func (t *turn) Hosting() (done func() error, _ error) {
	return t.changes.begin(t.writing, workspace.Work{Commands: true})
}

// work says how a call, and the hooks that follow it, may change files.
func (c *checker) work(j job) workspace.Work {
	return c.ownWork(j, c.Hooks.work(j.Tool, session.AfterCall))
}

// ownWork adds to some work what a call itself does.
func (c *checker) ownWork(j job, w workspace.Work) workspace.Work {
	w.Call = j.ID
	switch a := j.action; {
	case j.parts != nil: // Each part is recorded by itself.
	case a.Foreign || a.Command != "" || a.Contained:
		w.Commands = true
	case a.Change != nil && c.Policy.Scratch(j.path): // A scratch file is none of the person's.
	case a.Change != nil:
		w.File = j.path
	default:
		w.Outside, w.Beside = true, true
	}
	return w
}

// whyNoUndo says why a call could not be undone, or gives "" if it could.
func (c *checker) whyNoUndo(j job) string {
	switch {
	case j.action.Change != nil && len(j.others) == 0 && c.Policy.Scratch(j.path):
		return ""
	case c.changes.recorder == nil:
		return noCheckpoints
	}
	return c.changes.recorder.Uncovered(c.writing, c.work(j))
}

// actWithClearance runs a call that writes. While it runs, the call may write what it was approved for:
// the paths that an ask rule covers and, if it was allowed to go without undo, what cannot be saved.
func (t *turn) actWithClearance(ctx context.Context, j job) (session.CallFinished, error) {
	defer t.Policy.Enforcer.Clear(j.ID, j.verdict.Cleared, j.request.Grants)()
	if t.changes.recorder == nil {
		return t.act(ctx, j)
	}
	journal := t.changes.recorder.Journal
	if j.action.Access.NoUndo {
		defer journal.Permit()()
	}
	f, err := t.act(ctx, j)
	t.changes.notePush(j, f.Output) // A call that was cut short may have pushed too.
	if err != nil {
		return f, err
	}
	if refused := journal.Refused(); len(refused) > 0 {
		f.Output = joinLines(f.Output, t.log.maskText(fmt.Sprintf(refusedNote, strings.Join(refused, ", "))))
	}
	return f, nil
}

const refusedNote = "[These writes failed, because the old bytes could not be saved for an undo: %s. " +
	"If they must be made, use bash in a new call with no_undo: true, which the user is asked about.]"

// notePush tells the journal of a call that may have pushed. By itself the journal sees only a push that moves a remote-tracking branch.
func (c *changes) notePush(j job, output string) {
	var commands []string
	for _, finding := range j.verdict.Findings {
		commands = append(commands, finding.Subject)
	}
	sent, deleted := git.Pushed(j.action.Command, commands, output, len(output) < tool.MaxText/2)
	for _, ref := range deleted {
		c.recorder.Journal.Beyond(j.ID, ref, checkpoint.DeletedByPush)
	}
	if sent {
		c.recorder.Journal.Pushed(j.ID)
	}
}

// editPatience bounds the wait for another belay, which may have been stopped in the middle of an edit.
const editPatience = 10 * time.Second

// lockEdit keeps other edits of some files, from this session or any other, from coming between an edit's
// reading and its writing. The locks are on the nearest folders, since the files themselves are replaced.
func (c *changes) lockEdit(ctx context.Context, paths []string) (unlock func(), _ error) {
	c.editing.Lock()
	var held []*os.File
	unlock = func() {
		for _, dir := range held {
			_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) // Closing is not enough, since a child between fork and exec shares the descriptor.
			_ = dir.Close()
		}
		c.editing.Unlock()
	}
	for _, folder := range nearestFolders(paths) {
		dir, err := os.Open(folder)
		if err != nil {
			continue // The edit reports what is wrong with its path.
		}
		held = append(held, dir)
		isTaken := func() bool { return errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) }
		for began := time.Now(); isTaken(); time.Sleep(time.Millisecond) {
			if ctx.Err() != nil || time.Since(began) > editPatience {
				unlock()
				return nil, errors.New("nothing was written, because another session is editing a file in that folder; try again")
			}
		}
	}
	return unlock, nil
}

// nearestFolders gives the nearest folder that exists above each path. The folders are sorted, so that all sessions lock them in one order.
func nearestFolders(paths []string) (folders []string) {
	for _, path := range paths {
		folder := filepath.Dir(path)
		for _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist); _, err = os.Stat(folder) {
			folder = filepath.Dir(folder)
		}
		folders = append(folders, folder)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
