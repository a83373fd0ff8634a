package supervise

import (
	"strings"
	"sync"
	"time"
)

// repeats knows the absolute paths at which a mkdir has just been found to change nothing that
// is watched. Node's tar asks for every folder above each file, which is most of npm's calls.
type repeats struct {
	mu      sync.Mutex
	paths   map[string]struct{}
	began   time.Time // when the first of them was added
	removal time.Time // when a watched name last went
}

const (
	// repeatsFor bounds how long someone else's removal of a folder can go unnoticed.
	// The agent's making it again would then not be recorded, but its writes in it would.
	repeatsFor = 100 * time.Millisecond

	// afterRemoval is how long a removal that was let through may take to happen.
	afterRemoval = 2 * time.Second
)

// folderOf gives the path of a mkdir, if that is absolute.
func folderOf(c *Call) (path string) {
	switch c.sys {
	case sysMkdir:
		path, _ = c.text(0) // decoding the call reports a failure
	case sysMkdirat:
		path, _ = c.text(1)
	}
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/") {
		return "" // it may mean another folder to the next caller
	}
	return path
}

func (r *repeats) has(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.paths[path]
	return known && time.Since(r.began) < repeatsFor
}

func (r *repeats) add(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if path == "" || time.Since(r.removal) < afterRemoval {
		return
	}
	if r.paths == nil || time.Since(r.began) >= repeatsFor {
		r.paths, r.began = map[string]struct{}{}, time.Now()
	}
	r.paths[path] = struct{}{}
}

func (r *repeats) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paths, r.removal = nil, time.Now()
}
