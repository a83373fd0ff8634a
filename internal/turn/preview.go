package turn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/policy"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/textfile"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

const (
	maxPreviewFile = 32 << 20  // of a file that a diff is made against
	maxPreview     = 256 << 10 // of a diff; the arguments beside it are always whole
)

// overlay holds, by real path, files as a step's earlier calls would leave them.
type overlay map[string][]byte

// preview is what a call would do.
type preview struct {
	basis    []string // fingerprints of what it depends on
	old, new []byte
	exists   bool
	err      error // why a change cannot be made
}

func (t *turn) preview(j job, files overlay) preview {
	var p preview
	if j.action.Change != nil {
		if p.old, p.exists, p.err = t.readFile(j.path, files); p.err == nil {
			p.new, p.err = j.action.Change(tool.File{Path: j.path, Data: p.old, Exists: p.exists, Files: t.Sandbox})
		}
	}
	// Paths count because a link may come to lead elsewhere.
	access := j.request.Access
	inside := func(path string) string { return strings.TrimPrefix(path, t.Sandbox.Dir()+"/") } // the workspace may move
	p.basis = []string{store.Hash(fmt.Appendf(nil, "%q %q %q %t %s", inside(j.path), access.ReadPaths, access.WritePaths, p.exists, p.old))[:16]}
	for _, path := range j.others {
		old, exists, _ := t.readFile(path, files)
		p.basis = append(p.basis, store.Hash(fmt.Appendf(nil, "%q %t %s", inside(path), exists, old))[:16])
	}
	for _, f := range j.verdict.Findings {
		if f.Effect == policy.Ask {
			p.basis = append(p.basis, store.Hash([]byte(f.Subject))[:16])
		}
	}
	return p
}

// foresee is preview, and has the calls that follow see the change.
func (t *turn) foresee(j job, files overlay) preview {
	p := t.preview(j, files)
	if j.action.Change != nil && p.err == nil {
		files[j.path] = p.new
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
		return data, true, nil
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
	name := j.path
	if rel, err := filepath.Rel(t.Sandbox.Dir(), j.path); err == nil && filepath.IsLocal(rel) {
		name = rel
	}
	switch {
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
	from := name
	if !p.exists {
		from = "/dev/null"
	}
	// Whole files are masked, since a hunk alone may not look like part of a key.
	r := t.log.base.Load()
	diff := udiff.Unified(from, name, r.Text(textfile.Decode(p.old)), r.Text(textfile.Decode(p.new)))
	if diff == "" {
		return fmt.Sprintf("%s %s, with no change to its content", j.Tool, name)
	}
	return bounded(diff, maxPreview)
}

// hunks shows how a file was replaced, unless that would be long.
func (t *turn) hunks(before, after []byte) string {
	if size := len(before) + len(after); size == 0 || size > maxPreview {
		return ""
	}
	r := t.log.redactor.Load() // on whole files, as in describe
	diff := udiff.Unified("", "", r.Text(textfile.Decode(before)), r.Text(textfile.Decode(after)))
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
