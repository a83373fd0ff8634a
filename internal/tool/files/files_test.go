package files_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/files"
)

type (
	args map[string]any
	tree map[string]string
)

// workspace runs calls as the gate does, remembering what has been seen.
type workspace struct {
	t    testing.TB
	box  sandbox.Sandbox
	seen map[string]string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorkspace(t testing.TB, content tree) *workspace {
	t.Helper()
	box, err := local.New(local.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { _ = box.Close() })
	w := &workspace{t, box, map[string]string{}}
	for name, text := range content {
		w.put(name, text)
	}
	return w
}

func (w *workspace) path(name string) string { return filepath.Join(w.box.Dir(), name) }

func (w *workspace) put(name, text string) {
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(text), 0o644))
}

func (w *workspace) get(name string) string {
	data, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(data)
}

func prepare(name string, in args) (tool.Action, error) {
	input, err := json.Marshal(in)
	if err != nil {
		return tool.Action{}, err
	}
	tools := files.Tools()
	return tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })].Prepare(input)
}

func (w *workspace) run(ctx context.Context, name string, in args) (tool.Result, error) {
	action, err := prepare(name, in)
	if err != nil {
		return tool.Result{}, err
	}
	path, err := w.box.Resolve(action.Path)
	must(w.t, err)
	if action.Locate != nil {
		path = action.Locate(w.box, path)
	}
	result, err := action.Run(ctx, tool.Call{Sandbox: w.box, Path: path, Seen: w.seen[path]})
	if result.Seen != "" {
		w.seen[path] = result.Seen
	}
	if len(result.Text) > tool.MaxText || !utf8.ValidString(result.Text) {
		w.t.Errorf("%s gave %d bytes, too many or not UTF-8", name, len(result.Text))
	}
	return result, err
}

// ok returns the text of a call that must succeed.
func (w *workspace) ok(name string, in args) string {
	w.t.Helper()
	result, err := w.run(w.t.Context(), name, in)
	must(w.t, err)
	return result.Text
}

// fails checks that a call is refused with the given words.
func (w *workspace) fails(name string, in args, want string) {
	w.t.Helper()
	if result, err := w.run(w.t.Context(), name, in); err == nil || !strings.Contains(err.Error(), want) {
		w.t.Errorf("%s gave %q, %v; want an error with %q", name, result.Text, err, want)
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %.2000q\nwant %.2000q", got, want)
	}
}

func contains(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", got[max(0, len(got)-1000):], want)
	}
}

func utf16LE(s string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + s)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestDeclarations(t *testing.T) {
	size := 0
	for _, tl := range files.Tools() {
		var schema jsonschema.Schema
		must(t, json.Unmarshal(tl.Schema, &schema))
		resolved, err := schema.Resolve(nil)
		must(t, err)
		in := map[string]any{}
		for _, field := range schema.Required {
			in[field] = field
		}
		must(t, resolved.Validate(in))
		action, err := prepare(tl.Name, in)
		must(t, err)
		if tl.ReadOnly != (action.Change == nil) || action.Path == "" {
			t.Errorf("%s does not declare what it touches", tl.Name)
		}
		if in["other"] = 1; resolved.Validate(in) == nil {
			t.Errorf("%s takes unknown fields", tl.Name)
		}
		size += len(tl.Description) + len(tl.Schema)
	}
	if size > 2200 {
		t.Errorf("the declarations add %d bytes to every request", size)
	}
}

func TestCancelledCallsStop(t *testing.T) {
	w := newWorkspace(t, tree{"f": "a"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, in := range map[string]args{
		"read": {"path": "f"}, "write": {"path": "f", "content": "b"}, "edit": {"path": "f", "old_text": "a", "new_text": "b"},
		"glob": {"pattern": "*"}, "grep": {"pattern": "a"},
	} {
		if _, err := w.run(ctx, name, in); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	equal(t, w.get("f"), "a")
}

func TestAHugeLineCostsBoundedMemory(t *testing.T) {
	w := newWorkspace(t, tree{"f": strings.Repeat("x", 64<<20) + "\nneedle\nend\n"})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	contains(t, w.ok("read", args{"path": "f", "limit": 2}), "x[...]\n2\tneedle\n")
	contains(t, w.ok("read", args{"path": "f", "offset": 2, "limit": 1}), "[Lines 2-2 of a large file. Continue with offset=3.]")
	equal(t, w.ok("grep", args{"pattern": "needle"}), "f:2:needle")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}
