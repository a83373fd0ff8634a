package files_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func (w *workspace) git(words ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "git", append([]string{"-c", "user.name=a", "-c", "user.email=a@b.test"}, words...)...)
	cmd.Dir, cmd.Env = w.box.Dir(), []string{"HOME=" + w.t.TempDir(), "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %v: %v\n%s", words, err, out)
	}
	return string(out)
}

func TestSearchesNameWhatTheyPassOver(t *testing.T) {
	w := project(t)
	equal(t, w.ok("grep", args{"pattern": "absent"}), `No matches.
[Skipped as ignored by git, unless given as path: deps/, x.log]
[Skipped as links or special files; give a link as path to follow it: link, same]
[Skipped as binary: bin]`)
	contains(t, w.ok("glob", args{"pattern": "*.log"}), "No files match.\n[Skipped as ignored by git, unless given as path: deps/, x.log]")
	equal(t, w.ok("grep", args{"pattern": "it", "path": "src", "glob": "*.ts"}), "src/c.ts:1:hit")
	contains(t, w.ok("grep", args{"pattern": "it", "path": "src", "glob": "*.rs"}), "no file to search")
	for _, name := range strings.Fields("a.png b.png c.png d.png e.png f.png") {
		w.put(name, "\x00")
	}
	contains(t, w.ok("grep", args{"pattern": "absent"}), "[Skipped as binary: bin, a.png, b.png, c.png, d.png and 2 more]")
}

func TestATrackedFileIsFoundThoughIgnored(t *testing.T) {
	for _, index := range []string{"--index-version=2", "--index-version=4", "--split-index"} {
		w := newWorkspace(t, tree{".gitignore": "*.env\nbuild/\n", "a.env": "hit", "b.env": "hit", "build/keep/x": "hit", "build/keep/y": "hit", "build/out/z": "hit"})
		w.git("init")
		w.git("add", "-f", "a.env", "build/keep/x")
		w.git("update-index", index)
		got := w.ok("grep", args{"pattern": "hit"})
		equal(t, withoutNotes(got)+"\n", w.git("grep", "-n", "hit"))
		contains(t, got, ": b.env, build/out/, build/keep/y]")
		equal(t, withoutNotes(w.ok("glob", args{"pattern": "*.env"})), "a.env")
	}
}

func TestAScriptWithOneNULIsText(t *testing.T) {
	w := newWorkspace(t, tree{"a.js": "const sep = '\x00';\nuseIt(sep);\n"})
	equal(t, w.ok("grep", args{"pattern": "useIt", "context": 1}), "a.js-1-const sep = '␀';\na.js:2:useIt(sep);")
	w.ok("edit", change("a.js", "const sep = '␀';", "let sep = '␀';\nlet other = '␀␀';"))
	equal(t, w.get("a.js"), "let sep = '\x00';\nlet other = '\x00\x00';\nuseIt(sep);\n")
}

func TestASparseCheckoutIsNotTakenForTheWholeProject(t *testing.T) {
	for _, index := range []string{"--no-sparse-index", "--sparse-index"} {
		w := newWorkspace(t, tree{"in/a": "hit", "out/b": "hit"})
		w.git("init")
		w.git("add", ".")
		w.git("commit", "-m", "all")
		w.git("sparse-checkout", "set", "--cone", index, "in")
		w.fails("read", args{"path": "out/b"}, "tracked by git")
		w.fails("read", args{"path": "out"}, "sparse checkout")
		w.fails("edit", change("out/b", "hit", "x"), "sparse checkout")
		w.fails("write", args{"path": "out/b", "content": "x"}, "tracked by git")
		contains(t, w.ok("grep", args{"pattern": "hit"}), "in/a:1:hit\n[Skipped as tracked, but left out by the sparse checkout: out/")
		contains(t, w.ok("glob", args{"pattern": "b"}), "sparse checkout: out/")
		equal(t, w.ok("grep", args{"pattern": "hit", "path": "in"}), "in/a:1:hit")
		w.ok("write", args{"path": "in/new", "content": "x"})
	}
}

