package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/tool/screen"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// abandonAfter is how long an interrupted turn waits for a tool to return.
const abandonAfter = 5 * time.Second

// errFatal marks a failure to write a log during a call. Such a failure stops the turn, where any other becomes the call's result.
var errFatal = errors.New("fatal")

func fatal(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w%.0w", err, errFatal)
}

// execute runs a call whose start is in the log, and settles it.
// A call that ctx cuts short stays open, and is settled by whoever aborts the step.
func (t *turn) execute(ctx context.Context, j *job) (err error) {
	defer t.callEnded()
	defer catch(&err)
	act := t.actWithClearance
	if j.tool.ReadOnly {
		act = t.act
	}
	f, err := act(ctx, *j)
	if err == nil {
		f, err = t.runAfterHooks(ctx, *j, f)
	}
	switch changesErr := j.recordChanges(); {
	case changesErr != nil:
		return changesErr
	case errors.Is(err, errTaskParked):
		t.parkedTasks.Store(j.ID, true)
		return nil
	case err != nil:
		return err
	}
	return t.settle(j, engine.Result{CallFinished: f})
}

// act carries a call out and gives its result. It returns an error only if the call is to stay open.
func (t *turn) act(ctx context.Context, j job) (session.CallFinished, error) {
	out := t.drafts.open(j.Call, t.Hooks.has(j.Tool, session.AfterCall), t.Outputs)
	var result tool.Result
	var err error
	switch {
	case j.action.Ask != nil:
		result.Text = j.Answer.Reason
	case j.action.Task != nil:
		result, err = t.runTask(ctx, j)
	default:
		result, err = guarded(ctx, abandonAfter, func() (tool.Result, error) { return t.runTool(ctx, j, out) })
	}
	switch {
	case errors.Is(err, errFatal) || errors.Is(err, errTaskParked):
		return session.CallFinished{}, err
	case err != nil && ctx.Err() != nil:
		return session.CallFinished{}, context.Cause(ctx)
	}
	finished := t.finished(j, result, err)
	finished.Output = joinLines(out.finish(), finished.Output)
	return finished, nil
}

// runTool runs a call's own code.
func (t *turn) runTool(ctx context.Context, j job, out io.Writer) (tool.Result, error) {
	call := tool.Call{ID: j.ID, Sandbox: t.Sandbox, Path: j.path, Access: t.Policy.Access(j.request), Seen: t.log.seen(j.path), Output: out}
	call.Collect = func() tool.Collector { return output.NewCollector(t.Outputs, t.log.masks) }
	call.Progress = func(p model.Progress) {
		t.Delta(session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Call: j.ID, Tool: j.Tool, Text: p.Stage, Done: p.Done, Total: p.Total})
	}
	if j.path != "" && j.tool.ReadOnly {
		call.Guarded = t.Policy.Guard(j.request)
	}
	if paths := j.edited(); len(paths) > 0 {
		unlock, err := t.changes.lockEdit(ctx, paths)
		if err != nil {
			return tool.Result{}, err
		}
		defer unlock()
	}
	// Recording the start took a sync, which is time enough for an editor to save a file.
	if j.Request != nil && !t.checker.files().preview(j).matches(*j.Request) {
		return tool.Result{}, errors.New("this call did not run: " + reasonStale)
	}
	if j.parts != nil {
		return t.runParts(ctx, j, call)
	}
	result, err := j.action.Run(ctx, call)
	if j.tool.Styled {
		result.Text = rendered(ctx, result.Text, call.Collect)
	}
	return result, err
}

// finished turns what a tool has returned into the event that records it.
func (t *turn) finished(j job, result tool.Result, err error) session.CallFinished {
	finished := session.CallFinished{Call: j.ID, Status: session.OK, Images: slices.Clone(result.Images), Background: result.Background}
	for i, image := range finished.Images {
		finished.Images[i].Hash = store.Hash(image.Data)
	}
	for _, document := range result.Documents {
		document.Hash = store.Hash(document.Data)
		finished.Documents = append(finished.Documents, document)
	}
	if result.Seen != "" {
		finished.Path, finished.Seen = j.path, result.Seen
	}
	t.log.learn(j.action.Command, j.path, result.Text)
	for _, path := range slices.Sorted(maps.Keys(result.SeenFiles)) {
		finished.Files = append(finished.Files, session.SeenFile{Path: path, Seen: result.SeenFiles[path]})
	}
	finished.Diff = cmp.Or(result.Diff, t.checker.files().hunks(j.path, result.Before, result.After))
	text := result.Text
	if err != nil {
		finished.Status, text = session.Error, joinLines(text, err.Error())
	}
	text = t.log.maskText(text)
	if !j.tool.Builtin { // The file tools show unprintable bytes in their own way, which an edit can match.
		text = screen.Escape(text)
	}
	finished.Output = t.Outputs.Cut(text, tool.MaxText)
	return finished
}

