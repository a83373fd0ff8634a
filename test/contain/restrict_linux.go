package main

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/bpf"
)

// restrict confines the calling thread and the processes that the thread starts.
func restrict(namespaces bool) error {
	// Root may apply a filter without giving up setuid programs, and a container's runtime does so.
	if os.Geteuid() != 0 {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("set no_new_privs: %w", err)
		}
	}
	if _, err := bpf.Apply(filter(namespaces), 0); err != nil {
		return fmt.Errorf("apply the filter: %w", err)
	}
	if os.Geteuid() == 0 {
		return boundCapabilities()
	}
	return nil
}

// boundCapabilities leaves the programs that root runs only what Docker gives them.
func boundCapabilities() error {
	kept := []uintptr{
		unix.CAP_AUDIT_WRITE, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_MKNOD,
		unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETFCAP, unix.CAP_SETGID, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SYS_CHROOT,
	}
	for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
		if slices.Contains(kept, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	return nil
}

// filter refuses what Docker's default profile (github.com/moby/profiles) leaves off its list of allowed
// calls, other than those that are obsolete or belong to one architecture.
func filter(namespaces bool) bpf.Code {
	allow, refuse := bpf.Verdict(unix.SECCOMP_RET_ALLOW), bpf.Fail(unix.EPERM)
	code := slices.Concat(
		bpf.Load(bpf.Number),
		bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_CLONE3),
		bpf.Among(refuse,
			unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_PROCESS_MADVISE,
			unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT, unix.SYS_OPEN_BY_HANDLE_AT,
			unix.SYS_LSM_GET_SELF_ATTR, unix.SYS_LSM_SET_SELF_ATTR, unix.SYS_LSM_LIST_MODULES,
			unix.SYS_GET_MEMPOLICY, unix.SYS_SET_MEMPOLICY, unix.SYS_MBIND, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
			unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_SYSLOG,
			unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_REBOOT,
			unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_VHANGUP, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Among(refuse, unix.AF_VSOCK), allow), unix.SYS_SOCKET),
	)
	if namespaces {
		return append(code, allow...)
	}
	const newNamespace = unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWUSER |
		unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWCGROUP
	return slices.Concat(code,
		bpf.Among(refuse,
			unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_MOUNT_SETATTR,
			unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Branch(unix.BPF_JSET, newNamespace, refuse), allow), unix.SYS_CLONE),
		allow,
	)
}
