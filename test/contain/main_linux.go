// Contain runs a command as a default container would: under a seccomp filter
// like Docker's, and as root with no more than Docker's capabilities.
//
//	contain [-namespaces] [-user] COMMAND [ARG...]
//	go test -exec 'contain -user' ./internal/sandbox/local
//
// Contain exits with the command's code, or with 125 if it could not run the command.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

const (
	failed = 125

	// ordinaryID is the user and group that -user changes to. It is "nobody" on most systems.
	ordinaryID = 65534
)

func main() {
	namespaces := flag.Bool("namespaces", false, "allow namespaces and mounts, and keep the rest of the filter")
	user := flag.Bool("user", false, "if started as root, run a copy of the program as an ordinary user with a fresh home")
	flag.Parse()
	code, err := run(flag.Args(), *namespaces, *user && os.Geteuid() == 0)
	if err != nil {
		fmt.Fprintln(os.Stderr, "contain:", err)
		code = failed
	}
	os.Exit(code)
}

func run(args []string, namespaces, changeUser bool) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("usage: contain [-namespaces] [-user] COMMAND [ARG...]")
	}
	cmd := exec.Command(args[0], args[1:]...) //nolint:noctx // The command runs until it ends or a signal is passed on.
	if cmd.Err != nil {
		return 0, cmd.Err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if changeUser {
		dir, err := os.MkdirTemp("/var/tmp", "contain-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		if err := asOrdinaryUser(cmd, dir); err != nil {
			return 0, err
		}
	}

	// The restrictions belong to this thread, from which the command inherits them.
	runtime.LockOSThread()
	if err := restrict(namespaces); err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// asOrdinaryUser puts a home and a copy of the program in dir. The copy is needed
// because go test builds its programs in a folder that only root can enter.
func asOrdinaryUser(cmd *exec.Cmd, dir string) error {
	program, err := os.ReadFile(cmd.Path)
	if err != nil {
		return err
	}
	home := filepath.Join(dir, "home")
	cmd.Path = filepath.Join(dir, "bin", filepath.Base(cmd.Path))
	cmd.Args[0] = cmd.Path
	cmd.Env = append(os.Environ(), "HOME="+home, "USER=nobody", "LOGNAME=nobody")
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}
	return errors.Join(
		os.Chmod(dir, 0o755),
		os.Mkdir(filepath.Dir(cmd.Path), 0o755),
		os.WriteFile(cmd.Path, program, 0o755),
		os.Mkdir(home, 0o700),
		os.Chown(home, ordinaryID, ordinaryID),
	)
}
