package walk_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/workspace/walk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTree makes the files in a new folder, whose subfolder workspace is the root.
func newTree(t *testing.T, workspace string, files map[string]string) walk.Tree {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	box, err := local.New(local.Options{Dir: filepath.Join(dir, workspace)})
	must(t, err)
	t.Cleanup(func() { _ = box.Close() })
	return walk.Tree{Files: box, Root: box.Dir()}
}

func rel(_ context.Context, e walk.Entry) (string, bool, error) { return e.Rel, true, nil }

func list(t *testing.T, tree walk.Tree) (paths []string) {
	t.Helper()
	for path, err := range walk.Map(t.Context(), tree, rel) {
		must(t, err)
		paths = append(paths, path)
	}
	return paths
}

func TestWhichRulesApply(t *testing.T) {
	for _, tt := range []struct {
		name, workspace, root string
		files                 map[string]string
		want                  string
	}{
		{name: "outside a repository", want: ".env .gitignore b",
			files: map[string]string{".gitignore": "a", "a": "", "b": "", ".env": ""}},
		{name: "parents up to the workspace", workspace: "w", root: "s", want: "b",
			files: map[string]string{".gitignore": "b", "w/.gitignore": "/s/a", "w/s/a": "", "w/s/b": ""}},
		{name: "parents up to the repository", workspace: "r/w", want: "c",
			files: map[string]string{".gitignore": "c", "r/.git/info/exclude": "b", "r/.gitignore": "w/a", "r/w/a": "", "r/w/b": "", "r/w/c": ""}},
		{name: "a nested repository has its own", want: ".gitignore n/a",
			files: map[string]string{".git/HEAD": "", ".gitignore": "a", "a": "", "n/.git/info/exclude": "b", "n/a": "", "n/b": ""}},
		{name: "a linked worktree", workspace: "w", want: "b",
			files: map[string]string{"m/.git/info/exclude": "a", "m/.git/worktrees/w/commondir": "../..\n", "w/.git": "gitdir: ../m/.git/worktrees/w\n", "w/a": "", "w/b": ""}},
		{name: "an ignored root", root: "deps/x", want: "a.js",
			files: map[string]string{".gitignore": "deps\n*.js", "deps/.gitignore": "*.map", "deps/x/a.js": "", "deps/x/a.map": ""}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tree := newTree(t, tt.workspace, tt.files)
			tree.Root = filepath.Join(tree.Root, tt.root)
			if got := strings.Join(list(t, tree), " "); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestLinksAreListedAndNotFollowed(t *testing.T) {
	tree := newTree(t, "", map[string]string{"d/a": "", "rules": "a"})
	must(t, os.Symlink("d", filepath.Join(tree.Root, "link")))
	must(t, os.Symlink("rules", filepath.Join(tree.Root, ".gitignore")))
	if got, want := strings.Join(list(t, tree), " "), ".gitignore d/a link rules"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// manyFiles returns a tree of many batches, and its paths in order.
func manyFiles(t *testing.T) (walk.Tree, []string) {
	files := map[string]string{}
	var paths []string
	for i := range 2000 {
		paths = append(paths, fmt.Sprintf("%d/%d/%d", i%7, i%13, i))
		files[paths[i]] = ""
	}
	slices.Sort(paths)
	return newTree(t, "", files), paths
}

func TestManyFiles(t *testing.T) {
	tree, want := manyFiles(t)
	t.Run("order", func(t *testing.T) {
		if got := list(t, tree); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
	t.Run("skip", func(t *testing.T) {
		tree := tree
		tree.Skip = func(rel string) bool { return rel != "3" && rel != "3/5" }
		want := slices.DeleteFunc(slices.Clone(want), func(p string) bool { return !strings.HasPrefix(p, "3/5/") })
		if got := list(t, tree); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
	t.Run("a break ends the work", func(t *testing.T) {
		var running, visited atomic.Int64
		for range walk.Map(t.Context(), tree, func(ctx context.Context, e walk.Entry) (string, bool, error) {
			running.Add(1)
			defer running.Add(-1)
			if visited.Add(1); e.Rel >= want[100] {
				<-ctx.Done()
			}
			return rel(ctx, e)
		}) {
			break
		}
		if running.Load() != 0 || visited.Load() > 200 {
			t.Errorf("%d visits, of which %d still run", visited.Load(), running.Load())
		}
	})
	t.Run("cancel", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var errs []error
		for _, err := range walk.Map(ctx, tree, rel) {
			cancel()
			errs = append(errs, err)
		}
		if len(errs) > 100 || !errors.Is(errs[len(errs)-1], context.Canceled) {
			t.Errorf("%d results, ending in %v", len(errs), errs[len(errs)-1])
		}
	})
}

// denying refuses one name, which file modes cannot do to root.
type denying struct {
	sandbox.Files
	name string
}

func (d denying) Open(real string) (fs.File, error) {
	if filepath.Base(real) == d.name {
		return nil, fs.ErrPermission
	}
	return d.Files.Open(real)
}

func TestErrorsComeInPlace(t *testing.T) {
	tree := newTree(t, "", map[string]string{"a": "", "b/x": "", "c": "", "d": ""})
	tree.Files = denying{tree.Files, "b"}
	var got string
	for path, err := range walk.Map(t.Context(), tree, func(ctx context.Context, e walk.Entry) (string, bool, error) {
		if e.Rel == "c" {
			return "", false, fs.ErrClosed
		}
		return rel(ctx, e)
	}) {
		got += fmt.Sprintf("%s:%v;", path, err)
	}
	if want := "a:<nil>;:permission denied;:file already closed;d:<nil>;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAgreesWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			files := randomRepository(rand.New(rand.NewPCG(seed, 1)))
			tree := newTree(t, "", files)
			git(t, tree.Root, "init", "--quiet", "--template=")
			want := strings.FieldsFunc(git(t, tree.Root, "ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
			slices.Sort(want)
			for _, sub := range []string{"", "a/", "a/b/"} {
				var below []string
				for _, path := range want {
					if rest, ok := strings.CutPrefix(path, sub); ok {
						below = append(below, rest)
					}
				}
				if sub != "" && below == nil {
					continue // the folder may be ignored, and is then walked on purpose
				}
				got := list(t, walk.Tree{Files: tree.Files, Root: filepath.Join(tree.Root, sub)})
				if slices.Sort(got); !slices.Equal(got, below) {
					t.Fatalf("in %q of %q\n got %q\nwant %q", sub, files, got, below)
				}
			}
		})
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
	out, err := cmd.Output()
	must(t, err)
	return string(out)
}

func randomRepository(r *rand.Rand) map[string]string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	folder := func() (path string) {
		for range r.IntN(4) {
			path += pick("a/", "a/", "b/", "ab/", "d.o/")
		}
		return path
	}
	rules := func() string {
		text, ending := pick("", "", "\uFEFF"), pick("\n", "\r\n")
		for range 1 + r.IntN(5) {
			text += pick("", "", "!") + pick("", "", "/", "**/")
			for range r.IntN(5) / 2 {
				text += pick("a/", "b/", "*/", "**/", "***/", "?/", "[ab]/")
			}
			text += pick("a", "b", "ab", "x", "*", "**", "*.o", "x*", "?", "??", "**.o", "x**", "[a-x]", "[!x]", "a[^y]x", "[]x]", "[!x-]", "[x",
				"[[:digit:]]", "x[[:punct:]]o", "[[:nope:]]", "{x,y}", "#c", `\#c`, `\!n`, `s\ `, "s ", "s p", `\*`, `x\`, "é*", "")
			text += pick("", "", "", "/", "  ") + ending
		}
		return strings.TrimSuffix(text, pick("", "\n"))
	}
	files := map[string]string{".gitignore": rules(), ".git/info/exclude": rules()}
	for range 4 {
		files[folder()+".gitignore"] = rules()
	}
	for range 40 {
		files[folder()+pick("x", "x", "y", "x.o", "y.o", "7", "]", "-", "{x,y}", "#c", "!n", "s", "s ", "s p", "*", "éclair")] = ""
	}
	return files
}
