package gitguard

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// notes keeps a guard's suspects in a file, which the guard locks for as long as it lives. The notes are a
// precaution against a kill, so a failure to keep them stops no write.
type notes struct {
	dir    string // This is empty if no notes are kept.
	prefix string // The names of one workspace's files begin with this.
	file   *os.File
}

// note is one line of the file that [notes] keeps.
type note struct {
	Role            role
	Path, Root, Git string
	IsSetting       bool
	Before          []byte
	Noted           time.Time
}

func notesFor(dir, workspace string) notes {
	sum := sha256.Sum256([]byte(workspace))
	return notes{dir: dir, prefix: hex.EncodeToString(sum[:8]) + "-"}
}

func (n *notes) add(s *suspect) {
	if n.file == nil && n.dir != "" && os.MkdirAll(n.dir, 0o700) == nil {
		n.file = openLocked(n.dir+"/"+n.prefix+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	}
	if n.file != nil {
		_ = json.NewEncoder(n.file).Encode(note{s.role, s.path, s.root, s.git, s.isSetting, s.before, s.noted})
	}
}

// rewrite lets go of the old file only once the new one is complete.
func (n *notes) rewrite(suspects map[string]*suspect) {
	old := notes{file: n.file}
	n.file = nil
	for _, s := range suspects {
		n.add(s)
	}
	old.close()
}

func (n *notes) close() {
	if n.file != nil {
		_ = os.Remove(n.file.Name())
		_ = n.file.Close()
		n.file = nil
	}
}

// openLocked gives nil if the file cannot be opened, or another guard holds it.
func openLocked(path string, flags int) *os.File {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// recoverOnce checks the suspects that killed guards left in this workspace, and tells a command of what it finds.
func (g *Guard) recoverOnce(c Command) {
	if g.recovered || g.notes.dir == "" {
		return
	}
	g.recovered = true
	for _, entry := range readFolder(g.notes.dir) {
		path := g.notes.dir + "/" + entry.Name()
		if strings.HasPrefix(entry.Name(), standInPrefix) && !changedSince(path, time.Now().Add(-24*time.Hour)) {
			_ = os.Remove(path) // The next guard tries again.
		}
		if !strings.HasPrefix(entry.Name(), g.notes.prefix) {
			continue
		}
		left := notes{file: openLocked(path, os.O_RDONLY)}
		if left.file == nil {
			continue
		}
		for lines := json.NewDecoder(left.file); ; {
			var n note
			if lines.Decode(&n) != nil {
				break
			}
			// A file that has changed since then is the person's.
			if !changedSince(n.Path, n.Noted.Add(writtenWithin)) && g.suspects[n.Path] == nil {
				s := site{role: n.Role, path: n.Path, root: n.Root, git: n.Git, isSetting: n.IsSetting}
				g.suspects[n.Path] = &suspect{site: s, by: c, before: n.Before, noted: n.Noted}
			}
		}
		defer left.close()
	}
	g.checkEach(func(s *suspect) bool { return s.by.HasExited() })
}
