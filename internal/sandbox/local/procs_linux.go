package local

import (
	"bytes"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

func readSelf() (proc, bool) { return readProc("self") }

func isAlive(pid int) bool {
	_, ok := readProc(strconv.Itoa(pid))
	return ok
}

// readProcs lists /proc again whenever a process has just ended: one that forks
// and exits while the rows are being read would otherwise hide its child.
func readProcs() (map[int]proc, error) {
	table, tried := map[int]proc{}, map[string]bool{}
	for round, again := 0, true; again && round < 4; round++ {
		names, err := procfs.Names("/proc")
		if err != nil {
			return nil, err
		}
		again = false
		for _, name := range names {
			if name[0] > '9' || tried[name] {
				continue
			}
			tried[name] = true
			if p, ok := readProc(name); ok {
				table[p.pid] = p
			} else {
				again = true
			}
		}
	}
	// A row whose parent has ended was read before it was adopted.
	for pid, p := range table {
		if _, ok := table[p.parent]; !ok && p.parent != 0 {
			if p, ok := readProc(strconv.Itoa(pid)); ok {
				table[pid] = p
			}
		}
	}
	return table, nil
}

// readProc reads a process's row, and reports false if it has ended.
func readProc(name string) (proc, bool) {
	fd, err := unix.Open("/proc/"+name+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return proc{}, false
	}
	defer closeFD(fd)
	var buf [1024]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return proc{}, false
	}
	// The line is "pid (name) state ...", and the name may hold any character.
	line := buf[:n]
	pid, _, _ := bytes.Cut(line, []byte(" "))
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	const state, parent, group, session, threads, born = 0, 1, 2, 3, 17, 19
	if len(fields) <= born {
		return proc{}, false
	}
	// A process whose first thread has exited shows as a zombie while others run.
	isZombie := fields[state] == "Z" && number(fields[threads]) <= 1
	if fields[state] == "X" || isZombie {
		return proc{}, false
	}
	return proc{
		procID: procID{pid: number(string(pid)), born: int64(number(fields[born]))},
		parent: number(fields[parent]), group: number(fields[group]), session: number(fields[session]),
	}, true
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// readEnviron uses a single read, as an exec between two would cut it short.
func readEnviron(pid int) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/environ", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeFD(fd)
	for size := 16 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n, err := unix.Pread(fd, buf, 0); n < size {
			return buf[:max(n, 0)], err
		}
	}
}
