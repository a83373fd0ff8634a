package supervise

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/bpf"
)

// sys names a system call, whatever its number in the caller's ABI.
type sys uint8

const (
	sysOther sys = iota
	sysOpen
	sysOpenat
	sysOpenat2
	sysCreat
	sysTruncate
	sysTruncate64
	sysUnlink
	sysUnlinkat
	sysRmdir
	sysRename
	sysRenameat
	sysRenameat2
	sysLink
	sysLinkat
	sysSymlink
	sysSymlinkat
	sysMkdir
	sysMkdirat
	sysMknod
	sysMknodat
	sysChmod
	sysFchmod
	sysFchmodat
	sysFchmodat2
	sysSetxattr
	sysLsetxattr
	sysFsetxattr
	sysSetxattrat
	sysRemovexattr
	sysLremovexattr
	sysFremovexattr
	sysRemovexattrat
	sysSigaction
	sysPtrace

	// The remaining calls are trapped only for confined commands, which run no 32-bit programs.
	sysUtime
	sysUtimes
	sysFutimesat
	sysUtimensat
	sysChown
	sysLchown
	sysFchown
	sysFchownat
	sysSocket
	sysBind
	sysListen
	sysConnect
	sysSocketpair
	sysSendto
	sysKill
	sysTkill
	sysTgkill
	sysSigqueue
	sysTgsigqueue
	sysPrlimit
	sysSetpriority
	sysSetaffinity
	sysSetscheduler
	sysFcntl
)

// abi is a column of [numbers].
type abi int

const (
	amd64 abi = iota
	i386
	arm64
	arm
)

// none stands for a call that an ABI lacks, or that is not trapped there.
const none = -1

// numbers is written out because package unix has only those of the ABI that it is built for.
var numbers = [...][4]int32{
	sysOther:         {none, none, none, none},
	sysOpen:          {2, 5, none, 5},
	sysOpenat:        {257, 295, 56, 322},
	sysOpenat2:       {437, 437, 437, 437},
	sysCreat:         {85, 8, none, 8},
	sysTruncate:      {76, 92, 45, 92},
	sysTruncate64:    {none, 193, none, 193},
	sysUnlink:        {87, 10, none, 10},
	sysUnlinkat:      {263, 301, 35, 328},
	sysRmdir:         {84, 40, none, 40},
	sysRename:        {82, 38, none, 38},
	sysRenameat:      {264, 302, 38, 329},
	sysRenameat2:     {316, 353, 276, 382},
	sysLink:          {86, 9, none, 9},
	sysLinkat:        {265, 303, 37, 330},
	sysSymlink:       {88, 83, none, 83},
	sysSymlinkat:     {266, 304, 36, 331},
	sysMkdir:         {83, 39, none, 39},
	sysMkdirat:       {258, 296, 34, 323},
	sysMknod:         {133, 14, none, 14},
	sysMknodat:       {259, 297, 33, 324},
	sysChmod:         {90, 15, none, 15},
	sysFchmod:        {91, 94, 52, 94},
	sysFchmodat:      {268, 306, 53, 333},
	sysFchmodat2:     {452, 452, 452, 452},
	sysSetxattr:      {188, 226, 5, 226},
	sysLsetxattr:     {189, 227, 6, 227},
	sysFsetxattr:     {190, 228, 7, 228},
	sysSetxattrat:    {463, 463, 463, 463},
	sysRemovexattr:   {197, 235, 14, 235},
	sysLremovexattr:  {198, 236, 15, 236},
	sysFremovexattr:  {199, 237, 16, 237},
	sysRemovexattrat: {466, 466, 466, 466},
	sysSigaction:     {13, none, 134, none},
	sysPtrace:        {101, none, 117, none},
	sysUtime:         {132, none, none, none},
	sysUtimes:        {235, none, none, none},
	sysFutimesat:     {261, none, none, none},
	sysUtimensat:     {280, none, 88, none},
	sysChown:         {92, none, none, none},
	sysLchown:        {94, none, none, none},
	sysFchown:        {93, none, 55, none},
	sysFchownat:      {260, none, 54, none},
	sysSocket:        {41, none, 198, none},
	sysBind:          {49, none, 200, none},
	sysListen:        {50, none, 201, none},
	sysConnect:       {42, none, 203, none},
	sysSocketpair:    {53, none, 199, none},
	sysSendto:        {44, none, 206, none},
	sysKill:          {62, none, 129, none},
	sysTkill:         {200, none, 130, none},
	sysTgkill:        {234, none, 131, none},
	sysSigqueue:      {129, none, 138, none},
	sysTgsigqueue:    {297, none, 240, none},
	sysPrlimit:       {302, none, 261, none},
	sysSetpriority:   {141, none, 140, none},
	sysSetaffinity:   {203, none, 122, none},
	sysSetscheduler:  {144, none, 119, none},
	sysFcntl:         {72, none, 25, none},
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
	for _, call := range calls {
		if number := numbers[call][a]; number != none {
			found = append(found, uint32(number))
		}
	}
	return found
}

// between lists the calls from one to another, both included.
func between(first, last sys) (calls []sys) {
	for call := first; call <= last; call++ {
		calls = append(calls, call)
	}
	return calls
}

func (a abi) identify(number int32) sys {
	number &^= bpf.X32Bit // The calls that write have the same numbers in x32 as in amd64.
	for call := range numbers {
		if numbers[call][a] == number {
			return sys(call)
		}
	}
	return sysOther
}
