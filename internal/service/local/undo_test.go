package local_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// snapshot is a tree as the test itself reads it: each path's mode and content.
type snapshot map[string]string

func photograph(t *testing.T, dir string) snapshot {
	p := snapshot{}
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := d.Info()
		var data []byte
		if d.Type() == fs.ModeSymlink {
			target, _ := os.Readlink(path)
			data = []byte(target)
		} else if !d.IsDir() {
			data, err = os.ReadFile(path)
		}
		p[path[len(dir)+1:]] = fmt.Sprint(info.Mode(), " ", string(data))
		return err
	})
	wantEqual(t, err, nil)
	return p
}

func (p snapshot) differing(q snapshot) (paths []string) {
	for _, path := range slices.Concat(slices.Collect(maps.Keys(p)), slices.Collect(maps.Keys(q))) {
		if p[path] != q[path] && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p snapshot) want(t *testing.T, what string, q snapshot) {
	t.Helper()
	for _, path := range p.differing(q) {
		t.Fatalf("%s: %q is %q, want %q", what, path, p[path], q[path])
	}
}

// asGit is what a patch can carry.
func (p snapshot) asGit() snapshot {
	q := snapshot{}
	for path, e := range p {
		if mode, content, _ := strings.Cut(e, " "); mode[0] != 'd' {
			q[path] = mode[:1] + mode[3:4] + content
		}
	}
	return q
}

// vandal changes a tree at random. Few names make its changes collide.
type vandal struct {
	*rand.Rand
	dir string
	n   int
}

func (v *vandal) path() string {
	names := []string{"a", "b", "c d", "é\"\\", "-\n\xff"}
	if runtime.GOOS == "darwin" { // it refuses names that are not UTF-8
		names = names[:4]
	}
	path := names[v.IntN(len(names))]
	for v.IntN(2) == 0 && strings.Count(path, "/") < 2 {
		path += "/" + names[v.IntN(len(names))]
	}
	return filepath.Join(v.dir, path)
}

// change may fail, as when a folder is in the way. It never follows a link, since links lead nowhere.
func (v *vandal) change(who string) {
	v.n++
	path, mark := v.path(), fmt.Sprintf("<%s %d>", who, v.n)
	if files, _ := filepath.Glob(v.dir + strings.Repeat("/*", 1+v.IntN(2))); len(files) > 0 && v.IntN(2) == 0 {
		path = files[v.IntN(len(files))]
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	info, err := os.Lstat(path)
	switch op := v.IntN(12); {
	case op < 6 && err == nil && info.Mode().IsRegular():
		data, _ := os.ReadFile(path)
		lines := strings.Split(string(data), "\n")
		lines[v.IntN(len(lines))] += mark
		_ = os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0)
	case op < 6 && err != nil:
		text := mark
		for i := range 20 {
			text += fmt.Sprint("\nline ", i)
		}
		_ = os.WriteFile(path, []byte([]string{text, text, text + "\r\n", text + "\x00", ""}[v.IntN(5)]), 0o644)
	case op == 6 && err == nil && info.Mode().Type() != fs.ModeSymlink:
		_ = os.Chmod(path, info.Mode().Perm()^[]fs.FileMode{0o011, 0o044, 0o020}[v.IntN(3)]|0o700)
	case op == 7:
		_ = os.RemoveAll(path)
	case op == 8:
		_ = os.RemoveAll(path)
		_ = os.Symlink("nowhere/"+mark, path)
	case op == 9:
		_ = os.Remove(path)
		_ = os.Mkdir(path, 0o750)
	case op == 10:
		_ = os.RemoveAll(path)
		_ = os.WriteFile(path, []byte(mark), 0o600)
	default:
		_ = os.Rename(path, v.path())
	}
}

// flaky is a store that does not take the end of an undo, as if the process had been killed just before.
type flaky struct {
	store.Store
	dying atomic.Bool
}

func (s *flaky) Append(ctx context.Context, b store.Batch) error {
	for _, r := range b.Records {
		if _, ends := r.Event.Body.(session.UndoFinished); ends && s.dying.Load() {
			return errDead
		}
	}
	return s.Store.Append(ctx, b)
}

func (*flaky) Close() error { return nil }

// callsEachTurn makes calls in each turn, and then answers.
func callsEachTurn(reply belaytest.Reply) model.Model {
	return belaytest.Func(func(r *model.Request) belaytest.Reply {
		if last(r.Messages).Role == model.RoleTool {
			return belaytest.Say("Done.")
		}
		return reply
	})
}

func TestUndoAndRedoOfRandomChanges(t *testing.T) {
	t.Parallel()
	seeds := 12
	if testing.Short() {
		seeds = 4
	}
	_, _ = fmt.Sscan(os.Getenv("BELAY_TEST_SEEDS"), &seeds)
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			v, db := &vandal{Rand: rand.New(rand.NewPCG(seed, 6))}, &flaky{Store: openStore(t)}
			act := funcTool("act", false, func(context.Context, tool.Call) (tool.Result, error) {
				for range 1 + v.IntN(6) {
					v.change("agent")
				}
				return tool.Result{}, nil
			})
			f := setUp(t, local.Options{Store: db, NoBuiltins: true, Tools: []tool.Tool{act}, Model: callsEachTurn(belaytest.Call("act", args{}).Call("act", args{}))})
			v.dir = f.dir
			for range 25 {
				v.change("first")
			}
			var starts, ends []snapshot
			for turn := range 3 {
				starts = append(starts, photograph(t, f.dir))
				f.run("Go.")
				ends = append(ends, photograph(t, f.dir))
				checkPatch(t, f, turn+1, last(starts), last(ends))
				for range v.IntN(5) {
					v.change("person")
				}
			}
			now, back := photograph(t, f.dir), v.IntN(3)

			undo := service.Undo{To: fmt.Sprint(back), Yes: true}
			_, err := f.Undo(t.Context(), "s", service.Undo{To: undo.To, DryRun: true, Yes: true})
			wantEqual(t, err, nil)
			photograph(t, f.dir).want(t, "after a dry run", now)
			r, err := f.Undo(t.Context(), "s", undo)
			wantEqual(t, err, nil)
			undone := photograph(t, f.dir)
			checkUndone(t, r, append(starts[back:], now), ends[back:], undone)

			_, err = f.Redo(t.Context(), "s", false)
			wantEqual(t, err, nil)
			photograph(t, f.dir).want(t, "after the redo", now)

			// Cut short, and then reversed or finished.
			for _, want := range []snapshot{now, undone} {
				db.dying.Store(true)
				_, err = f.Undo(t.Context(), "s", undo)
				wantEqual(t, errors.Is(err, errDead), true)
				db.dying.Store(false)
				_, err = f.Run(t.Context(), f.prompt("Go."), ignore)
				wantEqual(t, errors.Is(err, session.ErrHalfUndone), true)
				if len(want.differing(undone)) == 0 {
					_, err = f.Undo(t.Context(), "s", service.Undo{})
				} else {
					_, err = f.Redo(t.Context(), "s", false)
				}
				wantEqual(t, err, nil)
				photograph(t, f.dir).want(t, "after a recovery", want)
				if len(want.differing(undone)) == 0 {
					break
				}
			}
		})
	}
}