// rendered treats a text as a command's output if it was written for a terminal, where a colour could hide a secret from its mask.
// Any other text may be a file's, and stays exact.
func rendered(ctx context.Context, text string, collect func() tool.Collector) string {
	if !strings.Contains(text, "\x1b[") {
		return text
	}
	collector := collect()
	for piece := range slices.Chunk([]byte(text), 64<<10) {
		if ctx.Err() != nil {
			return joinLines(collector.Take(false), "[The call was stopped before the rest of its result was read.]")
		}
		_, _ = collector.Write(piece) // A collector takes every write.
	}
	return collector.Take(true)
}

// guarded runs code that may be a user's. A panic becomes an error, and code
// that has not returned a while after ctx ends is left behind.
func guarded[T any](ctx context.Context, grace time.Duration, run func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer catch(&err)
		value, err = run()
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return value, err
	case <-time.After(grace):
		return zero, context.Cause(ctx)
	}
}

// bounded keeps the start and the end of a text that is longer than size.
func bounded(text string, size int) string {
	if len(text) <= size {
		return text
	}
	b := tool.NewBuffer(size)
	b.Add(text)
	return b.String()
}

func joinLines(a, b string) string {
	if a == "" || b == "" || strings.HasSuffix(a, "\n") {
		return a + b
	}
	return a + "\n" + b
}

// maxLoggedDiff bounds the diff in a result. The call's arguments show a larger change.
const maxLoggedDiff = 32 << 10

// runParts makes no change unless every one can be worked out. Its result says what the model now knows of each file.
func (t *turn) runParts(ctx context.Context, j job, call tool.Call) (result tool.Result, _ error) {
	all := t.checker.files().preview(j)
	if all.err != nil {
		return result, all.err
	}
	result.SeenFiles = map[string]string{}
	seen := func(path string) string { return cmp.Or(result.SeenFiles[path], t.log.seen(path)) }
	for i, part := range j.parts {
		if isFirst := !slices.ContainsFunc(j.parts[:i], part.sharesAFile); isFirst && part.action.Admit != nil {
			old := tool.File{Path: part.path, Data: all.parts[i].old, Exists: all.parts[i].exists, Files: t.Sandbox}
			if err := part.action.Admit(old, seen(part.path)); err != nil {
				return tool.Result{}, fmt.Errorf("no file was changed: %w", err)
			}
		}
	}

	for _, part := range j.parts {
		call.Path, call.From, call.Seen = part.path, part.from, seen(part.path)
		done, err := t.runPart(ctx, part, call)
		if err != nil {
			return result, fmt.Errorf("%w\nOnly the changes above were made, and none after this one", err)
		}
		result.Text = joinLines(result.Text, done.Text)
		if part.from != "" {
			done.Seen = seen(part.from)
		}
		if done.Seen != "" {
			result.SeenFiles[part.path] = done.Seen
		}
	}
	if diff := t.checker.files().describeParts(j, all); len(diff) <= maxLoggedDiff {
		result.Diff = diff
	}
	return result, nil
}

// runPart records a part's change before the next begins. Where commands are not watched, one
// scan could not tell in what order belay wrote a file and a command moved it.
func (t *turn) runPart(ctx context.Context, part job, call tool.Call) (tool.Result, error) {
	done, err := t.changes.begin(ctx, t.checker.ownWork(part, workspace.Work{}))
	if err != nil {
		return tool.Result{}, fatal(err)
	}
	result, runErr := part.action.Run(ctx, call)
	changesErr := done()
	return result, cmp.Or(fatal(changesErr), runErr)
}

func (j job) sharesAFile(other job) bool {
	return j.path == other.path || j.path == other.from || j.from == other.path
}

// edited gives the real paths of the files whose new content belay itself works out for a call.
func (j job) edited() (paths []string) {
	if j.action.Change != nil && !j.action.Foreign {
		paths = append(paths, j.path)
	}
	for _, part := range j.parts {
		paths = append(paths, part.edited()...)
	}
	return paths
}
