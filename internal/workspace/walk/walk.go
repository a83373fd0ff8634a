// Package walk visits the files of a tree that git would not ignore, in
// parallel, and gives the results in a fixed order. It only reads, and only through a [sandbox.Files].
package walk

import (
	"context"
	"io/fs"
	"iter"
	"runtime"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

// Tree is a folder to walk. The walk honours .gitignore files in and above it
// and .git/info/exclude, leaves out every .git, and follows no link. A Root
// that is itself ignored is walked all the same, free of the rules above it.
type Tree struct {
	Files sandbox.Files
	Root  string // This is a real path.

	// Excludes is the text of the person's own ignore file, which every repository's rules override.
	Excludes string

	// Search makes the walk include the files that git tracks although a rule matches
	// them, and visit each file or folder that it does leave out as an ignored entry.
	Search bool

	// Skip, if set, prunes the folders for which it is true. It gets their
	// paths below Root, with slashes, from several goroutines at once.
	Skip func(rel string) bool
}

// Entry is anything in a tree but a folder: a file, a link or a special file.
type Entry struct {
	fs.DirEntry
	Path string // This is the real path.
	Rel  string // This is the path below the root, with slashes.

	// Ignored marks what a search leaves out. Only such an entry may be a folder.
	Ignored bool
}

// batchSize is large enough that handing a batch over costs little beside its work.
const batchSize = 32

// batch is a run of entries that one goroutine visits.
type batch[T any] struct {
	nodes   []node
	results []result[T] // They are complete once done is closed.
	done    chan struct{}
}

type result[T any] struct {
	value T
	err   error
}

// Map calls visit for each entry, from several goroutines, and yields the values
// that visit keeps: depth first, each folder sorted by name. An error from visit
// or from reading a folder is yielded in its place, and the walk goes on. If ctx
// ends, its error comes last. No goroutine outlives the loop.
func Map[T any](ctx context.Context, tree Tree, visit func(context.Context, Entry) (value T, keep bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		// The size of ordered bounds how far the work runs ahead of the caller.
		workers := min(runtime.GOMAXPROCS(0), 8)
		ordered, work := make(chan *batch[T], 4*workers), make(chan *batch[T], 4*workers)
		wg.Go(func() {
			defer close(ordered)
			defer close(work)
			for nodes := range tree.batches(ctx, &wg) {
				b := &batch[T]{nodes: nodes, done: make(chan struct{})}
				select {
				case ordered <- b:
					work <- b
				case <-ctx.Done():
					return
				}
			}
		})
		for range workers {
			wg.Go(func() {
				for b := range work {
					b.run(ctx, visit)
				}
			})
		}

		for b := range ordered {
			<-b.done
			if ctx.Err() != nil {
				break
			}
			for _, r := range b.results {
				if !yield(r.value, r.err) {
					return
				}
			}
		}
		if err := ctx.Err(); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func (b *batch[T]) run(ctx context.Context, visit func(context.Context, Entry) (T, bool, error)) {
	defer close(b.done)
	for _, n := range b.nodes {
		if ctx.Err() != nil {
			return
		}
		if n.err != nil {
			b.results = append(b.results, result[T]{err: n.err})
		} else if value, keep, err := visit(ctx, n.Entry); keep || err != nil {
			b.results = append(b.results, result[T]{value, err})
		}
	}
}
