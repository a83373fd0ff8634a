package files_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

func project(t *testing.T) *workspace {
	w := newWorkspace(t, tree{
		".gitignore": "*.log\ndeps/\n", ".git/config": "hit", ".hidden": "hit", "x.log": "hit", "deps/d.go": "hit",
		"a.go": "one\nhit\n", "bin": "hit\x00", "src/b.go": "\uFEFFHit(x)\r\n", "src/c.ts": "hit", "src/sub/e.go": "", "wide": utf16LE("\nhit\r\n"),
	})
	must(t, os.Symlink("src", w.path("link")))
	must(t, os.Symlink("a.go", w.path("same")))
	return w
}

// withoutNotes gives what a result found, without the notes that follow it.
func withoutNotes(result string) string {
	found, _, _ := strings.Cut(result, "\n[")
	return found
}

func TestGlob(t *testing.T) {
	w := project(t)
	for _, tt := range []struct{ pattern, path, want string }{
		{"*.go", "", "a.go src/b.go src/sub/e.go"},
		{"**/*.go", "src", "src/b.go src/sub/e.go"},
		{"./*.go", "", "a.go"},
		{"src/*.{go,ts}", "", "src/b.go src/c.ts"},
		{"*/*/*.go", "", "src/sub/e.go"},
		{"src/sub/", "", "src/sub/e.go"},
		{".*", "", ".gitignore .hidden"},
		{"deps/*", "", "deps/d.go"},
		{"../*.go", "src", "a.go"},
		{w.path("src/*.ts"), "deps", "src/c.ts"},
	} {
		equal(t, withoutNotes(w.ok("glob", args{"pattern": tt.pattern, "path": tt.path})), strings.ReplaceAll(tt.want, " ", "\n"))
	}
	contains(t, w.ok("glob", args{"pattern": "*.log"}), "No files match")
	for pattern, want := range map[string]string{"": "empty", "[a": "malformed", "*/../../*": "outside", "..": "outside", "gone/*": "gone does not exist", "a.go/*": "is a file"} {
		w.fails("glob", args{"pattern": pattern}, want)
	}
}

func TestGlobDeclaresWhereItLooks(t *testing.T) {
	for pattern, want := range map[string]string{"*.go": "src", "../../*": "src/../..", "/other/**": "/other", "~/x/*": "~/x"} {
		action, err := prepare("glob", args{"pattern": pattern, "path": "src"})
		must(t, err)
		equal(t, action.Path, want)
	}
}

func TestGrep(t *testing.T) {
	w := project(t)
	for _, tt := range []struct {
		in   args
		want string
	}{
		{args{"pattern": "hit"}, ".hidden:1:hit a.go:2:hit src/c.ts:1:hit wide:2:hit"},
		{args{"pattern": "hit", "ignore_case": true, "glob": "*.go"}, "a.go:2:hit src/b.go:1:Hit(x)"},
		{args{"pattern": `^Hit\(x\)$`}, "src/b.go:1:Hit(x)"},
		{args{"pattern": "t(", "literal": true}, "src/b.go:1:Hit(x)"},
		{args{"pattern": "it", "path": "src", "glob": "!*.go"}, "src/c.ts:1:hit"},
		{args{"pattern": "it", "path": "src", "glob": "src/*.ts"}, "src/c.ts:1:hit"},
		{args{"pattern": "hit", "path": "x.log"}, "x.log:1:hit"},
		{args{"pattern": "hit", "path": "deps"}, "deps/d.go:1:hit"},
		{args{"pattern": "hit", "glob": "*.{go,ts}", "context": 1}, "a.go-1-one a.go:2:hit -- src/c.ts:1:hit"},
	} {
		equal(t, withoutNotes(w.ok("grep", tt.in)), strings.ReplaceAll(tt.want, " ", "\n"))
	}
	contains(t, w.ok("grep", args{"pattern": "absent"}), "No matches")
	for want, in := range map[string]args{
		"set literal": {"pattern": "a("}, "empty": {"pattern": ""}, "one line at a time": {"pattern": `a\nb`},
		"does not exist": {"pattern": "a", "path": "gone"}, "binary": {"pattern": "a", "path": "bin"}, "outside": {"pattern": "a", "glob": "../*"},
	} {
		w.fails("grep", in, want)
	}
}

func TestSearchesSayWhenTheyCut(t *testing.T) {
	w := newWorkspace(t, tree{"full": strings.Repeat("x\n", 200), "wide": strings.Repeat(strings.Repeat("y", 500)+"\n", 200)})
	for i := range 501 {
		w.put(fmt.Sprintf("d/%03d", i), "a\nx\n")
	}
	contains(t, w.ok("glob", args{"pattern": "d/*"}), "d/499\n[Cut after 500 files;")
	contains(t, w.ok("grep", args{"pattern": "x", "context": 1}), "d/199:2:x\n[Cut after 200 matching lines;")
	contains(t, w.ok("grep", args{"pattern": "y"}), "y[...]\n[Cut after 123 matching lines;")
	if got := w.ok("grep", args{"pattern": "x", "path": "full"}); !strings.HasSuffix(got, "full:200:x") {
		t.Errorf("a result that just fits ends in %q", got[len(got)-80:])
	}
}

// denying refuses one path, which file modes cannot do to root.
type denying struct {
	sandbox.Sandbox
	path string
}

