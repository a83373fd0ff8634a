package local

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/supervise"
)

// maxOrigins bounds the memory that a command can take by starting sessions.
const maxOrigins = 1024

// callOf gives the call that a thread comes from, or "" if that is not known.
func (l *link) callOf(thread int) string {
	session, err := unix.Getsid(thread)
	if err != nil {
		return ""
	}
	l.mu.Lock()
	call, known := l.origins[session]
	l.mu.Unlock()
	if known {
		return call
	}

	call, known = l.findCall(thread)
	if known {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.origins) >= maxOrigins {
			clear(l.origins)
		}
		l.origins[session] = call
	}
	return call
}

// findCall goes by the thread's session, or by its environment if it has left its command's.
// It reports false if the thread has ended, and so says nothing of the rest of its session.
func (l *link) findCall(thread int) (call string, known bool) {
	depth := 0
	if l.isolated {
		depth = 1
	}
	sessions := supervise.NamespaceIDs(thread, "NSsid")
	if len(sessions) <= depth {
		return "", false
	}
	l.mu.Lock()
	processes := slices.Collect(maps.Values(l.processes))
	l.mu.Unlock()
	for _, p := range processes {
		<-p.spawned // A shell can write before the helper has told its PID.
		if p.shell == sessions[depth] {
			return p.call, true
		}
	}
	environ, _ := readEnviron(thread)
	entries := strings.Split(string(environ), "\x00")
	for _, p := range processes {
		if slices.Contains(entries, mark(p.id)) {
			return p.call, true
		}
	}
	return "", true
}
