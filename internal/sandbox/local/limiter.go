package local

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/limit"
)

const (
	// busyTick is the time between readings of the machine's load while commands start processes, and the least between measurements.
	busyTick = 20 * time.Millisecond

	// calmTick is the time between those readings when no process has started since the last.
	calmTick = 100 * time.Millisecond

	// longestWait is the most time between measurements, however far off the limits are.
	longestWait = 2 * time.Second

	// fastestGrowth is the rate, in bytes a second, at which commands are assumed to be able to fill memory or a disk.
	fastestGrowth = 4 << 30

	// timeToDie is how long a command that is over a limit may take to end, as its processes or its memory take long to go on a busy machine.
	timeToDie = time.Minute

	// restFactor keeps a costly measurement to about a tenth of a core.
	restFactor = 10

	// A machine with more runnable tasks than this for each core is swamped.
	swampedPerCore = 48
	lowestPriority = 19
)

// limiter holds a helper's commands to the session's limits, by measuring them and stopping the one at fault.
// It does nothing while no command runs, and measures the more often the nearer a limit is.
type limiter struct {
	h      *helper
	limits limit.Set
	cgroup limit.Cgroup
	temp   tempSpace

	// shells has the PID of each command's shell. It can be read while a slow census holds the helper's lock.
	shells sync.Map

	// The helper's lock guards the rest.
	ticking     bool
	due         time.Time // due is when the commands are next measured.
	processRoom int64     // processRoom is how many more processes the commands could have when last measured.
	fewestTasks int64     // fewestTasks is the fewest tasks that the machine has had since then.
	kills       int64     // kills is the cgroup's count when it was last read.
}

// usage is what is known of one command from earlier measurements.
type usage struct {
	processes, resident int64
	told                []string // told holds the keys of the limits that belay has been told of.
}

func newLimiter(h *helper) *limiter {
	l := &limiter{h: h, limits: h.cfg.Limits.Or(limit.Unlimited())}
	if h.cfg.Cgroup != "" && h.cfg.Cgroup.Join() == nil {
		l.cgroup = h.cfg.Cgroup
	}
	return l
}

func (l *limiter) isOff() bool { return l.limits == limit.Unlimited() }

// started takes in a new command.
func (l *limiter) started(c *command) {
	if l.isOff() {
		return
	}
	limit.CapTasks(c.shell, l.limits.Tasks())
	if l.cgroup != "" {
		l.cgroup.Expose(c.shell)
	}
	l.shells.Store(c.shell, true)
	if !l.ticking {
		l.ticking = true
		l.due = time.Now().Add(timeToFill(l.limits.Memory))
		l.processRoom, l.fewestTasks = l.limits.Processes, limit.ReadLoad().Tasks
		time.AfterFunc(busyTick, func() { l.tick(0) })
	}
}

// exiting runs after a census and before a shell's exit is reported, so that its result names a limit that it ran into.
func (l *limiter) exiting(c *command) {
	if l.isOff() {
		return
	}
	if len(c.members) > 0 {
		l.checkProcesses()
		l.checkMemory()
	}
	l.checkKills()
	l.checkTempAtExit(c)
}

// tick measures the commands if that is due. It is given the newest PID as of the tick before. Only one tick runs at a time.
func (l *limiter) tick(newest int) {
	load := limit.ReadLoad()
	l.demoteSwarm(load)
	l.pollTemp()

	l.h.mu.Lock()
	defer l.h.mu.Unlock()
	l.ticking = len(l.h.commands)+len(l.h.census.strays.members) > 0
	if !l.ticking {
		return
	}
	l.fewestTasks = min(l.fewestTasks, load.Tasks)
	mayBeTooMany := load.Tasks-l.fewestTasks > l.processRoom
	if mayBeTooMany || !time.Now().Before(l.due) {
		l.measure(load)
	}
	next := calmTick
	if load.Newest != newest {
		next = busyTick
	}
	time.AfterFunc(min(next, max(busyTick, time.Until(l.due))), func() { l.tick(load.Newest) })
}

// measure checks memory and processes, and decides when to do so again.
func (l *limiter) measure(load limit.Load) {
	began := time.Now()
	l.h.census.count(l.h.families())
	l.processRoom = l.checkProcesses()
	l.fewestTasks = load.Tasks
	room := l.checkMemory()
	l.checkKills()
	rest := min(restFactor*time.Since(began), longestWait)
	l.due = time.Now().Add(max(timeToFill(room), rest))
}

// timeToFill gives the time for which this much room is sure to last.
func timeToFill(room int64) time.Duration {
	seconds := min(float64(room)/fastestGrowth, longestWait.Seconds())
	return max(busyTick, time.Duration(seconds*float64(time.Second)))
}

// demoteSwarm gives the lowest priority to a command that is forking on a swamped machine.
// A fork bomb would otherwise leave the helper too little time to count it.
func (l *limiter) demoteSwarm(load limit.Load) {
	if l.limits.Processes == limit.None || load.Runnable < swampedPerCore*runtime.NumCPU() {
		return
	}
	const sample = 32
	owned := map[int]int{}
	for pid := load.Newest; pid > max(1, load.Newest-sample); pid-- {
		if session, err := unix.Getsid(pid); err == nil {
			owned[session]++
		}
	}
	for session, n := range owned {
		if _, ours := l.shells.Load(session); ours && n > sample/2 {
			_ = unix.Setpriority(unix.PRIO_PGRP, session, lowestPriority)
		}
	}
}

