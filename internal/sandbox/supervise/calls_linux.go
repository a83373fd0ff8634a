package supervise

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/bpf"
)

// sys is a system call, or a family of calls that are treated alike.
type sys uint8

const (
	sysOther sys = iota
	sysOpen
	sysOpenat
	sysOpenat2
	sysCreat
	sysTruncate
	sysMkdir
	sysChange // These calls make any other write to one file.
	sysRename
	sysLink
	sysAttribute
	sysSigaction
	sysPtrace

	// The remaining calls are trapped only for confined commands, which run no 32-bit programs.
	sysRetouch
	sysSocket
	sysBind
	sysListen
	sysConnect
	sysSocketpair
	sysSendto
	sysKill
	sysTgkill
	sysSignal // These are the other calls that send a signal.
	sysTune   // These calls change a process's limits or scheduling.
	sysSetpriority
	sysFcntl
)

// abi is an index of [numbers].
type abi int

const (
	amd64 abi = iota
	i386
	arm64
	arm
)

// none stands for an argument that a call lacks, and for a call that an ABI lacks or that is not trapped there.
const none = -1

// numbers has a call's number in each ABI. Package unix has only those of the ABI that it is built for.
type numbers [4]int32

// signature says how to recognise a system call, and what it does to which file.
type signature struct {
	numbers numbers
	sys     sys
	op      sandbox.Op // op is 0 if the arguments decide.
	file    operand
}

