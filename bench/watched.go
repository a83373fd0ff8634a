//go:build linux

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// workload is a command that writes a lot.
type workload struct {
	reset   string // reset is a script that puts the work folder as the command needs it.
	command string
	check   string // check is a script that fails unless the command has done its work.
	pairs   int    // pairs is how often each side runs.
}

const sourceFiles = 5000

// benchGoBuild builds gofmt, and the part of the standard library that it needs, with an empty cache.
func benchGoBuild(b *sandbox) (result, error) {
	root, err := goRoot()
	if err != nil {
		return nil, err
	}
	if err := b.copyGoSource(10); err != nil {
		return nil, err
	}
	return b.compare(workload{
		reset:   "rm -f gofmt",
		command: fmt.Sprintf("GOCACHE=$(mktemp -d) CGO_ENABLED=0 GOTOOLCHAIN=local '%s/bin/go' build -o gofmt cmd/gofmt", root),
		check:   "echo 'package  p' | ./gofmt | grep -qx 'package p'",
		pairs:   3,
	})
}

// benchNPM installs 50 packages of 100 files each from tarballs, into a folder that git ignores.
func benchNPM(b *sandbox) (result, error) {
	npm, err := exec.LookPath(os.Getenv("BELAY_REAL_DIR") + "/peers/bin/npm")
	if err != nil {
		npm, err = exec.LookPath("npm")
	}
	if err != nil {
		return nil, err
	}
	if err := writeGoSource(b.root+"/source", sourceFiles); err != nil {
		return nil, err
	}
	err = b.shell(`cd ../source
		find . -type f | sort | split -d -l 100 - ../list
		for list in ../list*; do
			name=p${list#../list}
			echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > package.json
			tar -czf ../work/$name.tgz --transform 's,^\.,package,' ./package.json -T $list
			needs="$needs${needs:+,} \"$name\": \"file:$name.tgz\""
		done
		echo "{\"name\": \"app\", \"dependencies\": {$needs}}" > ../work/package.json`)
	if err != nil {
		return nil, err
	}
	if err := b.commitAll(); err != nil {
		return nil, err
	}
	return b.compare(workload{
		reset:   "rm -rf node_modules package-lock.json",
		command: fmt.Sprintf("PATH='%s':$PATH npm install --offline --no-audit --no-fund --no-update-notifier", filepath.Dir(npm)),
		check:   hasSource("node_modules"),
		pairs:   3,
	})
}

func benchUnpack(b *sandbox) (result, error) {
	if err := b.commitArchive(); err != nil {
		return nil, err
	}
	return b.compare(workload{reset: "rm -rf source", command: "tar xf source.tar", check: hasSource("source"), pairs: 5})
}

func benchRemove(b *sandbox) (result, error) {
	if err := b.commitArchive(); err != nil {
		return nil, err
	}
	return b.compare(workload{reset: "test -e source || tar xf source.tar", command: "rm -rf source", check: "test ! -e source", pairs: 5})
}

// hasSource is a script that fails unless all of the source files are in a folder.
func hasSource(dir string) string {
	return fmt.Sprintf("test $(find %s -type f -name '*.go' | wc -l) = %d", dir, sourceFiles)
}

// commitArchive makes the work folder a repository that holds source.tar.
func (b *sandbox) commitArchive() error {
	if err := writeGoSource(b.root+"/source", sourceFiles); err != nil {
		return err
	}
	if err := b.shell("tar cf source.tar -C .. source"); err != nil {
		return err
	}
	return b.commitAll()
}

// compare times a workload's step alternately with belay's defaults and without checkpoints.
func (b *sandbox) compare(w workload) (result, error) {
	times := map[bool][]time.Duration{}
	for n := range w.pairs {
		// Neither side always has the advantage of going second.
		for _, watched := range []bool{n%2 == 0, n%2 != 0} {
			took, err := b.timeWorkload(w, watched)
			if err != nil {
				return nil, err
			}
			times[watched] = append(times[watched], took)
		}
	}
	return result{"watched": ms(median(times[true])), "unwatched": ms(median(times[false]))}, nil
}

// timeWorkload runs one turn and checks its work. If checkpoints are on, it also checks that undo takes all the work back.
func (b *sandbox) timeWorkload(w workload, watched bool) (time.Duration, error) {
	// A home that had saved these files in an earlier turn would not have to save them again.
	if err := b.shell(`rm -rf "$BELAY_HOME" "$TMPDIR"/*; ` + w.reset + "; sync -f ."); err != nil {
		return 0, err
	}
	before, err := fingerprints(b.work)
	if err != nil {
		return 0, err
	}
	argv := b.withFlags("--session", "s")
	if !watched {
		argv = b.withFlags("--no-checkpoints")
	}
	o, err := b.runSteps(argv, []step{{use("shell", w.command+" && echo $((6*7))-worked"), "42-worked"}})
	if err != nil {
		return 0, err
	}
	if err := b.shell(w.check); err != nil {
		return 0, fmt.Errorf("the command did not do its work: %w", err)
	}
	if watched {
		err = b.undoTo("s", before)
	}
	return o.gaps()[0], err
}

func (b *sandbox) undoTo(session string, before map[string][sha256.Size]byte) error {
	if err := b.undo(session); err != nil {
		return err
	}
	after, err := fingerprints(b.work)
	if err == nil && !maps.Equal(before, after) {
		err = fmt.Errorf("undo did not put the files back as they were: there were %d, and are %d", len(before), len(after))
	}
	return err
}

// fingerprints hashes each file in a folder, outside of .git.
func fingerprints(dir string) (map[string][sha256.Size]byte, error) {
	sums := map[string][sha256.Size]byte{}
	err := filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if e.Name() == ".git" {
			return fs.SkipDir
		}
		if e.IsDir() {
			return nil
		}
		data, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(data)
		return err
	})
	return sums, err
}

// withFlags gives belay's command line with more flags before the prompt, which is its last word.
func (b *sandbox) withFlags(flags ...string) []string {
	return slices.Insert(slices.Clone(b.profile.Argv), len(b.profile.Argv)-1, flags...)
}

func (b *sandbox) undo(session string) error {
	return b.finish("belay undo", b.profile.Argv[0], "undo", session)
}

// shell runs a script of the bench's own in the work folder.
func (b *sandbox) shell(script string) error {
	return b.finish(script, "/bin/sh", "-ec", script)
}

// finish runs a command to its end, and gives the end of its output in any error.
func (b *sandbox) finish(name string, argv ...string) error {
	out, err := b.command(argv, "").CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return fmt.Errorf("%s: %w: %s", name, err, out[max(0, len(out)-600):])
	}
	return err
}
