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
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

const (
	maxPreviewFile = 32 << 20  // of a file that a diff is made against
	maxPreview     = 256 << 10 // of a diff; the arguments beside it are always whole
)

// overlay holds, by real path, files as a step's earlier calls would leave them. One that they would remove is nil.
type overlay map[string][]byte

// preview is what a call would do.
type preview struct {
	basis    []string // fingerprints of what it depends on
	old, new []byte
	exists   bool
	err      error  // why a change cannot be made
	quotes   string // the real path of the file that err may quote

	parts []preview
}

func (t *turn) preview(j job, files overlay) preview {
	if j.parts != nil {
		return t.foreseeParts(j, files.clone())
	}
	p := preview{quotes: j.path}
	if j.action.Change != nil {
		if p.old, p.exists, p.err = t.readFile(j.path, files); p.err == nil {
			p.new, p.err = j.action.Change(tool.File{Path: j.path, Data: p.old, Exists: p.exists, Files: t.Sandbox})
		}
	}
	if j.from != "" && p.err == nil {
		p.new, p.err = t.movedContent(j, files)
	}
	// Paths count because a link may come to lead elsewhere.
	access := j.request.Access
	inside := func(path string) string { return strings.TrimPrefix(path, t.Sandbox.Dir()+"/") } // the workspace may move
	p.basis = []string{store.Hash(fmt.Appendf(nil, "%q %q %q %t %s", inside(j.path), access.ReadPaths, access.WritePaths, p.exists, p.old))[:16]}
	for _, path := range j.others {
		old, exists, _ := t.readFile(path, files)
		p.basis = append(p.basis, store.Hash(fmt.Appendf(nil, "%q %t %s", inside(path), exists, old))[:16])
	}
	p.basis = append(p.basis, askedAbout(j.verdict)...)
	return p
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

func (t *turn) movedContent(j job, files overlay) ([]byte, error) {
	data, exists, err := t.readFile(j.from, files)
	if err == nil && !exists {
		err = fmt.Errorf("%s does not exist, so it cannot be moved", j.action.From)
	}
	return data, err
}

// foresee is preview, and has the calls that follow see the change.
func (t *turn) foresee(j job, files overlay) preview {
	if j.parts != nil {
		after := files.clone()
		p := t.foreseeParts(j, after)
		if p.err == nil {
			maps.Copy(files, after)
		}
		return p
	}
	p := t.preview(j, files)
	switch {
	case j.action.Change == nil || p.err != nil:
		return p
	case j.action.Removes:
		files[j.path] = nil
	case p.new == nil:
		files[j.path] = []byte{}
	default:
		files[j.path] = p.new
	}
	if j.from != "" {
		files[j.from] = nil
	}
	return p
}

// matches reports whether a request showed all that the preview depends on. It
// may have shown more: a grant since then leaves fewer things that ask.
func (p preview) matches(request session.ApprovalRequested) bool {
	return !slices.ContainsFunc(p.basis, func(part string) bool { return !strings.Contains(request.Basis, part) })
}

func (t *turn) readFile(path string, files overlay) (data []byte, exists bool, err error) {
	if data, ok := files[path]; ok {
		return data, data != nil, nil
	}
	f, err := t.Sandbox.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer f.Close()
	if data, err = io.ReadAll(io.LimitReader(f, maxPreviewFile+1)); len(data) > maxPreviewFile {
		return nil, true, fmt.Errorf("%s is over %d MiB, too large to change with this tool", path, maxPreviewFile>>20)
	}
	return data, true, err
}

// describe puts a preview into words for the person who is asked.
func (t *turn) describe(j job, p preview) string {
	name := t.shortName(j.path)
	switch {
	case j.parts != nil:
		return t.describeParts(j, p)
	case j.action.Command != "":
		return describeCommand(j)
	case j.action.Preview != "":
		return bounded(t.log.base.Load().Text(j.action.Preview), maxPreview)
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
		return fmt.Sprintf("--- %s\n+++ %s\n", t.shortName(j.from), name)
	case j.action.Removes && (len(p.old) == 0 || bytes.IndexByte(p.old, 0) >= 0):
		return fmt.Sprintf("--- %s\n+++ /dev/null\n", name)
	case j.action.Removes:
		to = "/dev/null"
	case !p.exists:
		from = "/dev/null"
	}
	// Whole files are masked, since a hunk alone may not look like part of a key.
	r := t.log.base.Load()
	diff := udiff.Unified(from, to, r.Text(t.text(j.path, p.old)), r.Text(t.text(j.path, p.new)))
	if diff == "" {
		return fmt.Sprintf("%s %s, with no change to its content", j.Tool, name)
	}
	return bounded(diff, maxPreview)
}

// shortName gives a real path as it is from the workspace, if it lies in that.
func (t *turn) shortName(path string) string {
	if rel, err := filepath.Rel(t.Sandbox.Dir(), path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// hunks shows how a file was replaced, unless that would be long.
func (t *turn) hunks(path string, before, after []byte) string {
	if size := len(before) + len(after); size == 0 || size > maxPreview {
		return ""
	}
	r := t.log.redactor.Load() // on whole files, as in describe
	diff := udiff.Unified("", "", r.Text(t.text(path, before)), r.Text(t.text(path, after)))
	if i := strings.Index(diff, "@@"); i >= 0 && len(diff) <= maxOutput {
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
