package local

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// stageDir is where the helper keeps what all views share. It has to be mounted
// somewhere to be copied from, and no command needs this folder of /proc.
const stageDir = "/proc/fs"

func temporaryFolders() []string { return []string{"/tmp", "/dev/shm"} }

// jail confines the commands of one helper.
type jail struct {
	landlock int   // the ABI
	usual    *view // of commands with no paths granted; nil until the first

	// watch, unless it is nil, has the writes of a new view watched. It runs on the view's thread.
	watch func() error
}

// newJail runs in the helper's own namespaces, once its mounts are detached.
func newJail(cfg setup) (*jail, error) {
	if !cfg.Isolated {
		return nil, errors.New("not in namespaces of its own")
	}
	abi, err := landlockABI()
	if err != nil {
		return nil, err
	}
	if cfg.MaxLandlock != 0 {
		abi = min(abi, cfg.MaxLandlock)
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("bring up the loopback: %w", err)
	}
	// This is the new network's own setting. With no capabilities, not even root could listen on port 80.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	if err := buildStage(cfg.Limits.Tmp); err != nil {
		return nil, fmt.Errorf("make the private /dev and /tmp: %w", err)
	}
	return &jail{landlock: abi}, nil
}

// admit gives the means to start one command with these mounts.
func (j *jail) admit(mounts []mount, wide bool) (forkExecFunc, error) {
	v := j.usual
	if wide || v == nil || !v.refresh(mounts) {
		var err error
		if v, err = newView(mounts, j.landlock, j.watch); err != nil {
			return nil, err
		}
		if !wide {
			j.usual.close()
			j.usual = v
		}
	}
	return func(path string, args []string, attr *syscall.ProcAttr) (int, error) {
		if wide {
			defer v.close()
		}
		temp := "/tmp"
		if slices.Contains(mounts, mount{Path: temp, Kind: writable}) { // it is the workspace
			temp = "/dev/shm"
		}
		attr.Env = useTemp(attr.Env, temp)
		return v.forkExec(path, args, attr)
	}, nil
}

// close has nothing to do: all of it goes with the namespaces.
func (*jail) close() {}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

// buildStage makes the temporary folders, which share a size, and a /dev with only harmless devices.
func buildStage(size int64) error {
	const dev = stageDir + "/dev/"
	if err := unix.Mount("belay", stageDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,"+tmpfsOptions(size)); err != nil {
		return err
	}
	err := errors.Join(os.MkdirAll(dev+"pts", 0o755), os.Mkdir(dev+"shm", 0o755))
	for _, dir := range []string{stageDir + "/tmp", stageDir + "/shm"} {
		err = errors.Join(err, os.Mkdir(dir, 0o700), os.Chmod(dir, os.ModeSticky|0o777))
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if exists("/dev/" + name) {
			err = errors.Join(err, os.WriteFile(dev+name, nil, 0o600), unix.Mount("/dev/"+name, dev+name, "", unix.MS_BIND, ""))
		}
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		err = errors.Join(err, os.Symlink(target, dev+name))
	}
	return errors.Join(err, unix.Mount("devpts", dev+"pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620"))
}
