package git

import (
	"bytes"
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

// Repo runs the git program on the repository that holds Dir. Objects are named
// by their whole IDs, and paths are relative to the top of the work tree.
//
// An agent may have written the repository, so git is shown only its objects,
// through a git folder made for the purpose. Its config, hooks, attributes, grafts
// and replace refs are never read, and it does not matter who owns it. A pointer to
// the repository is followed even if it is not confirmed: see [Place].
type Repo struct {
	Dir string
	Env []string // PATH is read from here. If it is nil, this process's environment is used.
}

// view is a temporary git folder through which git sees a repository's objects.
type view struct {
	Place
	repo      Repo
	dir       string
	objects   string
	hexLength int
	config    []piece // This is the repository's own config, which git is not shown.
}

// open makes a view, which the caller must close.
func (r Repo) open() (*view, error) {
	place, found := Folders(r.Dir)
	if !found {
		return nil, fmt.Errorf("%s: %w", r.Dir, ErrNoRepository)
	}
	dir, err := os.MkdirTemp("", "belay-git-")
	if err != nil {
		return nil, err
	}
	v := &view{Place: place, repo: r, dir: dir, objects: place.Common + "/objects", config: place.config()}
	v.hexLength = hexLengthOf(v.config)
	config := PlainConfig(v.hexLength)
	if v.reftable() {
		config += "[core]\n\trepositoryformatversion = 1\n[extensions]\n\trefstorage = reftable\n"
	}
	err = errors.Join(
		os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(config), 0o600),
		v.cutAt(place.Shallow()),
	)
	if err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *view) close() { _ = os.RemoveAll(v.dir) }

func (v *view) reftable() bool { return configValue(v.config, "extensions.refstorage") == "reftable" }

// cutAt makes git take these commits to have no parents.
func (v *view) cutAt(commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return os.WriteFile(v.dir+"/shallow", []byte(Lines("", commits)), 0o600)
}

func (v *view) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	env := []string{"GIT_DIR=" + v.dir, "GIT_OBJECT_DIRECTORY=" + v.objects}
	return v.repo.run(ctx, invocation{top: v.Top, dir: v.dir, env: env, in: in, out: out, args: args})
}

func (v *view) output(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := v.stream(ctx, strings.NewReader(input), &out, args...)
	return out.String(), err
}

// invocation is one run of git.
type invocation struct {
	top  string // The git program may not come from this work tree.
	dir  string
	env  []string
	in   io.Reader
	out  io.Writer
	args []string
}

func (r Repo) run(ctx context.Context, call invocation) error {
	program, err := r.program(call.top)
	if err != nil {
		return err
	}
	options := []string{"--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.commitGraph=false"}
	cmd := exec.CommandContext(ctx, program, append(options, call.args...)...)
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
	return fmt.Errorf("git %s: %w: %q", call.args[0], err, bytes.TrimSpace(complaint))
}

// program finds git on the PATH, but not in the work tree, where commands write.
func (r Repo) program(top string) (string, error) {
	for _, dir := range filepath.SplitList(r.getenv("PATH")) {
		name := filepath.Join(dir, "git")
		if _, err := exec.LookPath(name); err != nil || !filepath.IsAbs(name) {
			continue
		}
		if real, err := filepath.EvalSymlinks(dir); err == nil && !strings.HasPrefix(real+"/", top+"/") {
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