func (d denying) Open(real string) (fs.File, error) {
	if real == d.path {
		return nil, &fs.PathError{Op: "open", Path: real, Err: fs.ErrPermission}
	}
	return d.Sandbox.Open(real)
}

func TestSearchesSayWhatTheyCouldNotRead(t *testing.T) {
	w := project(t)
	w.box = denying{w.box, w.path("src")}
	contains(t, w.ok("glob", args{"pattern": "*.go"}), "]\n[Could not read 1 path.")
	contains(t, w.ok("grep", args{"pattern": "hit"}), "]\n[Could not read 1 path.")
}

func TestGrepAroundChunkEdges(t *testing.T) {
	const chunk = 1 << 20
	w := newWorkspace(t, nil)
	for shift := range 12 {
		filler := chunk/8 - 1
		w.put("f", strings.Repeat("y", shift)+strings.Repeat("filler.\n", filler)+"a\nb\nhit\nc\nd\ne\n")
		want := fmt.Sprintf("f-%d-a\nf-%d-b\nf:%d:hit\nf-%d-c\nf-%d-d", filler+1, filler+2, filler+3, filler+4, filler+5)
		equal(t, w.ok("grep", args{"pattern": "hit", "context": 2}), want)
	}
	for _, at := range []int{chunk - 4096, chunk - 3, chunk - 2, chunk, 2 * chunk} {
		w.put("f", strings.Repeat("x", at)+"hit"+strings.Repeat("x", 5000)+"\nhit\n")
		equal(t, w.ok("grep", args{"pattern": "hit"}), "f:1:[...]"+strings.Repeat("x", 100)+"hit"+strings.Repeat("x", 297)+"[...]\nf:2:hit")
		equal(t, w.ok("grep", args{"pattern": "^hit"}), "f:2:hit")
	}
}

// The needles and the chunked scan must change nothing but speed.
func TestGrepAgreesWithPlainRegexp(t *testing.T) {
	w := newWorkspace(t, nil)
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 4))
		some := func(n int, from ...string) (s string) {
			for range n {
				s += from[r.IntN(len(from))]
			}
			return s
		}
		lines := make([]string, 20)
		for i := range lines {
			lines[i] = some(r.IntN(6), "a", "b", "A", "Z", "k", "\u212a", "\u017f", "S", "é", "É", "1", " ", "@", "[", "\xe9")
		}
		var expr func(depth int) string
		expr = func(depth int) (s string) {
			for range 1 + r.IntN(3) {
				atom := some(1, "a", "b", "ab", "z", "k", "s", "é", "@", `\[`, ".", `\d`, `\w`, `\s`, "[ab]", "[aA]", "[^a]", "[a-z]", "[ -~]", "\uFFFD", "^", "$", `\b`)
				if depth > 0 && r.IntN(3) == 0 {
					atom = some(1, "(", "(?i:") + expr(depth-1) + "|" + expr(depth-1) + ")"
				}
				s += atom + some(1, "", "", "", "", "?", "*", "+", "{2}", "{0,2}")
			}
			return s
		}
		pattern, around := some(1, "", "(?i)")+expr(2), r.IntN(3)
		re := regexp.MustCompile(pattern)
		matched := make([]bool, len(lines))
		for i, line := range lines {
			matched[i] = re.MatchString(line)
		}

		var want []string
		last := -1
		for i, line := range lines {
			if !slices.Contains(matched[max(0, i-around):min(len(lines), i+around+1)], true) {
				continue
			}
			if around > 0 && last >= 0 && last != i-1 {
				want = append(want, "--")
			}
			mark := map[bool]string{true: ":", false: "-"}[matched[i]]
			want, last = append(want, fmt.Sprint("f", mark, i+1, mark, string([]rune(line)))), i
		}
		if want == nil {
			want = []string{"No matches."}
		}
		ending := some(1, "\n", "\r\n")
		w.put("f", strings.Join(lines, ending)+ending)
		if got := withoutNotes(w.ok("grep", args{"pattern": pattern, "path": "f", "context": around})); got != strings.Join(want, "\n") {
			t.Fatalf("seed %d: %q in %q\n got %q\nwant %q", seed, pattern, lines, got, want)
		}
		must(t, os.Remove(w.path("f"))) // ext4 flushes a file that is overwritten
	}
}

func TestGrepPassesOverGuardedFiles(t *testing.T) {
	w := newWorkspace(t, tree{".env": "hit", "a.go": "hit"})
	action, err := prepare("grep", args{"pattern": "hit"})
	must(t, err)
	guarded := func(path string) bool { return path == w.path(".env") }
	result, err := action.Run(t.Context(), tool.Call{Sandbox: w.box, Path: w.box.Dir(), Guarded: guarded})
	must(t, err)
	equal(t, result.Text, "a.go:1:hit\n[Passed over 1 file that policy guards, such as credentials. To ask for one, name it as the path.]")
}

func TestGlobPassesOverGuardedFiles(t *testing.T) {
	w := newWorkspace(t, tree{"secrets/a.txt": "", "b.txt": ""})
	action, err := prepare("glob", args{"pattern": "*.txt"})
	must(t, err)
	guarded := func(path string) bool { return path == w.path("secrets/a.txt") }
	result, err := action.Run(t.Context(), tool.Call{Sandbox: w.box, Path: w.box.Dir(), Guarded: guarded})
	must(t, err)
	equal(t, result.Text, "b.txt\n[Passed over 1 file that policy guards, such as credentials. To ask for one, name its folder as the path.]")
}
