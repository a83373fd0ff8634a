package supervise

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// A default container refuses pidfd_getfd, the one way to take a socket from a process. So where there
// are no namespaces the broker makes each socket, and keeps a copy until it has been connected or listens.

const (
	// firstSweep is how many copies are kept before those that commands have closed are looked for.
	firstSweep = 128

	// maxCopies is how many sockets a session may hold that neither listen nor are connected.
	maxCopies = 4096
)

// copies are the broker's descriptors of commands' sockets, by inode.
type copies struct {
	mu        sync.Mutex
	fds       map[uint64]int
	lastSweep int // lastSweep is how many copies the last sweep left.
	closed    bool
}

// keep takes over a descriptor.
func (k *copies) keep(inode uint64, fd int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		_ = unix.Close(fd)
		return
	}
	if k.fds == nil {
		k.fds = map[uint64]int{}
	}
	k.fds[inode] = fd
}

// borrow gives a descriptor that the caller must close.
func (k *copies) borrow(inode uint64) (fd int, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if fd, ok = k.fds[inode]; !ok {
		return -1, false
	}
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return fd, err == nil
}

func (k *copies) has(inode uint64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, ok := k.fds[inode]
	return ok
}

func (k *copies) drop(inodes ...uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, inode := range inodes {
		if fd, ok := k.fds[inode]; ok {
			_ = unix.Close(fd)
			delete(k.fds, inode)
		}
	}
}

func (k *copies) inodes() []uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.fds))
}

// sweep drops the copies of the sockets that no descendant of root has open any longer.
func (k *copies) sweep(root int) {
	unseen := map[string]uint64{}
	for _, inode := range k.inodes() {
		unseen["socket:["+strconv.FormatUint(inode, 10)+"]"] = inode
	}
	for _, pid := range descendants(root) {
		for _, target := range procfs.OpenFiles(pid) {
			delete(unseen, target)
		}
	}
	k.drop(slices.Collect(maps.Values(unseen))...)

	k.mu.Lock()
	defer k.mu.Unlock()
	k.lastSweep = len(k.fds)
}

// makeRoom reports whether another copy can be kept.
func (k *copies) makeRoom(root int) bool {
	k.mu.Lock()
	due := len(k.fds) >= min(max(firstSweep, 2*k.lastSweep), maxCopies)
	k.mu.Unlock()
	if !due {
		return true
	}
	k.sweep(root)
	return len(k.inodes()) < maxCopies
}

func (k *copies) close() {
	k.mu.Lock()
	k.closed = true
	k.mu.Unlock()
	k.drop(k.inodes()...)
}

// CanTakeSockets reports whether a broker can get at the sockets of isolated commands, which make their own.
func CanTakeSockets() bool {
	self, err := unix.PidfdOpen(unix.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(self)
	fd, err := unix.PidfdGetfd(self, self, 0)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// takeSocket gives a copy of the descriptor that is a call's first argument.
func takeSocket(c *Call) (int, error) {
	process, err := unix.PidfdOpen(procfs.ID(c.Thread, "Tgid"), 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	if !c.waiting() { // The ID may be another's by now.
		return -1, unix.ESRCH
	}
	return unix.PidfdGetfd(process, c.int(0), 0)
}

// sweepSoon sweeps after a while, unless a socket that has been bound is in use by then.
func (k *copies) sweepSoon(root int, inode uint64) {
	time.AfterFunc(boundFor, func() {
		if k.has(inode) {
			k.sweep(root)
		}
	})
}
