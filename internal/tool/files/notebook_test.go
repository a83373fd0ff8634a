package files_test

import (
	"encoding/base64"
	"image/png"
	"strings"
	"testing"
)

// book is laid out as Jupyter saves one, with numbers and escapes that decoding would alter.
const book = `{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "intro",
   "metadata": {},
   "source": [
    "# Caf\u00e9 <b>é</b>"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 7,
   "id": "sum",
   "metadata": {
    "z": 1.10,
    "a": 1311768467463790321
   },
   "outputs": [
    {
     "name": "stdout",
     "output_type": "stream",
     "text": [
      "10%\r100%\n",
      "\u001b[31mx = 1\u001b[0m\n"
     ]
    }
   ],
   "source": [
    "x = 1\n",
    "print(x)"
   ]
  }
 ],
 "metadata": {
  "kernel": "python3"
 },
 "nbformat": 4,
 "nbformat_minor": 5
}
`

// between gives the part of book from one text up to another.
func between(from, to string) string {
	rest := book[strings.Index(book, from):]
	return rest[:strings.Index(rest, to)]
}

func TestANotebookIsReadByCell(t *testing.T) {
	w := newWorkspace(t, tree{"n.ipynb": book})
	contains(t, w.ok("read", args{"path": "n.ipynb"}), `1	[cell 1: markdown, id intro]
2	# Café <b>é</b>
3	[cell 2: code, id sum]
4	x = 1
5	print(x)
6	[out] 100%
7	[out] x = 1
[A notebook, by cell.`)
	equal(t, w.ok("grep", args{"pattern": "^print"}), "n.ipynb:5:print(x)")
	contains(t, w.ok("grep", args{"pattern": "python3"}), "in metadata or full outputs: n.ipynb]")
}

func TestANotebooksOutputsAreShortenedAndItsImagesShown(t *testing.T) {
	plot := base64.StdEncoding.EncodeToString([]byte(picture(t, 8, 4, png.Encode)))
	outputs := `"outputs": [{"text": "` + strings.Repeat(`row\n`, 500) + `"}, {"data": {"image/png": "` + plot + `\n"}}, {"traceback": ["ValueError: bad"]}],`
	w := newWorkspace(t, tree{"n.ipynb": strings.Replace(book, between(`"outputs"`, `"source"`), outputs, 1)})
	result, err := w.run(t.Context(), "read", args{"path": "n.ipynb"})
	must(t, err)
	contains(t, result.Text, "[out] (480 more lines)")
	contains(t, result.Text, "27\t[out] (an image)\n28\t[out] ValueError: bad")
	if len(result.Images) != 1 {
		t.Errorf("got %d images", len(result.Images))
	}
}

func TestANotebookIsEditedByCellAndNothingElseChanges(t *testing.T) {
	first, outputs := between("  {\n   \"cell_type\": \"markdown\"", "  {\n   \"cell_type\": \"code\""), between(`"outputs"`, `"source"`)
	cleared := []string{outputs, "\"outputs\": [],\n   ", `"execution_count": 7`, `"execution_count": null`}
	for _, tt := range []struct {
		name, from, to, report string
		changes                []string
	}{
		{"quotes", "print(x)", `print("a\n")`, "changed cell 2 and cleared its outputs", append([]string{`"print(x)"`, `"print(\"a\\n\")"`}, cleared...)},
		{"text that an output repeats", "x = 1", "x = 2\ny = 3", "changed cell 2", append([]string{`"x = 1\n"`, "\"x = 2\\n\",\n    \"y = 3\\n\""}, cleared...)},
		{"markdown", "</b>", "</b>\nmore", "changed cell 1.", []string{`"# Caf\u00e9 <b>é</b>"`, "\"# Café <b>é</b>\\n\",\n    \"more\""}},
		{"delete", "[cell 1: markdown, id intro]\n# Café <b>é</b>\n", "", "deleted what was cell 1.", []string{first, ""}},
		{"delete with outputs", "[cell 2: code, id sum]\nx = 1\nprint(x)\n[out] 100%\n[out] x = 1", "", "n.ipynb: deleted what was cell 2.",
			[]string{between(",\n  {\n   \"cell_type\": \"code\"", "\n ],\n \"metadata\""), ""}},
		{"insert", "[cell 2:", "[cell: code]\nimport os\n[cell 3:", "n.ipynb: added cell 2.", []string{first, first + `  {
   "cell_type": "code",
   "execution_count": null,
   "id": "NEW",
   "metadata": {},
   "outputs": [],
   "source": [
    "import os"
   ]
  },
`}},
		{"kind", "2: code", "2: raw", "changed cell 2", []string{outputs, "", "\"code\",\n   \"execution_count\": 7", `"raw"`}},
		{"metadata", `"kernel": "python3"`, `"kernel": "ir"`, "only in the notebook's JSON", []string{"python3", "ir"}},
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			t.Run(tt.name, func(t *testing.T) {
				w := newWorkspace(t, tree{"n.ipynb": strings.ReplaceAll(book, "\n", ending)})
				contains(t, w.ok("edit", change("n.ipynb", tt.from, tt.to)), tt.report)
				want := strings.ReplaceAll(strings.NewReplacer(tt.changes...).Replace(book), "\n", ending)
				got := w.get("n.ipynb")
				if at := strings.Index(want, "NEW"); at >= 0 {
					got = got[:at] + "NEW" + got[at+8:]
				}
				equal(t, got, want)
			})
		}
	}
}

