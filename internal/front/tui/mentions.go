package tui

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/front/tui/editor"
	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/model"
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

// mention matches a path after an @, or an absolute path as a terminal writes it when a file is dropped on it.
var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s(])(?:@("(?:\\.|[^"])+")|'(/[^']+)'|@((?:\\.|\S)+)|(/(?:\\.|\S)+))`)
})

// imagesIn reads the images that a prompt mentions. Other files are left for the model to read, through the gate.
func imagesIn(text, dir, home string) (images []model.Image, _ error) {
	var seen []string
	for _, m := range mention().FindAllStringSubmatch(text, -1) {
		quoted, _ := strconv.Unquote(m[1]) // The editor quotes as Go does. An unquoted path gives "".
		name := quoted + m[2] + strings.ReplaceAll(strings.TrimRight(m[3]+m[4], ".,;:?!)"), `\`, "")
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(home, rest)
		} else if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		isImage := slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(name)))
		if !isImage || slices.Contains(seen, name) {
			continue
		}
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() { // The prompt may name an image that the agent is to make.
			continue
		}
		if info.Size() > picture.MaxFile {
			return nil, fmt.Errorf("%s is over the limit of %d MiB for an image", name, picture.MaxFile>>20)
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		seen = append(seen, name)
		images = append(images, model.Image{Data: data})
	}
	return images, nil
}
