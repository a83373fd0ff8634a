package turn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/tool/screen"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// abandonAfter is how long an interrupted turn waits for a tool to return.
const abandonAfter = 5 * time.Second

// execute runs a call whose start is in the log, and records its result. A call
// that ctx cuts short gets none here: whoever cut the step settles it.
func (t *turn) execute(ctx context.Context, j job) (session.CallFinished, error) {
	endPermit := t.permit(j)
	f, err := t.act(ctx, j)
	endPermit()
	if !errors.Is(err, errWaiting) { // a call that was cut short may have pushed too
		t.notePush(j, f)
	}
	if err == nil {
		f, err = t.vet(ctx, j, t.account(j, f))
	}
	if j.done != nil {
		err = cmp.Or(j.done(), err)
	}
	if errors.Is(err, errWaiting) {
		t.waiting.Store(j.ID, true)
		return f, nil
	} else if err != nil {
		return f, err
	}
	return f, t.Record(f)
}

// vet lets the hooks see a result. If they withhold or replace it, the file that has the whole of it goes too.
func (t *turn) vet(ctx context.Context, j job, f session.CallFinished) (session.CallFinished, error) {
	vetted, err := t.afterCall(ctx, j, f)
	if j.followed && !strings.HasPrefix(vetted.Output, strings.TrimSpace(f.Output)) {
		t.Outputs.RemoveNamedIn(f.Output)
	}
	return vetted, err
}

// act gives a call's result, or an error if it is to have none.
func (t *turn) act(ctx context.Context, j job) (session.CallFinished, error) {
	out := t.drafts.open(j.Call, j.followed, t.Outputs)
	call := tool.Call{ID: j.ID, Sandbox: t.Sandbox, Path: j.path, Access: t.Policy.Access(j.request), Seen: t.log.seen(j.path), Output: out}
	call.Collect = func() tool.Collector { return output.NewCollector(t.Outputs, t.log.masks) }
	call.Progress = func(p model.Progress) {
		t.Delta(session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Call: j.ID, Tool: j.Tool, Text: p.Stage, Done: p.Done, Total: p.Total})
	}
	if j.path != "" && j.tool.ReadOnly {
		call.Guarded = t.Policy.Guard(j.request)
	}
	var result tool.Result
	var err error
	switch {
	case j.action.Ask != nil:
		result.Text = j.Answer.Reason
	case j.action.Task != nil:
		result, err = t.runTask(ctx, j)
	default:
		result, err = guarded(ctx, abandonAfter, func() (tool.Result, error) {
			if paths := j.edited(); len(paths) > 0 {
				unlock, err := t.lockEdit(ctx, paths)
				if err != nil {
					return tool.Result{}, err
				}
				defer unlock()
			}
			// The start took a sync, which is time enough for an editor to save.
			if j.Request != nil && !t.preview(j, nil).matches(*j.Request) {
				return tool.Result{}, errors.New("this call did not run: " + reasonStale)
			}
			if j.parts != nil {
				return t.runParts(ctx, j, call)
			}
			result, err := j.action.Run(ctx, call)
			if strings.HasPrefix(j.tool.Name, "mcp__") {
				result.Text = rendered(ctx, result.Text, call.Collect)
			}
			return result, err
		})
	}
	if _, stops := errors.AsType[fatal](err); stops || errors.Is(err, errWaiting) {
		return session.CallFinished{}, err
	} else if err != nil && ctx.Err() != nil {
		return session.CallFinished{}, context.Cause(ctx)
	}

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
	finished.Diff = cmp.Or(result.Diff, t.hunks(j.path, result.Before, result.After))
	text := result.Text
	if err != nil {
		finished.Status, text = session.Error, joinLines(text, err.Error())
	}
	text = t.log.redactor.Load().Text(text)
	if !j.tool.Builtin { // The file tools have their own ways to show such bytes, which an edit can match.
		text = screen.Escape(text)
	}
	finished.Output = joinLines(out.finish(), t.Outputs.Cut(text, tool.MaxText))
	return finished, nil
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
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() { done <- o }()
		defer catch(&o.err)
		o.value, o.err = run()
	}()
	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		select {
		case o = <-done:
		case <-time.After(grace):
			o.err = context.Cause(ctx)
		}
	}
	return o.value, o.err
}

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
