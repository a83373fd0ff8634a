package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

// ErrNoRepository means that no repository holds the folder.
var ErrNoRepository = errors.New("not a git repository")

// Repo runs the git program on a repository. Objects are named
// by their whole IDs, and paths are relative to the top of the work tree.
//
// An agent may have written the repository, so git is shown only its objects,
// through a git folder made for the purpose. Its config, hooks, attributes, grafts
// and replace refs are never read, and it does not matter who owns it. A pointer to
// the repository is followed even if it is not confirmed: see [Place].
type Repo struct {
	Place          // Place is zero if there is no repository.
	Dir   string   // The repository was found from this folder.
	Env   []string // PATH is read from here. If it is nil, this process's environment is used.
}

// Find gives the repository that holds a folder now.
func Find(dir string, env []string) Repo {
	place, _ := Folders(dir)
	return Repo{place, dir, env}
}

// view is what one run of git sees of a repository, through a temporary git folder.
type view struct {
	Repo
	files map[string]string // By name, these are the contents of the folder's files.
	links map[string]string // By name, these are the targets of its links.

	objects  string // Git keeps its objects in this folder, or else in the view's own.
	checkout bool   // Git also sees the work tree and the index.
}

func (r Repo) newView(hexLength int) view {
	files := map[string]string{"HEAD": "ref: refs/heads/none\n", "config": PlainConfig(hexLength)}
	return view{Repo: r, files: files, links: map[string]string{}}
}

// view shows the repository's objects. Git takes some more commits, beside the repository's own, to have no parents.
func (r Repo) view(shallow ...string) view {
	v := r.newView(r.HexLength())
	v.objects = r.Common + "/objects"
	if cut := append(r.Shallow(), shallow...); len(cut) > 0 {
		v.files["shallow"] = Lines("", cut)
	}
	return v
}

func (v view) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	if v.Top == "" {
		return fmt.Errorf("%s: %w", v.Dir, ErrNoRepository)
	}
	dir, err := os.MkdirTemp("", "belay-git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	err = os.Mkdir(dir+"/refs", 0o700)
	for name, text := range v.files {
		file := dir + "/" + name
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600))
	}
	for name, target := range v.links {
		err = errors.Join(err, os.Symlink(target, dir+"/"+name))
	}
	if err != nil {
		return err
	}
	call := invocation{dir: dir, env: []string{"GIT_DIR=" + dir, "GIT_OBJECT_DIRECTORY=" + cmp.Or(v.objects, dir+"/objects")}, in: in, out: out}
	if v.checkout {
		call.dir = v.Top
		call.env = append(call.env, "GIT_WORK_TREE="+v.Top, "GIT_INDEX_FILE="+v.Own+"/index")
	}
	return v.run(ctx, call, args...)
}

func (v view) output(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := v.stream(ctx, strings.NewReader(input), &out, args...)
	return out.String(), err
}

// invocation is one run of git.
type invocation struct {
	dir string
	env []string
	in  io.Reader
	out io.Writer
}

func (r Repo) run(ctx context.Context, call invocation, args ...string) error {
	program, err := r.program()
	if err != nil {
		return err
	}
	options := []string{"--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.commitGraph=false"}
	cmd := exec.CommandContext(ctx, program, append(options, args...)...)
	cmd.Dir = call.dir
	cmd.Env = append([]string{
		"PATH=" + r.getenv("PATH"),
		"LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=", // No transport is allowed, whatever a config says.
		"GIT_NO_LAZY_FETCH=1",
		"GIT_TERMINAL_PROMPT=0",
	}, call.env...)
	var complaint firstBytes
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.in, call.out, &complaint
	cmd.WaitDelay = 5 * time.Second
	if err = cmd.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("git %s: %w: %q", args[0], err, bytes.TrimSpace(complaint))
}

// program finds git on the PATH, but not in the work tree, where commands write.
func (r Repo) program() (string, error) {
	for _, dir := range filepath.SplitList(r.getenv("PATH")) {
		name := filepath.Join(dir, "git")
		if _, err := exec.LookPath(name); err != nil || !filepath.IsAbs(name) {
			continue
		}
		if real, err := filepath.EvalSymlinks(dir); err == nil && !strings.HasPrefix(real+"/", r.Top+"/") {
			return name, nil
		}
	}
	return "", &exec.Error{Name: "git", Err: exec.ErrNotFound}
}

func (r Repo) getenv(name string) string {
	if r.Env == nil {
		return os.Getenv(name)
	}
	return sandbox.Getenv(r.Env, name)
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), 1<<10-len(*b))]...)
	return len(data), nil
}

// Lines gives each item on a line of its own, after a prefix.
func Lines(prefix string, items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(prefix + item + "\n")
	}
	return text.String()
}

// checkIDs keeps anything but IDs from git's arguments and input.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !ValidID(id) {
			return fmt.Errorf("%q is not the ID of a git object", id)
		}
	}
	return nil
}
