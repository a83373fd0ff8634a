// Package procfs reads what Linux's /proc says of processes. It finds nothing for a process that has ended,
// or on a system with no /proc. The package changes nothing, and imports nothing of belay's.
package procfs

import (
	"os"
	"strconv"
	"strings"
)

// Path gives the path of an entry in a process's or a thread's folder.
func Path(pid int, entry string) string { return "/proc/" + strconv.Itoa(pid) + "/" + entry }

// Read gives the text of such an entry.
func Read(pid int, entry string) string {
	data, _ := os.ReadFile(Path(pid, entry))
	return string(data)
}

// Names lists a folder, in no order.
func Names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}

// OpenFiles gives what each of a process's descriptors leads to.
func OpenFiles(pid int) map[string]string {
	targets := map[string]string{}
	fds, _ := Names(Path(pid, "fd"))
	for _, fd := range fds {
		targets[fd], _ = os.Readlink(Path(pid, "fd/"+fd))
	}
	return targets
}

// IDs gives a row of a thread's status, such as NSpid or NSsid: one ID for each PID
// namespace, from this process's own to the thread's.
func IDs(thread int, row string) (ids []int) {
	_, rest, _ := strings.Cut(Read(thread, "status"), "\n"+row+":")
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		id, _ := strconv.Atoi(field)
		ids = append(ids, id)
	}
	return ids
}

// ID gives a row of a thread's status that has one ID, such as PPid, or else 0.
func ID(thread int, row string) int {
	if ids := IDs(thread, row); len(ids) > 0 {
		return ids[0]
	}
	return 0
}
