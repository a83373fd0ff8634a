package test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/jpeg"
	"regexp"
	"strings"
	"testing"
)

func replacing(path, old, with string) call {
	return use("edit", args{"path": path, "old_text": old, "new_text": with})
}

func TestAChangeLeavesExactlyWhatWasMeant(t *testing.T) {
	const twins = "PRIMARY = {\n    \"a\": 1,\n\n    \"b\": 2,\n}\nBACKUP = {\n    \"a\": 1,\n    \"b\": 2,\n}\n"
	for _, c := range []struct {
		name, before string
		call         call
		after        string
	}{
		// openai/codex#34210
		{"a move onto itself", "before\n", patch("*** Update File: a.py\n*** Move to: a.py\n@@\n-before\n+after"), "after\n"},
		{"a move onto itself, spelt otherwise", "before\n", patch("*** Update File: a.py\n*** Move to: ./a.py\n@@\n-before\n+after"), "after\n"},
		// openai/codex#30946
		{"lines added after an anchor", "def a():\n    pass\ndef b():\n    pass\n", patch("*** Update File: a.py\n@@ def a():\n+    x = 1"), "def a():\n    x = 1\n    pass\ndef b():\n    pass\n"},
		// NousResearch/hermes-agent#89664
		{"context with a bare blank line", twins, patch("*** Update File: a.py\n@@ PRIMARY = { @@\n     \"a\": 1,\n\n-    \"b\": 2,\n+    \"b\": 99,"), strings.Replace(twins, "2", "99", 1)},
		// Gitlawb/openclaude#1561
		{"a loose match before an indented line", "if ok:\n  foo()\n  bar()\n", replacing("a.py", "    foo()\n", "    baz()\n"), "if ok:\n  baz()\n  bar()\n"},
		// NousResearch/hermes-agent#88283
		{"a first line with no indentation, in CRLF", "class A:\r\n    def f():\r\n        x = 1\r\n", replacing("a.py", "def f():\n        x = 1", "def f():\n        x = 2"), "class A:\r\n    def f():\r\n        x = 2\r\n"},
		// google-gemini/gemini-cli#5507
		{"an escape in a string", "", write("a.py", `print('hello\nworld')`), `print('hello\nworld')`},
		// anomalyco/opencode#45892
		{"dollar signs", `log("done");`, replacing("a.py", `log("done");`, `log("$& $$ $1 ok");`), `log("$& $$ $1 ok");`},
		// openclaw/openclaw#35173
		{"a command in HTML's entities", "", bash("true &amp;&amp; echo &quot;a &lt; b&quot; &gt; a.py"), "a < b\n"},
		{"entities that are meant", "", bash("echo 'a &amp;&amp; b' | tee a.py # &lt;"), "a &amp;&amp; b\n"},
		// NousResearch/hermes-agent#91766
		{"numbered rows", "", write("a.py", "1|row_id_1\n2|row_id_2\n3|row_id_3\n"), "1|row_id_1\n2|row_id_2\n3|row_id_3\n"},
		// anthropics/claude-code#93915
		{"a long here-document with backslashes", "", bash("cat > a.py <<'END'\n" + strings.Repeat(`'a\\b'`+"\n", 3000) + "END"), strings.Repeat(`'a\\b'`+"\n", 3000)},
		// anthropics/claude-code#62813
		{"a here-document in a substitution", "", bash("echo \"$(cat <<'END'\n" + strings.Repeat("A", 600) + "\nEND\n)\" > a.py"), strings.Repeat("A", 600) + "\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, calls(c.call), say("done"))
			w.write("a.py", c.before)
			w.belay(0, run("auto", "go")...)
			w.equal("the file", w.read("a.py"), c.after)
			w.lacks(w.log("s").statuses(), "error")
		})
	}
}

func TestATextThatCannotBeMeantIsNotWritten(t *testing.T) {
	const code = "function a() {\n  one();\n  two();\n  three();\n  four();\n}\n"
	for _, c := range []struct {
		name string
		call call
		want string
	}{
		// google-gemini/gemini-cli#4836
		{"a remark in place of code", write("a.js", "function a() {\n  zero();\n  // ... (rest of the transcription logic is the same)\n}\n"), "in place of"},
		// google-gemini/gemini-cli#4037
		{"a remark in place of code, in an edit", replacing("a.js", code, "function b() {\n  // (...no changes around here)\n}\n"), "in place of"},
		// anomalyco/opencode#5362
		{"the call's own markup", write("b.yaml", "- Go `%q` verb: Adds Go-style quoting</content>\n<parameter name=\"filePath\">b.yaml"), "markup"},
		// buildomator/buildomator#29
		{"the call's closing tags", write("PLAN.md", "# Plan\n\nDone.\n</content>\n</invoke>\n"), "markup"},
		// openclaw/openclaw#14452
		{"line ends escaped twice", write("test.txt", `Line1\nLine2\nLine3`), "backslash"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, calls(read("a.js")), calls(c.call), say("done"))
			w.write("a.js", code)
			w.belay(0, run("auto", "go")...)
			w.equal("the files", w.sh("ls; cat *"), "a.js\n"+code)
			w.has(w.seen(), c.want, "nothing was written")
		})
	}
}

