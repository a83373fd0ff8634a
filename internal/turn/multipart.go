package turn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace"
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

func (j job) sharesAFile(other job) bool {
	return j.path == other.path || j.path == other.from || j.from == other.path
}

// applyParts previews a call's parts in order. It changes the overlay only if every part can be carried out.
func (files overlay) applyParts(j job) (all preview) {
	after := files.clone()
	for _, part := range j.parts {
		p := after.apply(part)
		all.parts = append(all.parts, p)
		all.basis = append(all.basis, p.basis...)
		if all.err == nil && p.err != nil {
			all.err = fmt.Errorf("no file was changed: %w", p.err)
			all.quotes = p.quotes
		}
	}
	all.basis = append(all.basis, askedAbout(j.verdict)...)
	if all.err == nil {
		maps.Copy(files.changed, after.changed)
	}
	return all
}

func (t *turn) describeParts(j job, all preview) string {
	var text strings.Builder
	for i, part := range j.parts {
		text.WriteString(strings.TrimSuffix(t.describe(part, all.parts[i]), "\n") + "\n")
	}
	return bounded(text.String(), maxPreview)
}

// runParts makes no change unless every one can be worked out. Its result says what the model now knows of each file.
func (t *turn) runParts(ctx context.Context, j job, call tool.Call) (result tool.Result, _ error) {
	all := t.files().preview(j)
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
	if diff := t.describeParts(j, all); len(diff) <= maxLoggedDiff {
		result.Diff = diff
	}
	return result, nil
}

// runPart records a part's change before the next begins. Where commands are not watched, one
// scan could not tell in what order belay wrote a file and a command moved it.
func (t *turn) runPart(ctx context.Context, part job, call tool.Call) (tool.Result, error) {
	done, err := t.changes.begin(ctx, t.ownWork(part, workspace.Work{}))
	if err != nil {
		return tool.Result{}, fatal(err)
	}
	result, runErr := part.action.Run(ctx, call)
	changesErr := done()
	return result, cmp.Or(fatal(changesErr), runErr)
}