// checkUndone is given the tree at the start of each undone turn and just before the undo, and at each turn's end.
func checkUndone(t *testing.T, r service.Undone, starts, ends []snapshot, got snapshot) {
	var agents, persons []string
	for i, end := range ends {
		agents, persons = append(agents, starts[i].differing(end)...), append(persons, end.differing(starts[i+1])...)
	}
	near := func(paths []string, path string) bool {
		return slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p+"/", path+"/") || strings.HasPrefix(path, p+"/") })
	}
	now := last(starts)
	for _, path := range slices.Concat(got.differing(now), got.differing(starts[0])) {
		if !near(persons, path) && got[path] != starts[0][path] {
			t.Errorf("%q, which the person left alone, is %q and was %q", path, got[path], starts[0][path])
		}
		if !near(agents, path) && got[path] != now[path] {
			t.Errorf("%q, which the agent left alone, went from %q to %q", path, now[path], got[path])
		}
	}
	for i, end := range ends {
		for path, content := range starts[i+1] {
			for _, piece := range strings.Split(content, "<person")[1:] {
				mark := "<person" + piece[:strings.Index(piece, ">")+1]
				if !strings.Contains(end[path], mark) && strings.Contains(now[path], mark) && !strings.Contains(got[path], mark) {
					t.Errorf("%q has lost %s", path, mark)
				}
			}
		}
	}
	if len(persons) == 0 && !r.Whole() {
		t.Errorf("nobody else changed anything, and the undo says %+v", r)
	}
}

