package tui

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/front/tui/editor"
	"github.com/belay/belay/internal/service/local"
)

// files completes the names of a workspace's files.
type files struct {
	life  context.Context
	local *local.Service
	dir   atomic.Pointer[string]

	mu        sync.Mutex
	listedDir *string
	names     []string
	listed    time.Time
}

func (f *files) in(dir string) { f.dir.Store(&dir) }

// match gives the best names for a query, from a listing that is at most a few seconds old.
func (f *files) match(query string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	dir := f.dir.Load()
	if f.local == nil || dir == nil {
		return nil
	}
	if f.listedDir != dir || time.Since(f.listed) > 5*time.Second {
		ctx, stop := context.WithTimeout(f.life, 2*time.Second)
		defer stop()
		f.names = f.local.Machine.Terminal.Files(ctx, *dir, 100_000)
		f.listedDir, f.listed = dir, time.Now()
	}
	return best(f.names, query, 50)
}

func best(names []string, query string, n int) (found []string) {
	var ranks [4][]string
	query = strings.ToLower(query)
	for _, name := range names {
		lower := strings.ToLower(name)
		matches := []bool{strings.HasPrefix(path.Base(lower), query), strings.Contains(path.Base(lower), query), strings.Contains(lower, query), editor.Resembles(lower, query)}
		if rank := slices.Index(matches, true); rank >= 0 {
			ranks[rank] = append(ranks[rank], name)
		}
	}
	for _, rank := range ranks {
		slices.SortStableFunc(rank, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
		found = append(found, rank[:min(len(rank), n-len(found))]...)
	}
	return found
}
