package turn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/session"
)

const (
	maxPreviewFile = 32 << 20  // No diff is made against a larger file.
	maxPreview     = 256 << 10 // A longer diff is cut. The arguments beside it are always whole.
)

// overlay shows the sandbox's files as a step's earlier calls would leave them, and puts a change to them into words. It writes nothing.
type overlay struct {
	sandbox sandbox.Sandbox
	log     *Log              // The log says what to mask.
	changed map[string][]byte // The keys are real paths. A file that would be removed is nil.
}

// files gives the files as they are now.
func (c *checker) files() overlay { return overlay{c.Sandbox, c.log.Log, map[string][]byte{}} }

func (files overlay) clone() overlay {
	return overlay{files.sandbox, files.log, maps.Clone(files.changed)}
}

// preview is what a call would do.
type preview struct {
	basis    []string // These are fingerprints of all that the preview depends on.
	old, new []byte
	exists   bool
	err      error  // If the change cannot be made, err says why.
	quotes   string // This is the real path of the file that err may quote.

	parts []preview
}

func (files overlay) preview(j job) preview { return files.clone().apply(j) }

// apply previews a call, and has the overlay show the call's change from then on.
func (files overlay) apply(j job) preview {
	if j.parts != nil {
		return files.applyParts(j)
	}
	p := preview{quotes: j.path}
	if j.action.Change != nil {
		p.old, p.exists, p.err = files.read(j.path)
		if p.err == nil {
			p.new, p.err = j.action.Change(tool.File{Path: j.path, Data: p.old, Exists: p.exists, Files: files.sandbox})
		}
	}
	if j.from != "" && p.err == nil {
		p.new, p.err = files.movedContent(j)
	}
	p.basis = files.basis(j, p)
	switch {
	case j.action.Change == nil || p.err != nil:
		return p
	case j.action.Removes:
		files.changed[j.path] = nil
	case p.new == nil:
		files.changed[j.path] = []byte{}
	default:
		files.changed[j.path] = p.new
	}
	if j.from != "" {
		files.changed[j.from] = nil
	}
	return p
}

// basis fingerprints what an approval of a call rests on. Paths count, because a link may come to lead
// elsewhere. They are taken from the workspace's root, because the workspace may move.
func (files overlay) basis(j job, p preview) []string {
	access := j.request.Access
	inside := func(path string) string { return strings.TrimPrefix(path, files.sandbox.Dir()+"/") }
	basis := []string{store.Hash(fmt.Appendf(nil, "%q %q %q %t %s", inside(j.path), access.ReadPaths, access.WritePaths, p.exists, p.old))[:16]}
	for _, path := range j.others {
		old, exists, _ := files.read(path)
		basis = append(basis, store.Hash(fmt.Appendf(nil, "%q %t %s", inside(path), exists, old))[:16])
	}
	return append(basis, askedAbout(j.verdict)...)
}

// askedAbout fingerprints the pieces of a call that need approval.
func askedAbout(v policy.Verdict) (basis []string) {
	for _, f := range v.Findings {
		if f.Effect == policy.Ask {
			basis = append(basis, store.Hash([]byte(f.Subject))[:16])
		}
	}
	return basis
}

func (files overlay) movedContent(j job) ([]byte, error) {
	data, exists, err := files.read(j.from)
	if err == nil && !exists {
		err = fmt.Errorf("%s does not exist, so it cannot be moved", j.action.From)
	}
	return data, err
}

// matches reports whether a request showed all that the preview depends on. The request
// may have shown more, since a later grant leaves fewer pieces that need approval.
func (p preview) matches(request session.ApprovalRequested) bool {
	return !slices.ContainsFunc(p.basis, func(part string) bool { return !strings.Contains(request.Basis, part) })
}

func (files overlay) read(path string) (data []byte, exists bool, err error) {
	if data, ok := files.changed[path]; ok {
		return data, data != nil, nil
	}
	f, err := files.sandbox.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	data, err = io.ReadAll(io.LimitReader(f, maxPreviewFile+1))
	if len(data) > maxPreviewFile {
		return nil, true, fmt.Errorf("%s is over %d MiB, too large to change with this tool", path, maxPreviewFile>>20)
	}
	return data, true, err
}

// describe puts a preview into words for the person who is asked.
func (files overlay) describe(j job, p preview) string {
	name := files.shortName(j.path)
	switch {
	case j.parts != nil:
		return files.describeParts(j, p)
	case j.action.Command != "":
		return describeCommand(j)
	case j.action.Preview != "":
		return bounded(files.log.base.Load().Text(j.action.Preview), maxPreview)
	case j.path == "" || j.action.Foreign && j.action.Change != nil && bytes.Equal(p.old, p.new):
		return j.Tool + " " + string(j.Input)
	case j.action.Change == nil:
		return j.Tool + " " + name
	case p.err != nil:
		return fmt.Sprintf("%s %s, which would fail as things stand: %v", j.Tool, name, p.err)
	}
	from, to := name, name
	switch {
	case j.from != "":
		return fmt.Sprintf("--- %s\n+++ %s\n", files.shortName(j.from), name)
	case j.action.Removes && (len(p.old) == 0 || bytes.IndexByte(p.old, 0) >= 0):
		return fmt.Sprintf("--- %s\n+++ /dev/null\n", name)
	case j.action.Removes:
		to = "/dev/null"
	case !p.exists:
		from = "/dev/null"
	}
	diff := files.maskedDiff(files.log.base.Load(), from, to, j.path, p.old, p.new)
	if diff == "" {
		return fmt.Sprintf("%s %s, with no change to its content", j.Tool, name)
	}
	return bounded(diff, maxPreview)
}

// maskedDiff masks whole files before it compares them, since a hunk alone may not look like part of a key.
func (files overlay) maskedDiff(r *redact.Redactor, from, to, path string, before, after []byte) string {
	return udiff.Unified(from, to, r.Text(files.text(path, before)), r.Text(files.text(path, after)))
}

// shortName makes a real path relative to the workspace, if it lies there.
func (files overlay) shortName(path string) string {
	if rel, err := filepath.Rel(files.sandbox.Dir(), path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// hunks shows how a file was replaced, unless that would be long.
func (files overlay) hunks(path string, before, after []byte) string {
	if size := len(before) + len(after); size == 0 || size > maxPreview {
		return ""
	}
	diff := files.maskedDiff(files.log.redactor.Load(), "", "", path, before, after)
	if i := strings.Index(diff, "@@"); i >= 0 && len(diff) <= output.MaxShown {
		return diff[i:]
	}
	return ""
}

// describeCommand gives a script and, unless it is one plain command, its pieces.
func describeCommand(j job) string {
	script, findings := j.action.Command, j.verdict.Findings
	if len(findings) == 0 || len(findings) == 1 && findings[0].Subject == script {
		return script
	}
	var b strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&b, "\n%-5s  %s", f.Effect, strings.ReplaceAll(f.Subject, "\n", `\n`))
		if f.Reason != "" {
			fmt.Fprintf(&b, "  (%s)", f.Reason)
		}
	}
	return strings.TrimRight(script, "\n") + "\n\nIn pieces:" + bounded(b.String(), maxPreview)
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

func (files overlay) describeParts(j job, all preview) string {
	var text strings.Builder
	for i, part := range j.parts {
		text.WriteString(strings.TrimSuffix(files.describe(part, all.parts[i]), "\n") + "\n")
	}
	return bounded(text.String(), maxPreview)
}
