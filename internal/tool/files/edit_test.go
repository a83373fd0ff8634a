package files_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/files"
)

func TestEdit(t *testing.T) {
	type edit struct{ name, file, old, new, want string }
	exact := []edit{
		{"part of a line", "a b c\n", "b", "x", "a x c\n"},
		{"delete a line", "a\nb\nc\n", "b\n", "", "a\nc\n"},
		{"CRLF and BOM", "\uFEFFa\r\nb\r\n", "a\nb", "a\nx\nb", "\uFEFFa\r\nx\r\nb\r\n"},
		{"CRLF from the model", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"a stray CRLF", "a\nb\r\nc\nd\n", "a\nb\nc\n", "x\na\nb\nc\n", "x\na\nb\r\nc\nd\n"},
		{"the region's endings", "a\nb\nc\r\nd\n", "c", "c\nx", "a\nb\nc\r\nx\r\nd\n"},
		{"from a line's end", "a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"no final newline", "a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"},
		{"add the final newline", "a", "a", "a\n", "a\n"},
		{"invalid bytes elsewhere", "\xe9\na\n\xff", "a", "b", "\xe9\nb\n\xff"},
		{"UTF-16", utf16LE("a\r\n😀"), "a\n", "é\nb\n", utf16LE("é\r\nb\r\n😀")},
		{"exact before tolerant", "\"a\"\n“a”\n", `"a"`, "b", "b\n“a”\n"},
		{"a change of spacing", "\ta  \n", "\ta  ", "  a", "  a\n"},
	}
	tolerant := []edit{
		{"spaces for tabs", "{\n\tif a {\n\t\tb\n\t}\n}\n", "    if a {\n        b\n    }", "    if a {\n        for {\n            c\n        }\n    }",
			"{\n\tif a {\n\t\tfor {\n\t\t\tc\n\t\t}\n\t}\n}\n"},
		{"tabs for spaces", "a:\n  b:\n    c\n", "\t\tc", "\t\tc:\n\t\t\td\n\te", "a:\n  b:\n    c:\n      d\n  e\n"},
		{"two spaces for a tab", "{\n\t\ta\n}\n", "    a\n", "    a {\n      b\n    }\n", "{\n\t\ta {\n\t\t\tb\n\t\t}\n}\n"},
		{"out several levels", "{\n\t\ta\n}\n", "        a\n", "        a\nb\n", "{\n\t\ta\nb\n}\n"},
		{"dedented", "def f():\n    if a:\n        b\n", "if a:\n    b", "# c\nif a:\n    b\nelse:\n    d", "def f():\n    # c\n    if a:\n        b\n    else:\n        d\n"},
		{"first line unindented", "{\n\tif a {\n\t\tb\n\t}\n}", "if a {\n        b\n    }", "if c {\n        b\n    }\n    d", "{\n\tif c {\n\t\tb\n\t}\n\td\n}"},
		{"alignment", "\ta\n", "    a", "    /*\n     * b\n     */", "\t/*\n\t * b\n\t */\n"},
		{"no style to follow", "all: \n", "all:\n", "all:\n\tcc\n", "all: \n\tcc\n"},
		{"trailing space stays", "a  \n \t\nb = 1 \nc\n", "a\n\nb = 1\n", "a\n\nb = 2\n", "a  \n \t\nb = 2 \nc\n"},
		{"trailing space invented", "a\nb\n", "a \nb", "a \nc", "a\nc\n"},
		{"a blank line's space does not move", "a\n  \nb\nc\n", "a\n\nb\n", "a\n", "a\nc\n"},
		{"quotes in a changed line", "‘x’ one “is” — two\n", `one "is" - two`, `One "is" - too`, "‘x’ One “is” — too\n"},
		{"quotes of a new line", "// it’s “so”\n", `// it's "so"`, `x := "a"`, "x := \"a\"\n"},
		{"invalid bytes in the match", "caf\xe9\xe9 = 1\r\n", "caf\uFFFD\uFFFD = 1", "caf\uFFFD\uFFFD = 2", "caf\xe9\xe9 = 2\r\n"},
	}
	for i, tt := range slices.Concat(exact, tolerant) {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tree{"f": tt.file})
			in := args{"path": "f", "old_text": tt.old, "new_text": tt.new}
			report := w.ok("edit", in)
			equal(t, w.get("f"), tt.want)
			if strings.Contains(report, "ignored") != (i >= len(exact)) {
				t.Errorf("the report is %q", report)
			}
			equal(t, preview(t, tt.file, tt.old, tt.new), tt.want)
		})
	}
}

func preview(t *testing.T, file, before, after string) string {
	t.Helper()
	action, err := prepare("edit", args{"path": "f", "old_text": before, "new_text": after})
	must(t, err)
	data, err := action.Change(tool.File{Path: "/f", Data: []byte(file), Exists: true, Files: files.Nothing{}})
	if err != nil {
		t.Fatalf("%q to %q in %q: %v", before, after, file, err)
	}
	return string(data)
}

func TestEditReplacesAll(t *testing.T) {
	w := newWorkspace(t, tree{"f": "aaa\r\nb\naa aa\n"})
	equal(t, w.ok("edit", args{"path": "f", "old_text": "aa", "new_text": "x\ny", "replace_all": true}), "Edited f in 3 places, at lines 1, 3.")
	equal(t, w.get("f"), "x\r\nya\r\nb\nx\ny x\ny\n")
	w.put("f", "\ta\n\ta\n")
	w.fails("edit", args{"path": "f", "old_text": "  a", "new_text": "b", "replace_all": true}, "lines 1, 2 when spacing")
	w.put("f", strings.Repeat("a", 9000))
	w.fails("edit", args{"path": "f", "old_text": "a", "new_text": strings.Repeat("b", 1000), "replace_all": true}, "over 8 MB")
}