// counted gives the families whose use counts, which leaves out those that are being killed.
func (l *limiter) counted() []*family {
	families := []*family{l.h.census.strays}
	for _, c := range l.h.commands {
		if !c.isBeingKilled() {
			families = append(families, c.family)
		}
	}
	return families
}

func (c *command) isBeingKilled() bool { return !c.killAt.IsZero() && !time.Now().Before(c.killAt) }

// stop kills a command at once, since a grace would let it grow further.
func (l *limiter) stop(f *family, key string, why sandbox.Refusal) {
	f.signal(unix.SIGKILL)
	c := l.h.commands[f.id]
	if c == nil {
		why.What = "processes that an earlier command had left behind were killed: " + why.What
		l.tellAll(key, why)
		return
	}
	c.killAt, c.dying = time.Now(), timeToDie
	l.h.schedule()
	why.What = "the command was killed: " + why.What
	l.h.tell(reply{ID: c.id, Refusal: &why})
}

// tellAll tells each command of a limit, once.
func (l *limiter) tellAll(key string, r sandbox.Refusal) {
	for _, c := range l.h.commands {
		if !slices.Contains(c.usage.told, key) {
			c.usage.told = append(c.usage.told, key)
			l.h.tell(reply{ID: c.id, Refusal: &r})
		}
	}
}

// The remedies follow advice for the model with the name of the setting.
const (
	processesRemedy = "Run fewer at once, or stop background commands; only the user can raise processes" + inConfig
	memoryRemedy    = "Use less at once, as with fewer parallel jobs or a smaller heap, or stop background commands; only the user can raise memory" + inConfig
	tempRemedy      = "Remove files there, or keep large ones in the workspace; only the user can raise tmp" + inConfig
	inConfig        = " under [limits] in config.toml"
)

// blame finds the command at fault when a total has gone over its limit. That is the one which has
// grown most since the last measurement, so a large server that was there first is left alone.
type blame struct {
	family       *family
	growth, size int64
	total        int64
}

// add counts a command's present size, and stores it over its last.
func (b *blame) add(f *family, size int64, last *int64) {
	growth := size - *last
	*last = size
	b.total += size
	grewMore := growth > b.growth || growth == b.growth && size > b.size
	if size > 0 && (b.family == nil || grewMore) {
		b.family, b.growth, b.size = f, growth, size
	}
}

// checkProcesses goes by the last census, and returns how many more processes there is room for.
func (l *limiter) checkProcesses() (room int64) {
	var b blame
	for _, f := range l.counted() {
		b.add(f, int64(len(f.members)), &f.usage.processes)
	}
	if b.total <= l.limits.Processes {
		return l.limits.Processes - b.total
	}
	what := fmt.Sprintf("the session's commands went over their limit of %d processes", l.limits.Processes)
	if others := b.total - b.size; others > 0 {
		what += fmt.Sprintf(", of which its other commands have %d", others)
	}
	l.stop(b.family, "processes", sandbox.Refusal{What: what, Remedy: processesRemedy})
	return 0
}

// checkMemory goes by the last census, and returns how many more bytes there is room for.
func (l *limiter) checkMemory() (room int64) {
	if l.limits.Memory == limit.None {
		return limit.None
	}
	var b blame
	families := l.counted()
	for _, f := range families {
		var resident int64
		for _, p := range f.members {
			resident += limit.Resident(p.pid)
		}
		b.add(f, resident, &f.usage.resident)
	}
	if b.total <= l.limits.Memory {
		return l.limits.Memory - b.total
	}

	// That total counts a shared page once for each process, so it is only a reason to measure footprints. Those
	// can also count too much, if a process exits meanwhile or is between vfork and exec, so a second measurement must agree.
	var total, own int64
	least := map[int]int64{}
	for range 2 {
		total, own = 0, 0
		for _, f := range families {
			size := leastFootprint(f, least)
			total += size
			if f == b.family {
				own = size
			}
		}
		if total <= l.limits.Memory {
			return l.limits.Memory - total
		}
	}
	what := "the session's commands went over their memory limit of " + limit.Size(l.limits.Memory)
	if others := total - own; others > 0 {
		what += ", of which its other commands hold " + limit.Size(others)
	}
	l.stop(b.family, "memory", sandbox.Refusal{What: what, Remedy: memoryRemedy})
	return 0
}

// leastFootprint measures a command's processes, and adds up the least that each has been seen to hold.
func leastFootprint(f *family, least map[int]int64) (total int64) {
	for _, p := range f.members {
		size := limit.Footprint(p.pid)
		if before, ok := least[p.pid]; ok {
			size = min(size, before)
		}
		least[p.pid] = size
		total += size
	}
	return total
}

// checkKills tells of what the kernel has done to hold the cgroup's limit. It does not say whose process it ended.
func (l *limiter) checkKills() {
	if l.cgroup == "" || l.limits.Memory == limit.None {
		return
	}
	if kills := l.cgroup.Kills(); kills > l.kills {
		l.kills = kills
		what := fmt.Sprintf("the session's commands reached their memory limit of %s, so the largest of their processes was killed", limit.Size(l.limits.Memory))
		l.tellAll("memory", sandbox.Refusal{What: what, Remedy: memoryRemedy})
	}
}
