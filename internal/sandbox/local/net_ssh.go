package local

import (
	"os"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
)

// relayFlag makes this program stand in for git's ssh. Like the helper, it is entered from init.
const relayFlag = "--belay-ssh"

func init() {
	if len(os.Args) > 1 && os.Args[1] == relayFlag {
		syscall.Exit(egress.RelaySSH(os.Args[2:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
	}
}

// relayProgram gives the real path of this program, if a command is to use it for ssh.
func relayProgram(a sandbox.Access) (path string, ok bool) {
	if len(a.SSHHosts) == 0 {
		return "", false
	}
	path, err := os.Executable()
	if err == nil {
		path, err = follow(path)
	}
	return path, err == nil
}

// withRelay lets a command that has ssh see this program, which may lie in the host's /tmp.
func withRelay(a sandbox.Access) sandbox.Access {
	if path, ok := relayProgram(a); ok {
		a.ReadPaths = append(slices.Clip(a.ReadPaths), path)
	}
	return a
}

func relayEnv(a sandbox.Access) []string {
	path, ok := relayProgram(a)
	if !ok {
		return nil
	}
	return []string{"GIT_SSH_COMMAND=" + sandbox.Words(path, relayFlag), "GIT_SSH_VARIANT=ssh"}
}
