package local

import (
	"errors"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// presence tells which of many paths exist. Most credentials are missing, and a name cannot
// appear without changing the nearest folder that is there, so it checks those few folders first.
type presence struct {
	paths []string

	mu      sync.Mutex
	present []string
	folders map[string]folderStamp // folders is nil if the last answer cannot be used again.
}

type folderStamp struct {
	inode   uint64
	changed unix.Timespec
}

// sameTick is how recently a folder may have changed, and change again with no change to its time.
func (s folderStamp) sameTick() time.Duration {
	if wholeSeconds := s.changed.Nsec == 0; wholeSeconds {
		return 2 * time.Second
	}
	return 20 * time.Millisecond
}

func stampFolder(dir string) (folderStamp, error) {
	var st unix.Stat_t
	err := unix.Stat(dir, &st)
	return folderStamp{st.Ino, st.Ctim}, err
}

// existing gives the paths that exist, and those that it cannot tell of. The caller must not change the list.
func (p *presence) existing() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isCurrent() {
		p.refresh()
	}
	return p.present
}

func (p *presence) isCurrent() bool {
	for dir, was := range p.folders {
		if now, _ := stampFolder(dir); now != was {
			return false
		}
	}
	return p.folders != nil
}

func (p *presence) refresh() {
	began := time.Now()
	folders, isStable := map[string]folderStamp{}, true
	p.present = nil
	for _, path := range p.paths {
		var st unix.Stat_t
		if err := unix.Lstat(path, &st); !errors.Is(err, unix.ENOENT) {
			p.present = append(p.present, path)
			continue
		}
		// A dangling link on the way counts as a folder, with the zero stamp.
		for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
			if _, known := folders[dir]; known {
				break
			}
			if !exists(dir) {
				continue
			}
			stamp, _ := stampFolder(dir)
			folders[dir] = stamp
			isStable = isStable && began.Sub(time.Unix(stamp.changed.Unix())) > stamp.sameTick()
			break
		}
	}
	p.folders = nil
	if isStable {
		p.folders = folders
	}
}
