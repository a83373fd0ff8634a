package replica

import (
	"context"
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

// outputs is the state of the machine's copy of [Options.Outputs].
type outputs struct {
	began time.Time // Older files are from earlier turns.

	mu   sync.Mutex
	sent map[string]int64 // It has the size of each file on the machine, by name.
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
