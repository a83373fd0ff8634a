package files_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFileWithACutLineIsNotWrittenBack(t *testing.T) {
	long := strings.Repeat("0123456789", 600)
	file := "a\n" + long + "\nb\n"
	w := newWorkspace(t, tree{"f": file, "unread": "x " + long + " needle " + long})
	text := w.asRead("f")
	w.fails("write", args{"path": "f", "content": text}, "not seen whole")
	w.fails("write", args{"path": "copy", "content": text}, "not seen whole")
	w.fails("write", args{"path": "f", "content": strings.Replace(text, "[...]", "", 1)}, "offset=2 and limit=1")
	w.fails("edit", change("f", "b\n", strings.Split(text, "\n")[1]+"\n"), "not seen whole")
	equal(t, w.get("f"), file)

	excerpt := strings.TrimPrefix(w.ok("grep", args{"pattern": "needle"}), "unread:1:")
	w.fails("write", args{"path": "unread", "content": excerpt}, "not seen whole")

	contains(t, w.ok("read", args{"path": "f", "offset": 2, "limit": 1}), long)
	w.ok("write", args{"path": "f", "content": long})
	w.ok("write", args{"path": "quote", "content": strings.Repeat("An author's words. ", 30) + "[...]\n"})
}

func TestAFileIsReplacedOnlyOnceEveryPageIsRead(t *testing.T) {
	var file strings.Builder
	for i := range 4500 {
		fmt.Fprintf(&file, "line %d.\n", i+1)
	}
	w := newWorkspace(t, tree{"f": file.String()})
	replace := args{"path": "f", "content": "new"}
	w.ok("edit", change("f", "line 1.", "first"))
	page := w.ok("read", args{"path": "f"})
	w.fails("write", replace, "lines 2001-4500")
	w.fails("write", args{"path": "copy", "content": lineNumber.ReplaceAllString(page, "")}, "a note that read adds")
	w.ok("read", args{"path": "f", "offset": 4001})
	w.ok("edit", change("f", "line 2.\n", ""))
	w.fails("write", replace, "lines 2000-3999")
	w.ok("read", args{"path": "f", "offset": 2000})
	w.ok("read", args{"path": "f", "limit": 1})
	w.ok("write", replace)
}

func TestLineNumbersDoNotLandInAFile(t *testing.T) {
	w := newWorkspace(t, tree{"a.py": "x = 1\ny = 2\n", "Makefile": "all:\n\ttrue\n"})
	w.fails("write", args{"path": "a.py", "content": w.ok("read", args{"path": "a.py"})}, "line numbers")
	w.fails("write", args{"path": "b.py", "content": "40\tx = 1\n41\ty = 2\n"}, "line numbers")
	w.fails("write", args{"path": "Makefile", "content": w.ok("read", args{"path": "Makefile"})}, "line numbers")
	w.fails("edit", change("a.py", "y = 2", "2\ty = 3"), "line numbers")
	for _, name := range []string{"rows.tsv", "rows.txt"} {
		w.ok("write", args{"path": name, "content": "1\tAnn\n2\tBob\n"})
	}
	w.ok("write", args{"path": "dump.sql", "content": "COPY t FROM stdin;\n1\tAnn\n2\tBob\n"})
}

func TestDocumentsOfOtherFormatsAreNotReplaced(t *testing.T) {
	content := tree{
		"a.docx": "PK\x03\x04\x14\x00\x00\x00", "ascii.pdf": "%PDF-1.4\nx\n%%EOF\n", "a.rtf": `{\rtf1 x}`, "empty.xlsx": "",
		"data": "SQLite format 3\x00\x10\x00\x01\x01\x00", "big.csv": "version https://git-lfs.github.com/spec/v1\noid x\n",
	}
	w := newWorkspace(t, content)
	for name, want := range map[string]string{
		"a.docx": "word processor", "ascii.pdf": "is a PDF", "a.rtf": "RTF", "empty.xlsx": "spreadsheet", "data": "binary", "big.csv": "Git LFS",
		"new.DOCX": "promises", "new.png": "an image", "new.sqlite": "a database", "new.pdf": "a PDF",
	} {
		w.fails("write", args{"path": name, "content": "Some text."}, want)
	}
	w.fails("edit", change("ascii.pdf", "x", "xy"), "is a PDF")
	for name, want := range content {
		equal(t, w.get(name), want)
	}
	w.put("README.doc", "plain")
	w.ok("write", args{"path": "README.doc", "content": "still plain"})
	w.ok("edit", change("a.rtf", "x", "y"))
}

func TestAChangeThatBreaksAStructuredFileSaysSo(t *testing.T) {
	for _, tt := range []struct{ path, file, good, bad, want string }{
		{"a.json", "{\n\"a\": 1}", "1311768467463790321", "1,", "valid JSON: line 2"},
		{"twice.json", `{"a": 1}`, "2", `2, "a": 3`, "duplicate"},
		{"bom.json", "\uFEFF{\r\n\"a\": 1}\r\n", "2", "2}", "after the end"},
		{"commented.json", "// x\n{\"a\": 1}", "2,", "2 3", "JSON with comments"},
		{"tsconfig.json", `{"a": 1}`, "2 /* fine */", `"`, "JSON with comments"},
		{"a.jsonl", "{}\n{\"a\": 1}\n", "2", "\n2", "line 2"},
		{"a.toml", "a = 1\n", "2", "2\na = 3", "TOML"},
		{"a.yaml", "x: !Ref y\n---\na: 1\n", "2", "b: c", "YAML"},
		{"twice.yml", "a: 1\n", "2", "2\na: 3", "twice"},
		{"a.xml", "<!DOCTYPE a SYSTEM 'a.dtd'><a>&own;1</a>", "&other;", "<b>", "XML"},
		{"a.csv", "a;b\nx;1\n", "2,5", "2;5", "CSV"},
		{"a.sh", "echo 1\n", "'2'", "'2", "shell"},
	} {
		t.Run(tt.path, func(t *testing.T) {
			w := newWorkspace(t, tree{tt.path: tt.file})
			if got := w.ok("edit", change(tt.path, "1", tt.good)); strings.Contains(got, "Warning") {
				t.Error(got)
			}
			w.put(tt.path, tt.file)
			got := w.ok("edit", change(tt.path, "1", tt.bad))
			contains(t, got, "this broke the file")
			contains(t, got, tt.want)
		})
	}
	w := newWorkspace(t, tree{"broken.json": "{1"})
	equal(t, w.ok("edit", change("broken.json", "1", "2")), "Edited broken.json at line 1.")
	contains(t, w.ok("write", args{"path": "new.json", "content": "{"}), "not valid JSON")
}

func TestDeepNestingDoesNotStopACheck(t *testing.T) {
	w := newWorkspace(t, nil)
	for name, text := range map[string]string{
		"a.json": strings.Repeat("[", 8<<20), "a.jsonc": strings.Repeat("[", 256<<10), "a.yaml": strings.Repeat("[", 1<<20),
		"a.toml": "a=" + strings.Repeat("[", 255<<10), "a.sh": strings.Repeat("(", 64<<10),
	} {
		contains(t, w.ok("write", args{"path": name, "content": text}), "not valid")
	}
}
