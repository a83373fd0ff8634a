package local

import (
	"bytes"
	"encoding/gob"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// made is the record of what a session has made directly in the host's /tmp and /dev/shm.
// Where there are no namespaces, it may change those and what is in them, and nothing else there.
type made struct {
	file string // file keeps the record for the session's next owner, unless it is empty.

	mu      sync.Mutex
	known   map[string]identity  // known is nil until the file has been read.
	pending map[string]time.Time // pending holds the names that are about to be made or replaced, so their identity is not known yet.
}

// identity tells a file from one that someone else has put in its place.
type identity struct {
	Inode uint64
	Born  int64
}

func identify(path string) (id identity, found bool) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &st)
	return identity{st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)}, err == nil
}

// load reads the record once. The caller holds the lock. A record that cannot be read leaves the session with nothing of its own.
func (m *made) load() {
	if m.known != nil {
		return
	}
	m.known, m.pending = map[string]identity{}, map[string]time.Time{}
	if data, err := os.ReadFile(m.file); err == nil {
		_ = gob.NewDecoder(bytes.NewReader(data)).Decode(&m.known)
	}
}

// allows reports whether a name is the session's or is free.
func (m *made) allows(top string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	if _, ok := m.pending[top]; ok {
		return true
	}
	now, taken := identify(top)
	was, ok := m.known[top]
	return !taken || ok && was == now
}

// reserve comes before the session puts a file under a name that it is allowed.
func (m *made) reserve(top string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	m.pending[top] = time.Now()
}

// beforeRemoval notes a file of the session's that is about to be removed or renamed, so that
// a file which someone else then makes under that name is not taken for the session's.
func (m *made) beforeRemoval(top string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	if id, found := identify(top); found {
		m.known[top] = id
		delete(m.pending, top)
	}
}

// names lists what the session has made, some of which may have gone.
func (m *made) names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load()
	return slices.AppendSeq(slices.Collect(maps.Keys(m.known)), maps.Keys(m.pending))
}

// reservedFor is how long a write that was let through may take to happen.
const reservedFor = time.Second

// confirm learns the identities of the files under reserved names, and saves the record. It follows each command.
func (m *made) confirm() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.pending) == 0 {
		return
	}
	for top, reserved := range m.pending {
		id, found := identify(top)
		if found {
			m.known[top] = id
		}
		if found || time.Since(reserved) > reservedFor {
			delete(m.pending, top)
		}
	}
	maps.DeleteFunc(m.known, func(top string, _ identity) bool { return !exists(top) })
	if m.file != "" && len(m.known) > 0 {
		_ = m.save() // Without the record, the next owner is only refused what it could have had.
	}
}

func (m *made) save() error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(m.known); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(m.file), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(m.file+".new", data.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(m.file+".new", m.file)
}

// describeTmp tells a helper what the session made in the host's /tmp before it.
func (s *Sandbox) describeTmp(cfg *setup) {
	cfg.Made = slices.DeleteFunc(s.made.names(), func(top string) bool { return !s.made.allows(top) })
}

// findTemp has the limiter measure the places in which a jail keeps temporary files.
func (l *limiter) findTemp(j *jail) {
	if j.temp == "" {
		l.temp.mount = stageDir
		return
	}
	for _, path := range append(j.cfg.Made, j.temp) {
		l.temp.add(path)
	}
}

// reserve records an entry of the host's /tmp as the session's, and has it count towards the limit.
func (l *link) reserve(top string) {
	l.box.made.reserve(top)
	_ = l.wire.send(request{Op: opCount, Path: top}) // Sending fails only if the helper has died.
}
