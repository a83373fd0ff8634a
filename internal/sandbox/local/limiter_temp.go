package local

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/sandbox/procfs"
)

const (
	// fewEntries is the most that are measured while a command's result waits.
	fewEntries = 256

	// timeToAppear is how long a path may be missing, since it is added just before a command makes it.
	timeToAppear = 5 * time.Second
)

// tempSpace is where a session's temporary files are. It is empty if commands are not confined.
type tempSpace struct {
	// mount is a file system that has the limit as its size, so that the kernel holds it. It does not change.
	mount string

	mu      sync.Mutex
	added   map[string]time.Time // added holds the files and folders that are measured if there is no mount.
	used    int64
	entries int
	due     time.Time
}

// add has a file or folder count towards the limit.
func (t *tempSpace) add(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.added == nil {
		t.added = map[string]time.Time{}
	}
	t.added[path] = time.Now()
}

// paths gives the added paths. It forgets those that have gone, since someone else may take their names.
func (t *tempSpace) paths() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.added, func(path string, at time.Time) bool { return time.Since(at) > timeToAppear && !exists(path) })
	return slices.Collect(maps.Keys(t.added))
}

// isFull reports whether the mount has no room for another page or file.
func (t *tempSpace) isFull() bool {
	var st unix.Statfs_t
	return unix.Statfs(t.mount, &st) == nil && (st.Bavail == 0 || st.Ffree == 0)
}

// measure reports whether the paths take more than the limit, and more than before.
// A command that only reads or removes files may therefore run while they are over it.
func (t *tempSpace) measure(most int64, maxEntries int) (overfilled bool) {
	began := time.Now()
	used, entries := limit.DiskUsage(t.paths(), maxEntries)
	rest := restFactor * time.Since(began)

	t.mu.Lock()
	defer t.mu.Unlock()
	overfilled = used > most && used > t.used
	t.used, t.entries = used, entries
	t.due = time.Now().Add(max(timeToFill(most-used), rest))
	return overfilled
}

func (t *tempSpace) state() (isDue, isSmall bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !time.Now().Before(t.due), t.entries < fewEntries
}

// pollTemp measures without the helper's lock, since a large tree takes long.
func (l *limiter) pollTemp() {
	if l.limits.Tmp == limit.None {
		return
	}
	isDue, _ := l.temp.state()
	switch {
	case l.temp.mount != "" && l.temp.isFull():
		l.h.mu.Lock()
		defer l.h.mu.Unlock()
		l.tellTempIsFull()
	case l.temp.mount == "" && isDue && l.temp.measure(l.limits.Tmp, math.MaxInt):
		l.h.mu.Lock()
		defer l.h.mu.Unlock()
		l.h.census.count(l.h.families())
		if c := l.tempWriter(); c != nil {
			l.stop(c.family, "tmp", l.tempOverfilled())
		}
	}
}

func (l *limiter) checkTempAtExit(c *command) {
	if l.limits.Tmp == limit.None {
		return
	}
	_, isSmall := l.temp.state()
	switch {
	case l.temp.mount != "" && l.temp.isFull():
		l.tellTempIsFull()
	case l.temp.mount == "" && isSmall && !c.isBeingKilled() && l.temp.measure(l.limits.Tmp, fewEntries):
		r := l.tempOverfilled()
		l.h.tell(reply{ID: c.id, Refusal: &r})
	}
}

// tempWriter gives the command that has the largest temporary file open or, if none has one, the newest.
func (l *limiter) tempWriter() (writer *command) {
	paths := l.temp.paths()
	var largest int64
	for _, c := range l.h.commands {
		if c.isBeingKilled() {
			return nil // What has grown may still be this command's doing.
		}
		var open []string
		for _, p := range c.members {
			open = slices.AppendSeq(open, maps.Values(procfs.OpenFiles(p.pid)))
		}
		open = slices.DeleteFunc(open, func(path string) bool { return !sandbox.Within(path, paths) })
		size, _ := limit.DiskUsage(open, fewEntries)
		winsTie := writer != nil && size == largest && c.began.After(writer.began)
		if writer == nil || size > largest || winsTie {
			writer, largest = c, size
		}
	}
	return writer
}

func (l *limiter) tellTempIsFull() {
	l.tellAll("tmp", sandbox.Refusal{
		What:   "/tmp and /dev/shm are full, at the session's limit of " + limit.Size(l.limits.Tmp),
		Remedy: tempRemedy,
	})
}

func (l *limiter) tempOverfilled() sandbox.Refusal {
	return sandbox.Refusal{
		What:   "the session's files in /tmp and $TMPDIR went over their limit of " + limit.Size(l.limits.Tmp),
		Remedy: tempRemedy,
	}
}
