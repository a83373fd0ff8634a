package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/supervise"
)

// stageDir is where the helper keeps what all views share. It has to be mounted
// somewhere to be copied from, and no command needs this folder of /proc.
const stageDir = "/proc/fs"

func temporaryFolders() []string { return []string{"/tmp", "/dev/shm"} }

// jail confines the commands of one helper.
type jail struct {
	cfg      setup
	landlock int // landlock is the ABI.
	overlays overlays
	usual    *view  // usual is the view of commands with no paths granted. It is nil until the first of them.
	temp     string // temp is the commands' TMPDIR, where there are no namespaces.

	// watch, unless it is nil, has belay supervise a new view. It runs on the view's thread.
	watch func(supervise.Traps) error
}

// newJail runs in the helper. If the helper has namespaces of its own, its mounts are detached by then.
func newJail(cfg setup) (*jail, error) {
	if _, err := landlockABI(); err != nil {
		return nil, err
	}
	j := &jail{cfg: cfg, landlock: cfg.landlock()}
	if !cfg.Isolated {
		return j, j.makeTemp()
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("bring up the loopback: %w", err)
	}
	// This is the new network's own setting. With no capabilities, not even root could listen on port 80.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	if err := buildStage(cfg.Limits.Tmp); err != nil {
		return nil, fmt.Errorf("make the private /dev and /tmp: %w", err)
	}
	j.overlays = mountOverlays(cfg.Layers)
	return j, nil
}

// makeTemp puts the folder where the person's programs would put theirs, unless that is in the workspace.
func (j *jail) makeTemp() (err error) {
	if j.cfg.Temp != "" && os.Mkdir(j.cfg.Temp, 0o700) == nil {
		j.temp = j.cfg.Temp
		return nil
	}
	for _, parent := range []string{sandbox.Getenv(j.cfg.Env, "TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"} {
		real, missing := filepath.EvalSymlinks(parent)
		inWorkspace := j.cfg.Dir != "/" && sandbox.Holds(j.cfg.Dir, real) // The survey refuses "/" in better words.
		if missing != nil || !filepath.IsAbs(real) || inWorkspace {
			continue
		}
		if j.temp, err = os.MkdirTemp(real, "belay-"); err == nil {
			return nil
		}
	}
	return fmt.Errorf("make a temporary folder: %w", cmp.Or[error](err, unix.ENOENT))
}

// describe tells belay which folders the jail has made.
func (j *jail) describe() readiness { return readiness{Overlays: j.overlays, Temp: j.temp} }

func (*jail) openStage() (int, error) { return openPlace(stageDir) }

// admit gives the means to start one command with these mounts.
func (j *jail) admit(req request) (forkExecFunc, error) {
	mounts, wide := req.Mounts, req.Wide
	j.overlays.forget()
	v := j.usual
	if wide || v == nil || !v.refresh(mounts) {
		var err error
		if v, err = j.newView(mounts); err != nil {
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
		if slices.Contains(mounts, mount{Path: temp, Kind: writable}) { // The workspace is /tmp itself.
			temp = "/dev/shm"
		}
		attr.Env = useTemp(attr.Env, cmp.Or(j.temp, temp))
		return v.forkExec(path, args, attr)
	}, nil
}

// close removes the temporary folder. With namespaces there is none, and everything goes when they do.
func (j *jail) close() {
	if j != nil && j.temp != "" {
		removeTree(j.temp)
	}
}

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
	for _, name := range harmlessDevices() {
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