func TestReplacingAWordLeavesANotebooksHeadersAlone(t *testing.T) {
	w := newWorkspace(t, tree{"n.ipynb": strings.Replace(book, "print(x)", "id(code)", 1)})
	w.ok("edit", args{"path": "n.ipynb", "old_text": "code", "new_text": "text", "replace_all": true})
	w.ok("edit", change("n.ipynb", "id", "key"))
	contains(t, w.ok("read", args{"path": "n.ipynb"}), "[cell 2: code, id sum]\n4\tx = 1\n5\tkey(text)\n")
	w.fails("edit", args{"path": "n.ipynb", "old_text": "code", "new_text": "text", "replace_all": true}, "no cell's header")
}

func TestAnEmptyNotebookTakesItsFirstCell(t *testing.T) {
	w := newWorkspace(t, tree{"n.ipynb": `{"cells":[],"metadata":{},"nbformat":4}`})
	contains(t, w.ok("read", args{"path": "n.ipynb"}), "[no cells]")
	w.ok("edit", change("n.ipynb", "[no cells]", "[cell: markdown]\nHi"))
	equal(t, w.get("n.ipynb"), `{"cells":[{"cell_type":"markdown","metadata":{},"source":["Hi"]}],"metadata":{},"nbformat":4}`)
}

func TestANotebookStaysValid(t *testing.T) {
	w := newWorkspace(t, tree{"n.ipynb": book})
	w.fails("edit", change("n.ipynb", `"print(x)"`, `"print("a")"`), "would not be a valid notebook")
	w.fails("edit", change("n.ipynb", `"cell_type": "code",`, ""), "cell_type")
	w.fails("edit", change("n.ipynb", "[cell 1: markdown, id intro]\n", ""), "before the first cell")
	w.fails("edit", change("n.ipynb", "print(x)", "print(x)\n[cell: python]\ny"), "no cell's header")
	w.fails("edit", change("n.ipynb", "100%", "99%"), "outputs, numbers and ids cannot be edited")
	w.fails("write", args{"path": "n.ipynb", "content": w.asRead("n.ipynb")}, "valid notebook")
	w.fails("write", args{"path": "n.ipynb", "content": `{"cells":[],"nbformat":4}`}, "not seen whole")
	w.fails("write", args{"path": "new.ipynb", "content": "print(1)"}, "valid notebook")
	equal(t, w.get("n.ipynb"), book)

	w.put("conflict.ipynb", "<<<<<<< HEAD\n"+book)
	contains(t, w.ok("read", args{"path": "conflict.ipynb"}), "1\t<<<<<<< HEAD\n2\t{")
	w.ok("edit", change("conflict.ipynb", "<<<<<<< HEAD\n", ""))
	equal(t, w.get("conflict.ipynb"), book)
}
