package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// A call such as a patch is made of parts, each a change to one file. It has one verdict, approval
// and result, but every part is checked, judged and unmasked as a call of its own would be.

// maxLoggedDiff bounds the diff in a result. The call's arguments show a larger change.
const maxLoggedDiff = 32 << 10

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

// checkParts makes a job of each of a call's parts.
func (t *turn) checkParts(j *job) error {
	for _, p := range j.action.Parts {
		part := job{Call: state.Call{ID: j.ID, Tool: p.Tool.Name, Input: p.Input}, standIn: &p.Tool, via: j.Tool}
		if err := t.check(&part); err != nil {
			return err
		}
		j.parts = append(j.parts, part)
	}
	return nil
}

// verdictOnParts gives the strictest verdict on any part, with the reasons of all that have it.
func (t *turn) verdictOnParts(j job) (all policy.Verdict) {
	var reasons []string
	for _, part := range j.parts {
		part.request.Grants = j.request.Grants
		v := t.verdictOnAll(part)
		if v.Effect > all.Effect {
			all.Effect, reasons = v.Effect, nil
		}
		if v.Effect == all.Effect && !slices.Contains(reasons, v.Reason) {
			reasons = append(reasons, v.Reason)
		}
		all.Findings = append(all.Findings, v.Findings...)
		all.Grants = append(all.Grants, v.Grants...)
		all.Cleared = append(all.Cleared, v.Cleared...)
	}
	all.Reason = strings.Join(reasons, "; ")
	slices.Sort(all.Grants)
	all.Grants = slices.Compact(all.Grants)
	return all
}

// unmaskParts lets each part see the files as the parts before it would leave them.
func (t *turn) unmaskParts(j *job, files overlay) error {
	if j.parts == nil || !redact.HasMask(string(j.request.Input)) {
		return nil
	}
	files = files.clone()
	for i := range j.parts {
		if err := t.unmask(&j.parts[i], files); err != nil {
			return err
		}
		t.foresee(j.parts[i], files)
	}
	return nil
}

func (j job) sharesAFile(other job) bool {
	return j.path == other.path || j.path == other.from || j.from == other.path
}

func (files overlay) clone() overlay {
	clone := overlay{}
	maps.Copy(clone, files)
	return clone
}

// foreseeParts previews the parts in turn, and leaves their changes in files.
func (t *turn) foreseeParts(j job, files overlay) (all preview) {
	for _, part := range j.parts {
		p := t.foresee(part, files)
		all.parts = append(all.parts, p)
		all.basis = append(all.basis, p.basis...)
		if all.err == nil && p.err != nil {
			all.err = fmt.Errorf("no file was changed: %w", p.err)
			all.quotes = p.quotes
		}
	}
	all.basis = append(all.basis, askedAbout(j.verdict)...)
	return all
}

func (t *turn) describeParts(j job, all preview) string {
	var text strings.Builder
	for i, part := range j.parts {
		text.WriteString(strings.TrimSuffix(t.describe(part, all.parts[i]), "\n") + "\n")
	}
	return bounded(text.String(), maxPreview)
}

// runParts makes no change unless every one can be worked out. It gives what the model now knows of each file.
func (t *turn) runParts(ctx context.Context, j job, call tool.Call) (result tool.Result, _ error) {
	all := t.preview(j, nil)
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
		if _, stops := errors.AsType[fatal](err); stops {
			return result, err
		} else if err != nil {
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
	if diff := t.describeParts(j, all); len(diff) <= maxLoggedDiff {
		result.Diff = diff
	}
	return result, nil
}

// runPart records a part's change before the next begins. Where commands are not watched, one
// scan could not tell in what order belay wrote a file and a command moved it.
func (t *turn) runPart(ctx context.Context, part job, call tool.Call) (tool.Result, error) {
	done, err := t.changing(ctx, t.ownWork(part, workspace.Work{}))
	if err != nil {
		return tool.Result{}, fatal{err}
	}
	result, runErr := part.action.Run(ctx, call)
	if err := done(); err != nil {
		return result, fatal{err}
	}
	return result, runErr
}

// evadesHooks reports whether a tool would let calls past a hook that was written for the tools that it stands for.
// Such a hook could not read its arguments, so the tool is withheld until the hook names it.
func (t *turn) evadesHooks(tl tool.Tool) bool {
	return slices.ContainsFunc(t.Hooks, func(h hook.Hook) bool {
		guards := func(name string) bool {
			return h.Matches(session.BeforeCall, name) || h.Matches(session.AfterCall, name)
		}
		return slices.ContainsFunc(tl.StandsFor, guards) && !strings.Contains(h.Tools, tl.Name)
	})
}