var signatures = []signature{
	{numbers: numbers{2, 5, none, 5}, sys: sysOpen, file: name(0)},           // open
	{numbers: numbers{257, 295, 56, 322}, sys: sysOpenat, file: nameAt(0)},   // openat
	{numbers: numbers{437, 437, 437, 437}, sys: sysOpenat2, file: nameAt(0)}, // openat2
	{numbers: numbers{85, 8, none, 8}, sys: sysCreat, file: name(0)},         // creat

	{numbers: numbers{76, 92, 45, 92}, sys: sysTruncate, op: sandbox.Modify, file: name(0).as(asTarget)},     // truncate
	{numbers: numbers{none, 193, none, 193}, sys: sysChange, op: sandbox.Modify, file: name(0).as(asTarget)}, // truncate64
	{numbers: numbers{87, 10, none, 10}, sys: sysChange, op: sandbox.Remove, file: name(0)},                  // unlink
	{numbers: numbers{263, 301, 35, 328}, sys: sysChange, op: sandbox.Remove, file: nameAt(0)},               // unlinkat
	{numbers: numbers{84, 40, none, 40}, sys: sysChange, op: sandbox.Remove, file: name(0)},                  // rmdir
	{numbers: numbers{88, 83, none, 83}, sys: sysChange, op: sandbox.Create, file: name(1)},                  // symlink
	{numbers: numbers{266, 304, 36, 331}, sys: sysChange, op: sandbox.Create, file: nameAt(1)},               // symlinkat
	{numbers: numbers{83, 39, none, 39}, sys: sysMkdir, op: sandbox.Create, file: name(0)},                   // mkdir
	{numbers: numbers{258, 296, 34, 323}, sys: sysMkdir, op: sandbox.Create, file: nameAt(0)},                // mkdirat
	{numbers: numbers{133, 14, none, 14}, sys: sysChange, op: sandbox.Create, file: name(0)},                 // mknod
	{numbers: numbers{259, 297, 33, 324}, sys: sysChange, op: sandbox.Create, file: nameAt(0)},               // mknodat
	{numbers: numbers{90, 15, none, 15}, sys: sysChange, op: sandbox.Chmod, file: name(0).as(asTarget)},      // chmod
	{numbers: numbers{91, 94, 52, 94}, sys: sysChange, op: sandbox.Chmod, file: openFile()},                  // fchmod
	{numbers: numbers{268, 306, 53, 333}, sys: sysChange, op: sandbox.Chmod, file: nameAt(0).as(asTarget)},   // fchmodat
	{numbers: numbers{452, 452, 452, 452}, sys: sysChange, op: sandbox.Chmod, file: nameAt(0).flagsIn(3)},    // fchmodat2

	{numbers: numbers{82, 38, none, 38}, sys: sysRename, file: name(0)},                // rename
	{numbers: numbers{264, 302, 38, 329}, sys: sysRename, file: nameAt(0)},             // renameat
	{numbers: numbers{316, 353, 276, 382}, sys: sysRename, file: nameAt(0).flagsIn(4)}, // renameat2
	{numbers: numbers{86, 9, none, 9}, sys: sysLink, file: name(0)},                    // link
	{numbers: numbers{265, 303, 37, 330}, sys: sysLink, file: nameAt(0).flagsIn(4)},    // linkat

	{numbers: numbers{188, 226, 5, 226}, sys: sysAttribute, file: name(0).as(asTarget)},   // setxattr
	{numbers: numbers{189, 227, 6, 227}, sys: sysAttribute, file: name(0).as(asLink)},     // lsetxattr
	{numbers: numbers{190, 228, 7, 228}, sys: sysAttribute, file: openFile()},             // fsetxattr
	{numbers: numbers{463, 463, 463, 463}, sys: sysAttribute, file: nameAt(0).flagsIn(2)}, // setxattrat
	{numbers: numbers{197, 235, 14, 235}, sys: sysAttribute, file: name(0).as(asTarget)},  // removexattr
	{numbers: numbers{198, 236, 15, 236}, sys: sysAttribute, file: name(0).as(asLink)},    // lremovexattr
	{numbers: numbers{199, 237, 16, 237}, sys: sysAttribute, file: openFile()},            // fremovexattr
	{numbers: numbers{466, 466, 466, 466}, sys: sysAttribute, file: nameAt(0).flagsIn(2)}, // removexattrat

	{numbers: numbers{132, none, none, none}, sys: sysRetouch, op: sandbox.Retouch, file: name(0).as(asTarget)},                        // utime
	{numbers: numbers{235, none, none, none}, sys: sysRetouch, op: sandbox.Retouch, file: name(0).as(asTarget)},                        // utimes
	{numbers: numbers{261, none, none, none}, sys: sysRetouch, op: sandbox.Retouch, file: nameAt(0).with(unix.AT_EMPTY_PATH)},          // futimesat
	{numbers: numbers{280, none, 88, none}, sys: sysRetouch, op: sandbox.Retouch, file: nameAt(0).with(unix.AT_EMPTY_PATH).flagsIn(3)}, // utimensat
	{numbers: numbers{92, none, none, none}, sys: sysRetouch, op: sandbox.Retouch, file: name(0).as(asTarget)},                         // chown
	{numbers: numbers{94, none, none, none}, sys: sysRetouch, op: sandbox.Retouch, file: name(0).as(asLink)},                           // lchown
	{numbers: numbers{93, none, 55, none}, sys: sysRetouch, op: sandbox.Retouch, file: openFile()},                                     // fchown
	{numbers: numbers{260, none, 54, none}, sys: sysRetouch, op: sandbox.Retouch, file: nameAt(0).flagsIn(4)},                          // fchownat

	{numbers: numbers{13, none, 134, none}, sys: sysSigaction},    // rt_sigaction
	{numbers: numbers{101, none, 117, none}, sys: sysPtrace},      // ptrace
	{numbers: numbers{41, none, 198, none}, sys: sysSocket},       // socket
	{numbers: numbers{49, none, 200, none}, sys: sysBind},         // bind
	{numbers: numbers{50, none, 201, none}, sys: sysListen},       // listen
	{numbers: numbers{42, none, 203, none}, sys: sysConnect},      // connect
	{numbers: numbers{53, none, 199, none}, sys: sysSocketpair},   // socketpair
	{numbers: numbers{44, none, 206, none}, sys: sysSendto},       // sendto
	{numbers: numbers{62, none, 129, none}, sys: sysKill},         // kill
	{numbers: numbers{234, none, 131, none}, sys: sysTgkill},      // tgkill
	{numbers: numbers{200, none, 130, none}, sys: sysSignal},      // tkill
	{numbers: numbers{129, none, 138, none}, sys: sysSignal},      // rt_sigqueueinfo
	{numbers: numbers{297, none, 240, none}, sys: sysSignal},      // rt_tgsigqueueinfo
	{numbers: numbers{302, none, 261, none}, sys: sysTune},        // prlimit64
	{numbers: numbers{203, none, 122, none}, sys: sysTune},        // sched_setaffinity
	{numbers: numbers{144, none, 119, none}, sys: sysTune},        // sched_setscheduler
	{numbers: numbers{141, none, 140, none}, sys: sysSetpriority}, // setpriority
	{numbers: numbers{72, none, 25, none}, sys: sysFcntl},         // fcntl
}

func (a abi) auditArch() uint32 {
	return [...]uint32{unix.AUDIT_ARCH_X86_64, unix.AUDIT_ARCH_I386, unix.AUDIT_ARCH_AARCH64, unix.AUDIT_ARCH_ARM}[a]
}

// abis gives this machine's own ABI, and that of the 32-bit programs that it can run.
func abis() (native, compat abi) {
	if runtime.GOARCH == "arm64" {
		return arm64, arm
	}
	return amd64, i386
}

// numbersOf leaves out the calls that the ABI lacks.
func (a abi) numbersOf(calls ...sys) (found []uint32) {
	for _, s := range signatures {
		if slices.Contains(calls, s.sys) && s.numbers[a] != none {
			found = append(found, uint32(s.numbers[a]))
		}
	}
	return found
}

func (a abi) identify(number int32) signature {
	number &^= bpf.X32Bit // The calls that write have the same numbers in x32 as in amd64.
	for i := range signatures {
		if signatures[i].numbers[a] == number {
			return signatures[i]
		}
	}
	return signature{}
}
