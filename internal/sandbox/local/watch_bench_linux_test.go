package local_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// saver does about the least that a watcher must for undo: a look, a line in a journal, and a link for a removal.
type saver struct {
	journal *os.File
	store   string
	saved   atomic.Int64
}

func (*saver) Covers(string) bool { return true }

func (s *saver) Before(w sandbox.Write) error {
	var st unix.Stat_t
	if unix.Lstat(w.Path, &st) == nil && w.Op == sandbox.Remove {
		_ = unix.Link(w.Path, s.store+"/"+strconv.FormatInt(s.saved.Add(1), 10))
	}
	_, err := s.journal.WriteString(w.Path + "\n")
	return err
}

// BenchmarkWatch runs each script watched and unwatched in turn, each time in a new sandbox. It reports
// the median ratios of wall time and of CPU time, which includes this process's.
func BenchmarkWatch(b *testing.B) {
	fixtures := b.TempDir()
	for i := range 5000 {
		dir := fmt.Sprintf("%s/tree/%d/%d", fixtures, i/500, i/25)
		must(b, os.MkdirAll(dir, 0o755))
		must(b, os.WriteFile(fmt.Sprintf("%s/%d", dir, i), []byte(strings.Repeat("x", 2000)), 0o644))
	}
	must(b, exec.Command("tar", "-C", fixtures, "-cf", fixtures+"/tree.tar", "tree").Run())
	unpack := "tar xf " + sandbox.Quote(fixtures+"/tree.tar")
	const module = `printf 'module m\ngo 1.22\n' >go.mod; echo 'package main; import "fmt"; func main() { fmt.Println() }' >m.go`
	for _, c := range []struct{ name, setup, script string }{
		{"start", "", "true"},
		{"tar", "", unpack + " --no-same-owner --no-same-permissions"},
		{"modes", "", unpack + " --same-permissions"}, // This is what tar does for root, with a chmod for each file.
		{"rm", unpack, "rm -rf tree"},
		{"sh", "", `sh -c 'for i in $(seq 300); do /bin/true; echo >f; done'`},
		{"go", module, `GOCACHE=$PWD/cache go build`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var walls, cpus, added []float64
			for b.Loop() {
				plainWall, plainCPU := measure(b, false, c.setup, c.script)
				wall, cpu := measure(b, true, c.setup, c.script)
				walls, cpus = append(walls, wall/plainWall), append(cpus, cpu/plainCPU)
				added = append(added, 1000*(wall-plainWall))
			}
			for unit, values := range map[string][]float64{"wall-ratio": walls, "cpu-ratio": cpus, "added-ms": added} {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// measure gives the seconds that a script takes, with the start of its helper.
func measure(b *testing.B, watched bool, setup, script string) (wall, cpu float64) {
	opts := local.Options{Dir: b.TempDir(), Env: os.Environ()}
	prepare := exec.Command("bash", "-ec", setup)
	prepare.Dir = opts.Dir
	must(b, prepare.Run())
	if watched {
		store := b.TempDir()
		journal, err := os.Create(store + "/journal")
		must(b, err)
		defer journal.Close()
		opts.Watcher = &saver{journal: journal, store: store}
	}
	s, err := local.New(opts)
	must(b, err)
	began, used := time.Now(), cpuTime()
	if err := s.Watching(b.Context()); watched && err != nil {
		b.Skip(errors.Join(err, s.Close()))
	}
	if exit, err := start(b, s, script, io.Discard).Wait(); err != nil || exit.Code != 0 {
		b.Errorf("%s: %+v, %v", script, exit, err)
	}
	wall = time.Since(began).Seconds()
	must(b, s.Close())
	return wall, (cpuTime() - used).Seconds()
}

// cpuTime counts this process and the descendants that have ended.
func cpuTime() (total time.Duration) {
	for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
		var usage unix.Rusage
		_ = unix.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
