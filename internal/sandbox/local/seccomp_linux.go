package local

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/bpf"
)

func auditArch() (uint32, error) {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64, nil
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64, nil
	}
	return 0, fmt.Errorf("there is no seccomp filter for %s, only for amd64 and arm64", runtime.GOARCH)
}

// filterOptions says what else confines the commands that a filter is for.
type filterOptions struct {
	landlock   int  // landlock is the ABI.
	isolated   bool // isolated says that the commands have namespaces.
	supervised bool
	brokered   bool // brokered says that belay makes the commands' connections.
}

// filterCalls applies the filter to this thread alone.
func filterCalls(o filterOptions) error {
	arch, err := auditArch()
	if err != nil {
		return err
	}
	if _, err := bpf.Apply(callFilter(arch, o), 0); err != nil {
		return fmt.Errorf("apply the seccomp filter: %w", err)
	}
	return nil
}

// callFilter refuses the calls that reach past the confinement with no
// capability, or that would win capabilities back.
func callFilter(arch uint32, o filterOptions) bpf.Code {
	var supervised, onHost bpf.Code
	if o.supervised {
		// ssh-agent and its like hide their memory, and belay could then neither save for them
		// nor connect them. So the call succeeds and does nothing.
		ifHiding := slices.Concat(bpf.Load(bpf.Arg(1)), bpf.Among(bpf.Fail(0), 0), bpf.Allow())
		supervised = whenArgument(unix.SYS_PRCTL, 0, ifHiding, unix.PR_SET_DUMPABLE)
	}
	if !o.isolated {
		onHost = hostFilter(o.landlock)
	}
	return slices.Concat(
		bpf.Load(bpf.Arch), bpf.Unless(arch, bpf.Fail(unix.ENOSYS)),
		bpf.Load(bpf.Number), bpf.Branch(unix.BPF_JGE, bpf.X32Bit, bpf.Fail(unix.ENOSYS)),

		// A filter cannot see the arguments of these calls, and programs do without them.
		bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER),
		bpf.Among(bpf.Fail(unix.EPERM),
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_SETNS, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_MOUNT_SETATTR, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_OPEN_BY_HANDLE_AT,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG),
		whenFlag(0, unix.CLONE_NEWUSER, bpf.Fail(unix.EPERM), unix.SYS_CLONE, unix.SYS_UNSHARE),
		whenArgument(unix.SYS_IOCTL, 1, bpf.Fail(unix.EPERM), refusedRequests(o.isolated)...),
		socketFilter(o), supervised, onHost, bpf.Allow(),
	)
}

// whenArgument decides a call: by a piece if an argument is one of some values, and else by allowing it.
func whenArgument(call uint32, arg int, then bpf.Code, values ...uint32) bpf.Code {
	return bpf.Among(slices.Concat(bpf.Load(bpf.Arg(arg)), bpf.Among(then, values...), bpf.Allow()), call)
}

// whenFlag decides some calls: by a piece if an argument has a flag, and else by allowing them.
func whenFlag(arg int, flag uint32, then bpf.Code, calls ...uint32) bpf.Code {
	return bpf.Among(slices.Concat(bpf.Load(bpf.Arg(arg)), bpf.Branch(unix.BPF_JSET, flag, then), bpf.Allow()), calls...)
}

// refusedRequests are those of ioctl that type into a terminal and, on the host,
// those that aim SIGIO at a process or change a file through a descriptor for reading.
func refusedRequests(isolated bool) []uint32 {
	const setOwner, setAttributes = 0x8901, 0x401c5820 // These are FIOSETOWN and FS_IOC_FSSETXATTR.
	requests := []uint32{unix.TIOCSTI, unix.TIOCLINUX}
	if isolated {
		return requests
	}
	return append(requests, setOwner, unix.SIOCSPGRP, unix.FS_IOC_SETFLAGS, setAttributes, unix.FS_IOC_ENABLE_VERITY)
}

// socketFilter allows only the sockets that something keeps from the host's.
func socketFilter(o filterOptions) bpf.Code {
	refuse := bpf.Fail(unix.EACCES)
	byKind := func(datagrams bool) bpf.Code {
		kinds := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
		if datagrams {
			kinds = append(kinds, unix.SOCK_DGRAM)
		}
		return slices.Concat(bpf.Load(bpf.Arg(1)), bpf.Without(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK), bpf.Among(bpf.Allow(), kinds...), refuse)
	}
	// A datagram names its own destination, which only Landlock can check. The broker refuses a pair itself, to tell the model.
	landlocked := o.isolated && o.landlock >= landlockSockets
	local, netlink := refuse, bpf.Allow()
	if landlocked || o.brokered {
		local = byKind(landlocked)
	}
	if !o.isolated { // These two protocols only list addresses and sockets.
		netlink = slices.Concat(bpf.Load(bpf.Arg(2)), bpf.Among(bpf.Allow(), unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG), refuse)
	}
	socket := slices.Concat(
		bpf.Load(bpf.Arg(0)),
		bpf.Among(bpf.Allow(), unix.AF_INET, unix.AF_INET6),
		bpf.Among(netlink, unix.AF_NETLINK),
		bpf.Among(local, unix.AF_UNIX),
		refuse,
	)
	pair := slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Unless(unix.AF_UNIX, refuse), byKind(landlocked || o.brokered))
	return slices.Concat(bpf.Among(socket, unix.SYS_SOCKET), bpf.Among(pair, unix.SYS_SOCKETPAIR))
}

// hostFilter refuses the ways round the broker and the fence.
func hostFilter(landlock int) bpf.Code {
	const fileSetattr = 469
	code := slices.Concat(
		// This flag connects without a call to connect.
		whenFlag(3, unix.MSG_FASTOPEN, bpf.Fail(unix.EOPNOTSUPP), unix.SYS_SENDTO, unix.SYS_SENDMMSG),
		whenFlag(2, unix.MSG_FASTOPEN, bpf.Fail(unix.EOPNOTSUPP), unix.SYS_SENDMSG),
		// These calls name a process by a descriptor or in memory, which could change after a check. Programs fall back on kill.
		bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_PIDFD_SEND_SIGNAL),
		whenArgument(unix.SYS_FCNTL, 1, bpf.Fail(unix.EPERM), unix.F_SETOWN_EX),
		bpf.Among(bpf.Fail(unix.ENOSYS), fileSetattr),
	)
	if landlock >= landlockTruncate {
		return code
	}
	// Here O_TRUNC empties any file, unless the open is also for writing.
	emptiesOnly := func(flagsArg int) bpf.Code {
		return slices.Concat(
			bpf.Load(bpf.Arg(flagsArg)), bpf.Without(^uint32(unix.O_TRUNC|unix.O_ACCMODE)),
			bpf.Among(bpf.Fail(unix.EACCES), unix.O_TRUNC|unix.O_RDONLY, unix.O_TRUNC|unix.O_ACCMODE), bpf.Allow())
	}
	code = slices.Concat(code, bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_OPENAT2), bpf.Among(emptiesOnly(2), unix.SYS_OPENAT))
	if runtime.GOARCH == "amd64" {
		const open = 2 // Only amd64 has this call.
		code = slices.Concat(code, bpf.Among(emptiesOnly(1), open))
	}
	return code
}
