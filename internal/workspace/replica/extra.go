package replica

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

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

// outputs is the state of the machine's copy of [Options.Outputs].
type outputs struct {
	began time.Time // Older files are from earlier turns.

	mu   sync.Mutex
	sent map[string]int64 // sent has the size of each file on the machine, by name.
}

// Outputs gives the folder in which calls find the session's long outputs.
func (r *Replica) Outputs() string { return path.Dir(r.opts.Dir) + "/output" }

// sendOutputs comes before a command is run or a path is used, and takes its text. Of the outputs
// of earlier turns, it sends only those that the text names, or all if it names only their folder.
func (r *Replica) sendOutputs(ctx context.Context, m *remote, text string) error {
	r.outputs.mu.Lock()
	defer r.outputs.mu.Unlock()
	entries, _ := os.ReadDir(r.opts.Outputs) // Most sessions have no such folder.
	isNamed := func(e fs.DirEntry) bool { return strings.Contains(text, e.Name()) }
	wantsAll := strings.Contains(text, r.Outputs()) && !slices.ContainsFunc(entries, isNamed)

	kept := map[string]int64{}
	missing := extra{dir: r.Outputs(), from: os.DirFS(r.opts.Outputs)}
	for _, e := range entries {
		info, err := e.Info()
		if err != nil {
			continue
		}
		size, isSent := r.outputs.sent[e.Name()]
		isWanted := wantsAll || isNamed(e) || info.ModTime().After(r.outputs.began)
		switch {
		case isWanted && size != info.Size():
			missing.names = append(missing.names, e.Name())
			kept[e.Name()] = info.Size()
		case isSent:
			kept[e.Name()] = size
		}
	}
	if err := r.removeOutputs(ctx, m, kept); err != nil {
		return err
	}
	if err := m.sendExtra(ctx, missing); err != nil {
		return fmt.Errorf("send the session's long outputs: %w", err)
	}
	r.outputs.sent = kept
	return nil
}

// removeOutputs removes from the machine the outputs that no longer exist locally.
func (r *Replica) removeOutputs(ctx context.Context, m *remote, kept map[string]int64) error {
	var stale []string
	for name := range r.outputs.sent {
		if _, ok := kept[name]; !ok {
			stale = append(stale, path.Join(r.Outputs(), name))
		}
	}
	if len(stale) == 0 {
		return nil
	}
	_, err := m.Exec(ctx, "rm -f "+sandbox.Words(stale...), nil, 0)
	return err
}
