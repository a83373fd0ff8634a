package local

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// proc is a live row of the process table.
type proc struct {
	procID
	parent, group, session int
}

// procID tells a process from a later one with the same PID.
type procID struct {
	pid  int
	born int64 // born is in a unit that only has to be ordered.
}

// family is the processes of one command.
type family struct {
	id      string
	shell   int    // shell is the shell's PID, and also the ID of its session and group. It is 0 if unknown.
	members []proc // members are as of the last count.
	usage   usage  // usage is the limiter's.
}

// mark is the environment entry by which a command's processes are known after
// they have left both its session and their parent.
func mark(id string) string { return "BELAY_COMMAND=" + id }

// signal sends to the shell's group as one, so that no fork there slips past.
func (f *family) signal(sig unix.Signal) {
	inGroup := false
	for _, p := range f.members {
		switch {
		case p.group == f.shell && f.shell > 1: // Groups 0 and 1 would mean "mine" and "all".
			inGroup = true
		case p.pid > 1:
			_ = unix.Kill(p.pid, sig)
		}
	}
	if inGroup {
		_ = unix.Kill(-f.shell, sig)
	}
}

// census sorts processes into families.
type census struct {
	self proc

	// strays are descendants of this process that cannot be traced to a command.
	strays *family

	// known holds the last count. A process stays in the family it was once seen in.
	known map[procID]sighting
}

type sighting struct {
	family *family
	first  time.Time
}

func newCensus() (*census, error) {
	self, ok := readSelf()
	if !ok || self.pid != os.Getpid() {
		return nil, errors.New("this process is not in the table; is /proc mounted for its PID namespace?")
	}
	return &census{self: self, strays: &family{}}, nil
}

// reset records that no process is left.
func (c *census) reset(families []*family) {
	for _, f := range families {
		f.members = nil
	}
	c.strays.members, c.known = nil, nil
}

// count finds the members of each family, and the strays. If the process table
// cannot be read, the last count stands.
func (c *census) count(families []*family) {
	for range 4 {
		table, err := readProcs()
		if err != nil {
			return
		}
		t := tally{census: c, families: families, table: table, placed: map[int]*family{c.self.pid: nil}}
		t.record()
		if !t.stale {
			return
		}
	}
}

// straySince reports whether a stray has turned up since a moment, and so may
// come from a command that began then.
func (c *census) straySince(t time.Time) bool {
	return slices.ContainsFunc(c.strays.members, func(p proc) bool { return c.known[p.procID].first.After(t) })
}

// killAll kills families until they are empty, or have shown that they cannot be.
func (c *census) killAll(families []*family) {
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(stopPoll) {
		c.count(families)
		left := 0
		for _, f := range families {
			f.signal(unix.SIGKILL)
			left += len(f.members)
		}
		if left == 0 {
			return
		}
	}
}

// sweep kills, from belay, the commands of a helper that died outside a
// namespace. It leaves strays alone, which here are belay's other children.
func sweep(families []*family) {
	if c, err := newCensus(); err == nil {
		c.killAll(families)
	}
}

// maxExecWait bounds the delay that a process with no environment can cause.
const maxExecWait = 100 * time.Millisecond

// tally is one pass over the process table.
type tally struct {
	*census
	families []*family
	table    map[int]proc
	placed   map[int]*family

	// stale is set when a process ended before it could be placed. It may have
	// left a child that is not in the table, as in a double fork.
	stale bool

	waited time.Duration
}

func (t *tally) record() {
	now, found := time.Now(), map[procID]sighting{}
	members := map[*family][]proc{}
	for _, p := range t.table {
		fam := t.familyOf(p)
		if fam == nil {
			continue
		}
		first := now
		if last, ok := t.known[p.procID]; ok {
			first = last.first
		}
		found[p.procID] = sighting{fam, first}
		members[fam] = append(members[fam], p)
	}
	for _, f := range t.families {
		f.members = members[f]
	}
	t.strays.members, t.known = members[t.strays], found
}

// familyOf places a process by the last count or its session, else by its
// parent, else by its mark. It gives nil for a process that comes from no command.
func (t *tally) familyOf(p proc) *family {
	if fam, ok := t.placed[p.pid]; ok || p.born < t.self.born {
		return fam
	}
	t.placed[p.pid] = nil // Rows that were read at different moments could form a cycle.
	fam := t.find(func(f *family) bool {
		return t.known[p.procID].family == f || f.shell > 1 && p.session == f.shell
	})
	parent, hasParent := t.table[p.parent]
	if fam == nil && hasParent {
		fam = t.familyOf(parent)
	}
	if fam == nil && p.parent == t.self.pid {
		fam = t.strays
	}
	// Where this process adopts no orphans, an older process does.
	mayBeOrphan := !hasParent || parent.born <= t.self.born
	if fam == t.strays || fam == nil && mayBeOrphan {
		fam = cmp.Or(t.familyByMark(p, fam == t.strays), fam)
	}
	t.placed[p.pid] = fam
	return fam
}

func (t *tally) familyByMark(p proc, descendant bool) *family {
	_, seen := t.known[p.procID]
	newcomer := descendant && !seen
	env, err := readEnviron(p.pid)
	// The environment reads as empty for a moment during exec, which is just
	// what a new daemon is likely to be doing.
	for newcomer && err == nil && len(env) == 0 && t.waited < maxExecWait && isAlive(p.pid) {
		time.Sleep(time.Millisecond)
		t.waited += time.Millisecond
		env, err = readEnviron(p.pid)
	}
	fam := t.find(func(f *family) bool { return bytes.Contains(env, []byte(mark(f.id)+"\x00")) })
	// The environment also goes as a process begins to exit, before the process shows as a zombie.
	if fam == nil && len(env) == 0 && (newcomer || !isAlive(p.pid)) {
		t.stale = true
	}
	return fam
}

func (t *tally) find(match func(*family) bool) *family {
	if i := slices.IndexFunc(t.families, match); i >= 0 {
		return t.families[i]
	}
	return nil
}