// google-gemini/gemini-cli#6398
func TestAWriteOverAFileThatWasNeverReadSaysWhatWasLost(t *testing.T) {
	w := newWorld(t, calls(write("Animations.xaml", "<Storyboard/>\n")), say("done"))
	w.write("Animations.xaml", "<All>\n<Fade/>\n<Slide/>\n</All>\n")
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "replaced 4 lines that you had not read")
}

// anomalyco/opencode#14832
func TestAJSONFileMayBeSentAsItsValue(t *testing.T) {
	const value = `{"z":1311768467463790321,"a":["<é>"]}`
	w := newWorld(t, calls(
		call{Tool: "write", Input: `{"path":"a.excalidraw","content":` + value + `}`},
		call{Tool: "write", Input: `{"path":"lines.txt","content":["one","two"]}`},
	), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("the files", w.sh("ls; cat *"), "a.excalidraw\n{\n  \"z\": 1311768467463790321,\n  \"a\": [\n    \"<é>\"\n  ]\n}\n")
}

// anomalyco/opencode#43112
func TestALineEndAroundAPathIsNoPartOfIt(t *testing.T) {
	w := newWorld(t, calls(write("ruleset.md\n", "a"), replacing("\nruleset.md\r\n", "a", "b"), write("stats.md ", "c")), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("the files", w.sh("ls -b; cat *"), "ruleset.md\nb")
}

func TestOptionalFieldsThatAreFilledWithNothingAreLeftOut(t *testing.T) {
	for name, c := range map[string]call{
		// QwenLM/qwen-code#3558
		"another agent's field": use("read", args{"file_path": "a.txt", "pages": ""}),
		// can1357/oh-my-pi#2981
		"empty strings": use("grep", args{"pattern": "needle", "path": "", "glob": "", "context": "", "literal": ""}),
		"nulls":         use("read", args{"path": "a.txt", "offset": nil, "limit": nil}),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(c), say("done"))
			w.write("a.txt", "a needle here\n")
			w.belay(0, run("auto", "go")...)
			w.has(w.seen(), "a needle here")
		})
	}
}

func TestASearchFindsWhatItsPatternMeans(t *testing.T) {
	for name, input := range map[string]args{
		// openrewrite/rewrite#8856
		"braces":                {"pattern": "needle", "glob": "*.{md,sh}"},
		"a list without braces": {"pattern": "needle", "glob": "*.md, *.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(use("grep", input)), say("done"))
			w.write("a.md", "needle one\n")
			w.write("b/c.sh", "needle two\n")
			w.belay(0, run("auto", "go")...)
			w.has(w.seen(), "needle one", "needle two")
		})
	}
}

// elixir-ai-tools/just_bash#84
func TestAnEmptySearchNamesAnOperatorOfAnotherDialect(t *testing.T) {
	w := newWorld(t, calls(use("grep", args{"pattern": `one\|two`}), use("grep", args{"pattern": `\<one\>`})), say("done"))
	w.write("a.md", "one\n")
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "write a|b", `write \b`)
}

// laude-institute/headlong#115
func TestAPipeHoldsUpNoFileTool(t *testing.T) {
	w := newWorld(t, calls(use("grep", args{"pattern": "needle"}), read("dispatch.fifo"), write("dispatch.fifo", "a")), say("done"))
	w.sh("mkfifo dispatch.fifo; echo a needle here > a.txt")
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "a needle here")
	w.sh("test -p dispatch.fifo")
}

// anthropics/claude-code#61441
func TestAWriteKeepsAGroupsRightToWrite(t *testing.T) {
	w := newWorld(t, calls(write("shared.sh", "echo hi\n")), say("done"))
	w.sh("touch shared.sh; chmod 664 shared.sh")
	w.belay(0, run("auto", "go")...)
	w.has(w.sh("ls -l shared.sh; cat shared.sh"), "-rw-rw-r--", "echo hi")
}

// mmeyerlein/meclaw#351
func TestACommandTooLongToStartIsRefusedInPlainWords(t *testing.T) {
	w := newWorld(t, calls(bash("cat > a.txt <<'END'\n"+strings.Repeat("a", 3<<20)+"\nEND")), say("done"))
	w.configure("context_window = 10000000")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "too long")
}

// earendil-works/pi#2105
func TestAPhotoIsShownTheRightWayUp(t *testing.T) {
	var photo bytes.Buffer
	w := newWorld(t, calls(read("photo.jpg")), say("done"))
	w.must(jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 2400, 60)), nil))
	const quarterTurn = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	w.write("photo.jpg", photo.String()[:2]+quarterTurn+photo.String()[2:])
	w.belay(0, run("auto", "go")...)

	sent := regexp.MustCompile(`base64,([^"]+)`).FindSubmatch(w.lastRequest().Body)[1]
	shown, err := jpeg.DecodeConfig(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(sent)))
	w.must(err)
	w.equal("the size", image.Pt(shown.Width, shown.Height), image.Pt(50, 2000))
}
