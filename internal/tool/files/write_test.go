package files_test

import (
	"os"
	"strings"
	"testing"
)

func TestWriteKeepsWhatReadHides(t *testing.T) {
	for _, tt := range []struct{ name, file, content, want string }{
		{"plain", "a\n", "b", "b"},
		{"emptied", "a\r\n", "", ""},
		{"CRLF and BOM", "\uFEFFa\r\n", "b\nc\n", "\uFEFFb\r\nc\r\n"},
		{"one BOM", "\uFEFFa", "\uFEFFb", "\uFEFFb"},
		{"mixed endings", "a\r\nb\nc\r\n", "new\na\nb\nc\n", "new\r\na\r\nb\nc\r\n"},
		{"endings spelt out", "a\r\n", "b\r\nc\n", "b\r\nc\n"},
		{"UTF-16", utf16LE("a\r\n"), "é\n", utf16LE("é\r\n")},
		{"invalid bytes", "caf\xe9\nb\n", "caf\uFFFD\nc\n", "caf\xe9\nc\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tree{"f": tt.file})
			w.ok("write", args{"path": "f", "content": tt.content})
			equal(t, w.get("f"), tt.want)
		})
	}
}

func TestWriteCreates(t *testing.T) {
	w := newWorkspace(t, nil)
	equal(t, w.ok("write", args{"path": "a/b/f", "content": "x\ny"}), "Created a/b/f with 2 lines.")
	equal(t, w.get("a/b/f"), "x\ny")
	w.ok("write", args{"path": "empty", "content": ""})
	equal(t, w.get("empty"), "")
}

func TestWriteRefuses(t *testing.T) {
	huge := strings.Repeat("x", 8<<20+1)
	w := newWorkspace(t, tree{"d/f": "", "bin": "\x00", "huge": huge})
	for path, want := range map[string]string{"d": "is a folder", "new/": "names a folder", "bin": "binary", "huge": "is over 8 MB", "": "path is empty"} {
		w.fails("write", args{"path": path, "content": "x"}, want)
	}
	w.fails("write", args{"path": "f", "content": huge}, "would be over 8 MB")
}

func TestAPersonsWorkIsNotOverwritten(t *testing.T) {
	for steps, allowed := range map[string]bool{
		"":                             true,
		"person":                       true,
		"read":                         true,
		"peek":                         false,
		"read edit":                    true,
		"write edit":                   true,
		"read touch":                   true,
		"read remove":                  true,
		"read person read":             true,
		"grow read person read":        false,
		"read person":                  false,
		"peek person":                  false,
		"write person":                 false,
		"edit person":                  false,
		"read person edit":             false,
		"read person peek":             false,
		"remove read person":           false,
		"grow read person":             false,
		"read person read person edit": false,
	} {
		t.Run(steps, func(t *testing.T) {
			w := newWorkspace(t, tree{"f": "one\ntwo\n0"})
			for step := range strings.FieldsSeq(steps) {
				data, _ := os.ReadFile(w.path("f"))
				switch step {
				case "read":
					_, _ = w.run(t.Context(), "read", args{"path": "f"})
				case "peek":
					w.ok("read", args{"path": "f", "limit": 1})
				case "edit":
					w.ok("edit", args{"path": "f", "old_text": "one", "new_text": "1"})
				case "write":
					w.ok("write", args{"path": "f", "content": "one\n0"})
				case "person": // the size stays the same
					if len(data) > 0 {
						data[len(data)-1]++
					}
					w.put("f", string(data))
				case "touch":
					w.put("f", string(data))
				case "grow":
					w.put("f", strings.Repeat("line\n", 30000))
				case "remove":
					must(t, os.Remove(w.path("f")))
				}
			}
			in, want := args{"path": "f", "content": "mine"}, "mine"
			if allowed {
				w.ok("write", in)
			} else {
				want = w.get("f")
				w.fails("write", in, "read it again")
			}
			equal(t, w.get("f"), want)
		})
	}
}
