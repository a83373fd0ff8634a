//go:build linux

package main

import (
	"fmt"
	"os"
	"sync"
	"time"
)

// largeRepository is made once for all rounds, each of which leaves it as it was.
var largeRepository struct {
	once sync.Once
	dir  string
	err  error
}

func removeLargeRepository() {
	_ = os.RemoveAll(largeRepository.dir) // The repository, if it was made at all, is in the temporary folder.
}

// makeRepository commits a tree of outer by inner folders, each with some files. The folders
// are all one tree to git, so it hashes nothing, and nearly all of the time goes on making files.
func (b *sandbox) makeRepository(outer, inner, files int) error {
	return b.shell(fmt.Sprintf(`git init -q
		blob=$(echo 'package p' | git hash-object -w --stdin)
		tree=$(seq -f "100644 blob $blob	%%g.go" %d | git mktree)
		tree=$(seq -f "040000 tree $tree	%%g" %d | git mktree)
		tree=$(seq -f "040000 tree $tree	%%g" %d | git mktree)
		git update-ref HEAD $(git -c user.name=bench -c user.email=bench@example.com commit-tree -m all $tree)
		git -c checkout.workers=0 reset -q --hard
		sync -f .`, files, inner, outer))
}

// benchLarge starts belay and has a shell step write one file. It alternates between repositories of 300,000 files and of ten.
func benchLarge(b *sandbox) (result, error) {
	small, large := b.work, &largeRepository
	if err := b.makeRepository(1, 1, 10); err != nil {
		return nil, err
	}
	large.once.Do(func() {
		if large.dir, large.err = os.MkdirTemp("", "belay-bench-"); large.err == nil {
			b.work = large.dir
			large.err = b.makeRepository(60, 50, 100)
		}
	})
	if large.err != nil {
		return nil, large.err
	}

	const warmUp, runs = 1, 11
	var starts, writes [2][]time.Duration
	for n := range warmUp + runs {
		for i, dir := range []string{large.dir, small} {
			b.work = dir
			o, err := b.writeAndUndo(fmt.Sprint("s", n, "-", i))
			if err != nil {
				return nil, err
			}
			if n >= warmUp {
				starts[i] = append(starts[i], o.exchanges[0].arrived.Sub(o.started))
				writes[i] = append(writes[i], o.gaps()...)
			}
		}
	}
	return result{
		"first": ms(median(starts[0])), "small first": ms(median(starts[1])),
		"write": ms(median(writes[0])), "small write": ms(median(writes[1])),
	}, nil
}

// writeAndUndo runs a turn whose steps each append a line to one file, and then undoes the turn.
func (b *sandbox) writeAndUndo(session string) (outcome, error) {
	const name, original = "1/1/1.go", "package p\n"
	has := func(want, when string) error {
		got, err := os.ReadFile(b.work + "/" + name)
		if err == nil && string(got) != want {
			err = fmt.Errorf("%s has %q after %s, and not %q", name, got, when, want)
		}
		return err
	}
	written := original
	var steps []step
	for i := range repeats {
		steps = append(steps, step{reply: use("shell", fmt.Sprintf("echo // %d >> %s", i, name))})
		written += fmt.Sprintf("// %d\n", i)
	}
	o, err := b.runSteps(b.withFlags("--session", session), steps)
	if err != nil {
		return o, err
	}
	if err := has(written, "the turn"); err != nil {
		return o, err
	}
	if err := b.undo(session); err != nil {
		return o, err
	}
	return o, has(original, "undo")
}
