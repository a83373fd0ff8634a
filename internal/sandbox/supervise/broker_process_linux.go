package supervise

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/procfs"
)

// actOnProcess lets a signal, or a change of limits or priority, reach only the session's processes.
// These calls take numbers, which cannot change after they have been checked.
func (b *Broker) actOnProcess(c *Call) unix.Errno {
	target := c.int(0)
	switch c.sys {
	case sysKill:
		if asksOnly := c.int(1) == 0; asksOnly { // Programs do so to see whether a lock's holder lives.
			return 0
		}
	case sysFcntl:
		target = c.int(2)
	case sysSetpriority:
		target = c.int(1)
		switch c.int(0) {
		case unix.PRIO_USER:
			target = everyone
		case unix.PRIO_PGRP:
			target = -target
		}
	}
	if b.mayActOn(target) {
		return 0
	}
	b.tell(c, "process "+strconv.Itoa(target)+" is not this session's, and cannot be signalled or changed", sandbox.NoRemedy)
	return unix.EPERM
}

// everyone is the target by which kill means all of the user's processes.
const everyone = -1

// mayActOn takes a target as kill does. It allows one that does not exist, which the kernel refuses.
func (b *Broker) mayActOn(target int) bool {
	switch {
	case target == 0: // Zero means the caller or its group, and each command has a session of its own.
		return true
	case target == everyone:
		return false
	case target > 0:
		return descendsFrom(b.Root, target) || isMissing(target)
	}
	// A group lies within one session, so one member speaks for all.
	isMember := func(pid int) bool {
		group, err := unix.Getpgid(pid)
		return err == nil && group == -target
	}
	if isMember(-target) {
		return descendsFrom(b.Root, -target)
	}
	return slices.ContainsFunc(descendants(b.Root), isMember) || isMissing(target)
}

func isMissing(target int) bool { return errors.Is(unix.Kill(target, 0), unix.ESRCH) }

// OwnsTerminal reports whether one of the session's processes has the master of /dev/pts/number.
func (b *Broker) OwnsTerminal(thread int, number string) bool {
	hasMaster := func(pid int) bool {
		for fd, target := range procfs.OpenFiles(pid) {
			if target != "/dev/ptmx" && target != "/dev/pts/ptmx" {
				continue
			}
			if strings.Contains(procfs.Read(pid, "fdinfo/"+fd), "\ntty-index:\t"+number+"\n") {
				return true
			}
		}
		return false
	}
	return hasMaster(thread) || slices.ContainsFunc(descendants(b.Root), hasMaster)
}

func descendsFrom(root, pid int) bool {
	for range maxTries {
		at := pid
		for at > 1 {
			at = procfs.ID(at, "PPid")
			if at == root {
				return true
			}
		}
		// The chain ends at 0 if an ancestor has ended meanwhile. Its children have a new parent by now.
		if at == 1 {
			return false
		}
	}
	return false
}

func descendants(root int) (found []int) {
	children := map[int][]int{}
	names, _ := procfs.Names("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			parent := procfs.ID(pid, "PPid")
			children[parent] = append(children[parent], pid)
		}
	}
	found = children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i]) // An ID that was reused during the listing could close a circle.
	}
	return found
}
