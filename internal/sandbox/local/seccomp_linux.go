package local

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/bpf"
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

// filterCalls applies the filter to this thread alone.
func filterCalls(landlock int) error {
	arch, err := auditArch()
	if err != nil {
		return err
	}
	if _, err := bpf.Apply(callFilter(arch, landlock >= landlockSockets), 0); err != nil {
		return fmt.Errorf("apply the seccomp filter: %w", err)
	}
	return nil
}

// callFilter refuses the calls that reach past the namespaces with no
// capability, or that would win capabilities back.
func callFilter(arch uint32, unixSockets bool) bpf.Code {
	families := []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} // each is bound to its namespace, unlike vsock
	pairs := []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}
	if unixSockets { // else nothing would keep them from the host's, and a datagram pair can send anywhere
		families, pairs = append(families, unix.AF_UNIX), append(pairs, unix.SOCK_DGRAM)
	}
	allowed := bpf.Verdict(unix.SECCOMP_RET_ALLOW)
	return slices.Concat(
		bpf.Load(bpf.Arch), bpf.Unless(arch, bpf.Fail(unix.ENOSYS)),
		bpf.Load(bpf.Number), bpf.Branch(unix.BPF_JGE, bpf.X32Bit, bpf.Fail(unix.ENOSYS)),

		// A filter cannot see the arguments of these, and programs do without them.
		bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER),
		bpf.Among(bpf.Fail(unix.EPERM),
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_SETNS, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_MOUNT_SETATTR, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_OPEN_BY_HANDLE_AT,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Branch(unix.BPF_JSET, unix.CLONE_NEWUSER, bpf.Fail(unix.EPERM)), allowed),
			unix.SYS_CLONE, unix.SYS_UNSHARE),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(1)), bpf.Among(bpf.Fail(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX), allowed), unix.SYS_IOCTL),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Among(allowed, families...), bpf.Fail(unix.EACCES)), unix.SYS_SOCKET),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Unless(unix.AF_UNIX, bpf.Fail(unix.EACCES)),
			bpf.Load(bpf.Arg(1)), bpf.Without(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK), bpf.Among(allowed, pairs...), bpf.Fail(unix.EACCES)),
			unix.SYS_SOCKETPAIR),
		allowed,
	)
}
