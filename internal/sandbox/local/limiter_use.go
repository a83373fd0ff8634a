package local

import (
	"fmt"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/limit"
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