func TestAPathThatLooksTheSameIsTheFile(t *testing.T) {
	for real, typed := range map[string]string{
		"Shot 9.41\u202fAM.txt": "Shot 9.41 AM.txt", "a\u00a0b": "a b", "Bob’s.txt": "Bob's.txt",
		"cafe\u0301/re\u0301sume\u0301": "café/résumé", "한글": "\u1112\u1161\u11ab\u1100\u1173\u11af",
	} {
		w := newWorkspace(t, tree{real: "one"})
		if _, err := os.Stat(w.path(typed)); err == nil {
			continue // This file system takes them for the same.
		}
		contains(t, w.ok("read", args{"path": typed}), "1\tone\n[The path on disk is \"")
		equal(t, w.ok("glob", args{"pattern": typed}), real)
		equal(t, w.ok("grep", args{"pattern": "one", "path": typed}), real+":1:one")
		w.ok("edit", change(typed, "one", "two"))
		contains(t, w.ok("write", args{"path": typed, "content": w.get(real) + "!"}), "only looks the same")
		equal(t, w.get(real), "two!")
		equal(t, w.ok("glob", args{"pattern": "*"}), real)
	}
}

func TestAPathThatIsNearlyRightLeadsToTheFile(t *testing.T) {
	w := newWorkspace(t, tree{"Src/README.md": "x", "notes.txt ": "x", "a–b": "x", "[id].ts": "x", "x y\u00a0z": "x", "x\u00a0y z": "x"})
	if _, err := os.Stat(w.path("src")); err == nil {
		t.Skip("this file system ignores case")
	}
	for typed, want := range map[string]string{
		"src/readme.md": `"Src/README.md"`, "notes.txt": `"notes.txt "`, "a-b": `"a\u2013b"`, `\[id\].ts`: `"[id].ts"`, "x y z": `"x y\u00a0z" or "x\u00a0y z"`,
	} {
		w.fails("read", args{"path": typed}, want)
		w.fails("edit", change(typed, "x", "y"), want)
		w.fails("write", args{"path": typed, "content": "y"}, "twin of "+want)
	}
	w.fails("write", args{"path": "src/new.md", "content": "y"}, `"Src/new.md"`)
	contains(t, w.ok("glob", args{"pattern": "readme*"}), "but for case or a space at the end: Src/README.md")
}

func TestPatternCharactersInNamesAreFound(t *testing.T) {
	names := []string{"app/[id]/page.tsx", "app/(group)/[[...slug]].tsx", "{{name}}/setup.py", "lib/{a}.js", "lib/a*b.js", "lib/[open.js", "app/[a-z]/x.tsx"}
	w := newWorkspace(t, nil)
	for _, name := range names {
		w.put(name, "hit")
	}
	for _, name := range names {
		equal(t, w.ok("glob", args{"pattern": name}), name)
		equal(t, w.ok("grep", args{"pattern": "hit", "glob": name}), name+":1:hit")
		equal(t, w.ok("read", args{"path": name}), "1\thit")
	}
	for _, pattern := range []string{"app/[id]/*.{ts,tsx}", "**/[id]/**", `app/\[id\]/*`, "app/[id]/[op]age.tsx"} {
		equal(t, w.ok("glob", args{"pattern": pattern}), names[0])
	}
}

func TestAGlobThatMatchesOnlyFoldersNamesThem(t *testing.T) {
	w := newWorkspace(t, tree{"app/migrations/1.sql": "", "migrations/2.sql": ""})
	for pattern, want := range map[string]string{"**/migrations": ": migrations/, app/migrations/]", "app/m*": ": app/migrations/]"} {
		if got := w.ok("glob", args{"pattern": pattern}); !strings.HasSuffix(got, want) {
			t.Errorf("%s gave %q", pattern, got)
		}
	}
}

func TestGrepSaysWhenALargeFileStopsBeingUTF8(t *testing.T) {
	w := newWorkspace(t, tree{"dump.sql": strings.Repeat("a row\n", 200_000) + "caf\xe9\n"})
	if got := w.ok("grep", args{"pattern": "café"}); !strings.Contains(got, "only their ASCII could match: dump.sql") {
		t.Errorf("got %q", got)
	}
}