// checkPatch is for just after a turn. It forks from before it and from after it, and has git take its patch back out of the latter and apply it again.
func checkPatch(t *testing.T, f *fixture, turn int, start, end snapshot) {
	var patch bytes.Buffer
	_, err := f.Diff(t.Context(), &patch, "s", service.Diff{Turn: turn})
	wantEqual(t, err, nil)
	var dir string
	for i, want := range []snapshot{start, end} {
		dir = t.TempDir()
		_, _, err = f.Fork(t.Context(), "s", service.Fork{Turn: new(turn - 1 + i), Dir: dir})
		wantEqual(t, err, nil)
		photograph(t, dir).want(t, "in a fork", want)
	}

	// git cannot put a file where a folder is that it does not empty itself.
	for path, e := range end {
		if was := start[path]; was != "" && (was[0] == 'd') != (e[0] == 'd') {
			return
		}
	}
	for _, step := range []struct {
		flag string
		want snapshot
	}{{"--reverse", start}, {"--no-3way", end}} {
		git := exec.Command("git", "apply", "--allow-empty", "--whitespace=nowarn", step.flag)
		git.Dir, git.Env, git.Stdin = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}, bytes.NewReader(patch.Bytes())
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git apply %s: %s\n%s", step.flag, out, &patch)
		}
		photograph(t, dir).asGit().want(t, "after git apply "+step.flag, step.want.asGit())
	}
}

func TestAutoAsksWhereAScanCannotCover(t *testing.T) {
	t.Parallel()
	if err := setUp(t, local.Options{}).Home.CanConfine(); err != nil {
		t.Skip(err)
	}
	for _, watch := range []bool{true, false} {
		m := belaytest.Script(belaytest.Call("write", args{"path": "dist/a", "content": "x"}), belaytest.Call("bash", args{"command": "touch b"}), belaytest.Say("Done."))
		f := setUp(t, local.Options{Model: m, Limits: checkpoint.Limits{Entries: 2, Bytes: 100}})
		wantEqual(t, os.WriteFile(f.opts.Home+"/config.toml", fmt.Append(nil, "watch = ", watch), 0o600), nil)
		f.write(".gitignore", "dist")
		f.write("a", "")
		f.approve = "auto"
		report, err := f.Machine.Doctor.Examine(t.Context(), settings.Of(session.Settings{Dir: f.dir}))
		wantEqual(t, err, nil)
		watched, result := report.WatchErr == nil, f.run("Go.")
		if !watched {
			wantAll(t, result.Approvals[0].Tool+result.Approvals[0].Reason, "bash", "could not be undone", "over 2 files")
			f.answer(result.Approvals[0], session.Allow)
			result = f.resume()
		}
		wantEqual(t, result.Output, "Done.")
		r, err := f.Undo(t.Context(), "s", service.Undo{})
		wantEqual(t, err, nil)
		wantEqual(t, r.Whole(), watched)
		wantEqual(t, f.read("dist/a"), "")
	}
}
