package replica

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/belay/belay/internal/sandbox"
)

// maxExtra bounds a repository's history, and a skill's files. They are sent to every new machine.
const maxExtra = 64 << 20

// extra is files from outside the workspace that commands need. They never come back.
type extra struct {
	dir   string // This folder is on the machine.
	from  fs.FS
	names []string
}

// Carry gives the folder in which commands find some files of a local folder, which is given by its real path.
// Unless that folder is in the workspace, the files are sent: now, or when there is a machine.
func (r *Replica) Carry(dir string, from fs.FS, names []string) (string, error) {
	if rel, inside := sandbox.Below(r.opts.Host.Dir(), dir); inside {
		return path.Join(r.opts.Dir, rel), nil
	} else if !fits(from, names) {
		return "", fmt.Errorf("they are over %d MiB, too much to copy", maxExtra>>20)
	}
	e := extra{fmt.Sprintf("%s/carried/%.8x", path.Dir(r.opts.Dir), sha256.Sum256([]byte(dir))), from, names}
	r.opening.Lock()
	defer r.opening.Unlock()
	if slices.ContainsFunc(r.extras, func(other extra) bool { return other.dir == e.dir }) {
		return e.dir, nil
	}
	if m := r.open.Load(); m != nil {
		if err := m.sendExtra(r.turn, e); err != nil {
			return "", err
		}
	}
	r.extras = append(r.extras, e)
	return e.dir, nil
}

func fits(from fs.FS, names []string) bool {
	var size int64
	return !slices.ContainsFunc(names, func(name string) bool {
		if info, err := fs.Stat(from, name); err == nil {
			size += info.Size()
		}
		return size > maxExtra
	})
}

// sendExtra sends files to the machine. It passes over a file that has gone, as git's files do when it packs them.
func (m *remote) sendExtra(ctx context.Context, e extra) error {
	p := parcel{to: m, dir: e.dir}
	for _, name := range e.names {
		info, statErr := fs.Stat(e.from, name)
		data, err := fs.ReadFile(e.from, name)
		if statErr != nil || err != nil {
			continue
		}
		if err := p.addFile(ctx, name, info.Mode(), data); err != nil {
			return err
		}
	}
	return p.send(ctx)
}