func TestEditRefuses(t *testing.T) {
	for _, tt := range []struct{ name, file, old, new, want string }{
		{"empty old_text", "a", "", "b", "old_text is empty"},
		{"identical", "a", "a", "a", "identical"},
		{"only endings", "a\r\n", "a\r\n", "a\n", "only in line endings"},
		{"no effect", "\ta\n", "    a", "\ta", "leave f as it is"},
		{"several", "a\r\nb\r\na", "a\n", "c\n", "2 times in f, at lines 1, 3"},
		{"overlapping", "aaa", "aa", "b", "2 times"},
		{"nearest", "x\n\tif ready {\n\t\tstart(1)\n", "if ready {\n\tstart(2)", "y", "is a tab:\n2\t→if ready {\n3\t→→start(1)"},
		{"nothing near", "alpha\n", "zzz", "y", "Nothing there is close"},
		{"line numbers", "alpha\nbeta\n", "1\talpha\n2\tbeta", "y", "Leave out the line numbers"},
		{"already made", "count := 1000\n", "count := 10;", "count := 1000", "made already"},
		{"indentation is a line's start", "max = 1\n", "  x = 1", "  y", "not in f"},
		{"other nesting", "if a:\n    b\nc\n", "if a:\n    b\n    c", "d", "not in f"},
		{"only space", "a\n\nb", " \n", "c", "not in f"},
		{"invalid bytes lost", "a\xe9\n", "a\uFFFD", "a\uFFFD\nother \uFFFD", "not UTF-8"},
		{"binary", "a\x00", "a", "b", "binary"},
		{"damaged UTF-16", utf16LE("a") + "\x00\xd8", "a", "b", "UTF-16"},
		{"too large", strings.Repeat("x", 8<<20) + "a", "a", "b", "over 8 MB"},
		{"empty file", "", "a", "b", "is empty"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tree{"f": tt.file})
			w.fails("edit", args{"path": "f", "old_text": tt.old, "new_text": tt.new}, tt.want)
			equal(t, w.get("f"), tt.file)
		})
	}
	newWorkspace(t, nil).fails("edit", args{"path": "f", "old_text": "a", "new_text": "b"}, "f does not exist")
}

// Each seed makes an untidy file and changes one line in the middle of old_text,
// which is typed as a careless model would. All other bytes must survive.
func TestEditChangesNothingElse(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 2))
		pick := func(from ...string) string { return from[r.IntN(len(from))] }
		typing := []string{"\r", "", "\xe9", "\uFFFD"}
		for _, slip := range [][]string{{"\t", pick("  ", "    ")}, {" \r\n", "\n", " \n", "\n"}, {"“", `"`, "”", `"`}} {
			if r.IntN(2) == 0 {
				typing = append(typing, slip...)
			}
		}
		typed := func(lines []string) string { return strings.NewReplacer(typing...).Replace(strings.Join(lines, "")) }

		lines := make([]string, 3+r.IntN(10))
		for i := range lines {
			lines[i] = fmt.Sprintf("%s<%d> %s value%s%s", pick("", "\t", "\t\t"), i, pick("x", "“q”", "\xe9", "😀"), pick("", " "), pick("\n", "\r\n"))
		}
		from := r.IntN(len(lines) - 1)
		to := from + 2 + r.IntN(len(lines)-from-1)
		at := from + r.IntN(to-from)
		changed := slices.Clone(lines)
		changed[at] = pick("", strings.Replace(lines[at], "value", "values", 1))

		bom := pick("", "\uFEFF")
		file, want := bom+strings.Join(lines, ""), bom+strings.Join(changed, "")
		if r.IntN(2) == 0 && changed[len(changed)-1] != "" {
			file, want = strings.TrimRight(file, "\r\n"), strings.TrimRight(want, "\r\n")
		}
		before, after := typed(lines[from:to]), typed(changed[from:to])
		if got := preview(t, file, before, after); got != want {
			t.Fatalf("seed %d: %q to %q\nfile %q\n got %q\nwant %q", seed, before, after, file, got, want)
		}
	}
}

// Whatever the texts, an exact edit is strings.Replace, and one that is not
// either fails or changes no more than spacing beyond what was asked.
func TestEditDoesWhatWasAsked(t *testing.T) {
	squeeze := strings.NewReplacer(" ", "", "\t", "").Replace
	for seed := range uint64(20000) {
		r := rand.New(rand.NewPCG(seed, 3))
		text := func(n int) (s string) {
			for range 1 + r.IntN(n) {
				s += []string{"a", "b", "é", " ", "\t", "\n", "\n"}[r.IntN(7)]
			}
			return s
		}
		file, before, after := text(20)+"\n", text(5), text(8)
		action, err := prepare("edit", args{"path": "f", "old_text": before, "new_text": after})
		if before == after {
			continue
		}
		must(t, err)
		data, err := action.Change(tool.File{Path: "/f", Data: []byte(file), Exists: true, Files: files.Nothing{}})
		got, at := string(data), strings.Index(file, before)
		switch {
		case at >= 0 && at == strings.LastIndex(file, before):
			if got != strings.Replace(file, before, after, 1) {
				t.Fatalf("seed %d: %q to %q in %q gave %q, %v", seed, before, after, file, got, err)
			}
		case err == nil:
			if at >= 0 || len(squeeze(got))-len(squeeze(file)) != len(squeeze(after))-len(squeeze(before)) || !strings.Contains(squeeze(got), squeeze(after)) {
				t.Fatalf("seed %d: %q to %q in %q gave %q", seed, before, after, file, got)
			}
		}
	}
}
