package local

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/supervise"
)

// view is a thread that has given up all that a command must not have, in a mount
// namespace of its own or else behind a fence. Commands inherit that by being forked from it, so
// confining one costs no more than a hop between threads.
//
// Each view is also a Landlock domain, which keeps the commands of one from
// reaching another's mounts through /proc or ptrace.
type view struct {
	mounts    []mount
	fence     *fence // fence is nil where there are namespaces.
	namespace int
	root      int // root is the descriptor through which other threads can examine the mounts.
	null      int
	work      chan func()
}

func (j *jail) newView(mounts []mount) (*view, error) {
	v := &view{mounts: mounts, namespace: -1, root: -1, null: -1, work: make(chan func())}
	go func() {
		runtime.LockOSThread() // The thread stays locked, and so ends with the goroutine.
		for job := range v.work {
			job()
		}
	}()
	var err error
	v.do(func() { err = j.enter(v) })
	if err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

func (v *view) do(job func()) {
	done := make(chan struct{})
	v.work <- func() {
		defer close(done)
		job()
	}
	<-done
}

// close leaves the view to the commands that are still in it.
func (v *view) close() {
	if v != nil {
		close(v.work)
		closeFD(v.namespace)
		closeFD(v.root)
		closeFD(v.null)
	}
}

// enter confines a view's thread, and runs on that thread.
func (j *jail) enter(v *view) (err error) {
	isolated, supervised := j.cfg.Isolated, j.watch != nil
	if isolated {
		if err := v.mount(); err != nil {
			return err
		}
	}
	// The helper's own input is on the host's mount, where root could change its mode.
	if v.null, err = unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		return pathError("open", os.DevNull, err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid new privileges: %w", err)
	}
	if isolated {
		err = restrictPaths(v.mounts, j.landlock)
	} else {
		v.fence, err = raiseFence(v.mounts, j.landlock)
	}
	if err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	kept := capabilitiesFor(j.cfg.Dir)
	filter := filterOptions{landlock: j.landlock, isolated: isolated, supervised: supervised, brokered: supervised && j.cfg.Sockets}
	if err := errors.Join(dropBoundingSet(kept), dropCapabilities(kept), filterCalls(filter)); err != nil {
		return err
	}
	switch {
	case supervised:
		return j.watch(supervise.Traps{Sockets: j.cfg.Sockets, Host: !isolated, Reads: !isolated && guardsReads(v.mounts)})
	case !isolated:
		return errors.New("without namespaces, commands must be supervised")
	}
	return nil
}

// capabilitiesFor gives the capabilities that root keeps: none, unless the workspace is another user's,
// as a folder that is mounted in a container often is. They lift no mount and no Landlock rule.
func capabilitiesFor(workspace string) (kept uint32) {
	needed := []uintptr{unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN}
	var st unix.Stat_t
	if os.Geteuid() != 0 || unix.Stat(workspace, &st) != nil || st.Uid == 0 || !hasCapabilities(needed) {
		return 0
	}
	for _, c := range needed {
		kept |= 1 << c
	}
	return kept
}

func (v *view) mount() (err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	// Nothing goes out, and nothing comes in, as it would come in writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("detach mounts: %w", err)
	}
	if v.namespace, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return fmt.Errorf("open the mount namespace: %w", err)
	}
	if err := mountAll(v.mounts); err != nil {
		return err
	}
	if v.root, err = openPlace("/"); err != nil {
		return pathError("open", "/", err)
	}
	return nil
}

// dropBoundingSet keeps root from getting its capabilities back at exec. A thread that
// may not do so has no_new_privs to the same end.
func dropBoundingSet(kept uint32) error {
	if !hasCapabilities([]uintptr{unix.CAP_SETPCAP}) {
		return nil
	}
	for c := uintptr(0); ; c++ {
		if kept>>c&1 != 0 {
			continue
		}
		switch err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); {
		case errors.Is(err, unix.EINVAL) && c > 0: // The loop has passed the last capability.
			return nil
		case err != nil:
			return fmt.Errorf("drop capability %d: %w", c, err)
		}
	}
}

func (v *view) forkExec(path string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	if attr.Files[0] == 0 { // Descriptor 0 is the helper's /dev/null, which is the host's.
		attr.Files[0] = uintptr(v.null)
	}
	v.do(func() { pid, err = syscall.ForkExec(path, args, attr) })
	return pid, err
}

// refresh brings the view up to a new plan, and reports false if that takes a
// new view. It adds guards in place, so that they hold for running commands too.
func (v *view) refresh(mounts []mount) bool {
	if v.fence != nil {
		return slices.Equal(fenced(mounts), fenced(v.mounts)) && v.fence.holds()
	}
	if slices.ContainsFunc(v.mounts, func(m mount) bool { return !slices.Contains(mounts, m) }) {
		return false
	}
	// The kernel drops a mount whose file is removed or replaced on the host.
	var missing []mount
	for _, m := range mounts {
		if !slices.Contains(v.mounts, m) || !v.isMountPoint(m.Path) {
			missing = append(missing, m)
		}
	}
	if len(missing) == 0 {
		return true
	}
	if slices.ContainsFunc(missing, func(m mount) bool { return m.fromHost() || m.Parent }) {
		return false
	}
	result := make(chan error)
	go func() { result <- v.addGuards(missing) }()
	if <-result != nil {
		return false
	}
	v.mounts = mounts
	return true
}

// addGuards uses up its goroutine's thread, which still has the right to mount.
func (v *view) addGuards(guards []mount) error {
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(v.namespace, unix.CLONE_NEWNS); err != nil {
		return err
	}
	for _, m := range guards {
		if err := mountGuard(m); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) isMountPoint(path string) bool {
	var st unix.Statx_t
	err := unix.Statx(v.root, "."+path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_DONT_SYNC, 0, &st)
	return err == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
