package limit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

const (
	cgroupRoot = "/sys/fs/cgroup"

	// ownLeaf is where belay moves itself, since a cgroup that has processes cannot limit those below it.
	ownLeaf       = "belay"
	sessionPrefix = "session-"

	// abandonedAfter is the age from which an empty cgroup is no longer waiting to be joined.
	abandonedAfter = time.Minute

	// maxAncestors ends a search through parents that were read at different moments, and so could form a cycle.
	maxAncestors = 64
)

// Cgroup is the folder of the cgroup in which the kernel holds one session to its limits, or "" if it has none.
type Cgroup string

// NewCgroup makes a cgroup with these limits, if belay was started in one that is delegated to it alone.
// It never makes one elsewhere, where commands would escape the limits that belay itself is under.
func NewCgroup(s Set) Cgroup {
	if s.Memory == None && s.Processes == None {
		return ""
	}
	tree, ok := prepareTree()
	if !ok {
		return ""
	}
	removeAbandoned(tree)
	dir, err := os.MkdirTemp(tree, sessionPrefix)
	if err != nil {
		return ""
	}
	if errors.Join(writeLimit(dir+"/memory.max", s.Memory), writeLimit(dir+"/pids.max", s.Tasks())) != nil {
		Cgroup(dir).Remove()
		return ""
	}
	if s.Memory != None {
		_ = writeLimit(dir+"/memory.swap.max", 0) // The file is missing if the kernel does not count swap.
	}
	return Cgroup(dir)
}

// Join moves this process into the cgroup, where its children will then start.
func (c Cgroup) Join() error { return writeText(string(c)+"/cgroup.procs", "0") }

// Expose has the kernel end a process or its descendants, rather than their parent, when memory runs out.
func (Cgroup) Expose(pid int) { _ = writeText(procfs.Path(pid, "oom_score_adj"), "1000") }

// Kills counts the processes that the kernel has ended for lack of memory.
func (c Cgroup) Kills() int64 { return sumFields(readText(string(c)+"/memory.events"), "oom_kill ") }

// Remove removes the cgroup if it is empty.
func (c Cgroup) Remove() { _ = unix.Rmdir(string(c)) }

// ownCgroup gives the folder of this process's cgroup of version 2, or "".
func ownCgroup() string {
	for line := range strings.Lines(readText("/proc/self/cgroup")) {
		if path, ok := strings.CutPrefix(line, "0::"); ok {
			return filepath.Join(cgroupRoot, strings.TrimSpace(path))
		}
	}
	return ""
}

// prepareTree gives the delegated cgroup, ready to have limited ones made in it.
func prepareTree() (tree string, ok bool) {
	tree = strings.TrimSuffix(ownCgroup(), "/"+ownLeaf)
	controllers := readText(tree + "/cgroup.controllers")
	canLimit := strings.Contains(controllers, "memory") && strings.Contains(controllers, "pids")
	if !canLimit || !isDelegated(tree) {
		return "", false
	}
	pids := strings.Fields(readText(tree + "/cgroup.procs"))
	for _, pid := range pids {
		if !isOurs(pid) {
			return "", false
		}
	}
	_ = os.Mkdir(tree+"/"+ownLeaf, 0o755)
	for _, pid := range pids {
		_ = writeText(tree+"/"+ownLeaf+"/cgroup.procs", pid) // If a process stays behind, the next write fails.
	}
	return tree, writeText(tree+"/cgroup.subtree_control", "+memory +pids") == nil
}

// isDelegated goes by the owner or, since root can write to any cgroup, by the mark that systemd sets for Delegate=yes.
func isDelegated(dir string) bool {
	if uid := os.Geteuid(); uid != 0 {
		var st unix.Stat_t
		return unix.Stat(dir, &st) == nil && int(st.Uid) == uid
	}
	for _, name := range []string{"trusted.delegate", "user.delegate"} {
		var value [1]byte
		if _, err := unix.Getxattr(dir, name, value[:]); err == nil && value[0] == '1' {
			return true
		}
	}
	return false
}

// isOurs reports whether a process is this one or a descendant of it.
func isOurs(name string) bool {
	pid, _ := strconv.Atoi(name)
	for range maxAncestors {
		if pid == 0 || pid == os.Getpid() {
			return pid != 0
		}
		pid = procfs.ID(pid, "PPid")
	}
	return false
}

// removeAbandoned removes the cgroups that a belay which was killed has left.
func removeAbandoned(tree string) {
	entries, _ := os.ReadDir(tree)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), sessionPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			Cgroup(tree + "/" + entry.Name()).Remove()
		}
	}
}

func writeLimit(path string, most int64) error {
	if most == None {
		return nil
	}
	return writeText(path, strconv.FormatInt(most, 10))
}

func writeText(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// readText gives "" for a file that cannot be read.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// sumFields adds up the numbers that follow some names, each at the start of a line.
func sumFields(text string, names ...string) (sum int64) {
	for _, name := range names {
		var n int64
		_, rest, _ := strings.Cut(text, "\n"+name)
		_, _ = fmt.Sscan(rest, &n)
		sum += n
	}
	return sum
}
