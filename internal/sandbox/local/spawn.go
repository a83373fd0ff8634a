package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// forkExecFunc is [syscall.ForkExec], or a confined form of it.
type forkExecFunc = func(path string, args []string, attr *syscall.ProcAttr) (pid int, err error)

// useTemp points a command's environment at its temporary folder.
func useTemp(env []string, dir string) []string {
	for _, key := range tempVariables() {
		if key == "TMPDIR" || sandbox.Getenv(env, key) != "" {
			env = mergeEnv(env, key+"="+dir)
		}
	}
	return env
}

// spawn starts a command's shell as the leader of a session, which leaves it
// no terminal and lets its children be known even in other process groups.
func (h *helper) spawn(req request) (int, error) {
	files, release, err := h.takeStreams(req)
	defer release()
	if err != nil {
		return 0, err
	}
	env := mergeEnv(h.cfg.Env, slices.Concat(req.Env, []string{"PWD=" + h.cfg.Dir, mark(req.ID)})...)
	switch {
	case h.strays != nil:
		return 0, errClosed
	case hasNUL(req.Script):
		return 0, fmt.Errorf("the command %w, which no shell accepts", errNUL)
	case slices.ContainsFunc(env, hasNUL):
		return 0, fmt.Errorf("an environment variable %w", errNUL)
	}
	forkExec := syscall.ForkExec
	if h.jail != nil {
		if forkExec, err = h.jail.admit(req); err != nil {
			return 0, fmt.Errorf("confine the command: %w", err)
		}
	}
	script := req.Script
	if req.Unlisted || len(script) > sandbox.MaxArgument {
		var parts []string
		script, parts = sandbox.Unlist(script)
		env = mergeEnv(env, parts...)
	}
	args := slices.Concat([]string{filepath.Base(h.shell[0])}, h.shell[1:], []string{"-c", "--", script})
	pid, err := forkExec(h.shell[0], args, &syscall.ProcAttr{
		Dir:   h.cfg.Dir,
		Env:   env,
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err == nil {
		return pid, nil
	}
	if errors.Is(err, unix.E2BIG) {
		return 0, fmt.Errorf("the command (%d bytes) and its environment are too long for the system; "+
			"write it to a file and run that", len(req.Script))
	}
	if dirErr := unix.Access(h.cfg.Dir+"/.", unix.X_OK); dirErr != nil {
		return 0, fmt.Errorf("workspace %q: %w", h.cfg.Dir, dirErr)
	}
	return 0, fmt.Errorf("%s: %w", h.shell[0], err)
}

// takeStreams gives a command's stdin, stdout and stderr, and a function that closes the helper's copies.
func (h *helper) takeStreams(req request) (files []uintptr, release func(), err error) {
	var taken []int
	take := func(sent bool, otherwise int) int {
		if !sent {
			return otherwise
		}
		fd, takeErr := h.wire.takeFD()
		if takeErr != nil {
			err = takeErr
		} else {
			taken = append(taken, fd)
		}
		return fd
	}
	stdout := take(true, 0)
	stderr := take(req.Errors, stdout)
	stdin := take(req.Input, 0) // The helper's own input is /dev/null.
	return []uintptr{uintptr(stdin), uintptr(stdout), uintptr(stderr)}, func() {
		for _, fd := range taken {
			closeFD(fd)
		}
	}, err
}

func hasNUL(s string) bool { return strings.IndexByte(s, 0) >= 0 }

// findShell gives the shell's path and options.
func findShell(env []string) []string {
	if bash := lookPath(env, "bash"); bash != "" {
		return []string{bash, "--norc"} // Under ssh, bash would read ~/.bashrc even for -c.
	}
	if sh := lookPath(env, "sh"); sh != "" {
		return []string{sh}
	}
	return []string{"/bin/sh"}
}

// lookPath finds a program on the PATH. It skips relative folders, through which a workspace could supply the shell.
func lookPath(env []string, name string) string {
	for _, dir := range filepath.SplitList(sandbox.Getenv(env, "PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

// Shell gives the path of the program that runs commands in an environment.
func Shell(env []string) string { return findShell(env)[0] }

// mergeEnv adds entries to env, and keeps the last entry for each key.
func mergeEnv(env []string, entries ...string) []string {
	all := slices.Concat(env, entries)
	merged := make([]string, 0, len(all))
	index := make(map[string]int, len(all))
	for _, entry := range all {
		key, _, _ := strings.Cut(entry, "=")
		if i, ok := index[key]; ok {
			merged[i] = entry
			continue
		}
		index[key] = len(merged)
		merged = append(merged, entry)
	}
	return merged
}
