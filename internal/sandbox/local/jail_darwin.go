package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// sandboxExec is named in full, so that the PATH cannot supply another.
const sandboxExec = "/usr/bin/sandbox-exec"

func temporaryFolders() []string { return []string{seatbeltTmp} }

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
type jail struct {
	temp     string // temp is the commands' TMPDIR. Its path is short, as that of a socket must be.
	seatbelt seatbelt
}

func newJail(cfg setup) (*jail, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp(seatbeltTmp, seatbeltPrefix)
	if err != nil {
		return nil, err
	}
	j := &jail{temp: temp, seatbelt: seatbelt{workspace: cfg.Dir, own: []string{temp}, tmp: cfg.SharedTmp}}
	for _, name := range []string{"DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"} {
		// A user with no such folder has no programs that depend on it.
		if dir, err := makeUserFolder(name, filepath.Base(temp)); err == nil {
			j.seatbelt.own = append(j.seatbelt.own, dir)
		}
	}
	return j, nil
}

// makeUserFolder makes the folder that confstr(3) gives for a name and a suffix. It asks getconf, as Go has no confstr without cgo.
func makeUserFolder(name, suffix string) (string, error) {
	ask := exec.Command("/usr/bin/getconf", name)
	ask.Env = []string{}
	answer, err := ask.Output()
	if err != nil {
		return "", err
	}
	parent, err := filepath.EvalSymlinks(strings.TrimSpace(string(answer)))
	if err != nil || !filepath.IsAbs(parent) {
		return "", cmp.Or(err, os.ErrNotExist)
	}
	dir := filepath.Join(parent, suffix)
	return dir, os.Mkdir(dir, 0o700)
}

// admit gives the means to start one command under a profile of its own.
func (j *jail) admit(req request) (forkExecFunc, error) {
	options := j.seatbelt.args(req.Mounts, req.Granted)
	return func(path string, args []string, attr *syscall.ProcAttr) (int, error) {
		attr.Env = seatbeltEnv(attr.Env, j.temp, filepath.Base(j.temp))
		return syscall.ForkExec(sandboxExec, slices.Concat([]string{sandboxExec}, options, []string{"--", path}, args[1:]), attr)
	}, nil
}

// describe tells belay which folder the jail has made. Nothing can be mounted, so there are no overlays.
func (j *jail) describe() readiness { return readiness{Temp: j.temp} }

func (*jail) openStage() (int, error) { return -1, errors.ErrUnsupported }

func (j *jail) close() {
	if j == nil {
		return
	}
	for _, dir := range j.seatbelt.own {
		removeTree(dir)
	}
}
