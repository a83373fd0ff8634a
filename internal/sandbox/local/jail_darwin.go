package local

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// sandboxExec is named in full, so that the PATH cannot supply another.
const sandboxExec = "/usr/bin/sandbox-exec"

// temporaryFolders is empty, as nothing can be mounted over the host's.
func temporaryFolders() []string { return nil }

// Available reports why commands cannot be confined here, or nil if they can.
func Available() error {
	if err := unix.Access(sandboxExec, unix.X_OK); err != nil {
		return fmt.Errorf("cannot run %s (%w); run belay in a Linux virtual machine", sandboxExec, err)
	}
	return nil
}

// HasNamespaces reports false, as macOS has none.
func HasNamespaces() bool { return false }

func mechanisms() string {
	version, _ := unix.Sysctl("kern.osproductversion")
	return "macOS " + version + ": a Seatbelt profile (untested)"
}

// jail confines the commands of one helper.
type jail struct{ temp string }

func newJail(setup) (*jail, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("/private/tmp", "belay-")
	return &jail{temp: temp}, err
}

// admit gives the means to start one command under a profile of its own.
func (j *jail) admit(mounts []mount, _ bool) (forkExecFunc, error) {
	options := seatbeltArgs(append(mounts, mount{Path: j.temp, Kind: temporary}))
	return func(path string, args []string, attr *syscall.ProcAttr) (int, error) {
		attr.Env = useTemp(attr.Env, j.temp)
		return syscall.ForkExec(sandboxExec, slices.Concat([]string{sandboxExec}, options, []string{"--", path}, args[1:]), attr)
	}, nil
}

func (j *jail) hostTemp() string {
	if j == nil {
		return ""
	}
	return j.temp
}

func (*jail) openStage() (int, error) { return -1, errors.ErrUnsupported }

func (j *jail) close() {
	if j != nil {
		removeTree(j.temp)
	}
}
