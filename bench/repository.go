//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// No pattern has enough matches to end a search early.
var searches = []struct{ key, tool, pattern, want string }{
	{"glob", "glob", "*_plan9_arm.go", "_plan9_arm.go"},
	{"name", "grep", "ErrBufferFull", "bufio.go"},
	{"regexp", "grep", `func \(\w+ \*Reader\) ReadB\w+`, "bufio.go"},
	{"classes", "grep", `[A-Z]{12}[a-z]{12}`, "base64.go"},
}

const repeats = 15

// benchRepository times searches, as whole steps, in a repository of 10,000 files, and then the least that each search could cost.
func benchRepository(b *sandbox) (result, error) {
	if err := b.copyGoSource(10_000); err != nil {
		return nil, err
	}
	var steps []step
	for range 1 + repeats { // The first run of each search does not count.
		// The write keeps belay from ending the turn as a loop of the same calls.
		steps = append(steps, step{reply: use("shell", fmt.Sprintf("echo // %d >> 0/bufio/scan.go", len(steps)))})
		for _, s := range searches {
			steps = append(steps, step{use(s.tool, s.pattern), s.want})
		}
	}
	o, err := b.runSteps(b.profile.Argv, steps)
	if err != nil {
		return nil, err
	}
	nth := func(n int) float64 {
		var gaps []time.Duration
		for i := range repeats {
			gaps = append(gaps, o.gaps()[(i+1)*(1+len(searches))+n])
		}
		return ms(median(gaps))
	}
	res := result{}
	for i, s := range searches {
		args := []string{"--no-config", "--line-number", s.pattern, "."}
		if s.tool == "glob" {
			args = []string{"--no-config", "--files", "--glob", s.pattern}
		}
		res[s.key], res["rg "+s.key] = nth(1+i), timed(func() {
			rg := exec.Command(os.Getenv("BELAY_REAL_DIR")+"/peers/ripgrep/bin/rg", args...)
			rg.Dir = b.work
			if _, rgErr := rg.Output(); rg.ProcessState.ExitCode() != 1 { // Code 1 means that nothing matched.
				err = errors.Join(err, rgErr)
			}
		})
	}
	return res, err
}

func timed(run func()) float64 {
	var times []time.Duration
	for range repeats {
		began := time.Now()
		run()
		times = append(times, time.Since(began))
	}
	return ms(median(times))
}

// copyGoSource fills the work folder with Go's own source, and commits it.
func (b *sandbox) copyGoSource(files int) error {
	if err := writeGoSource(b.work, files); err != nil {
		return err
	}
	return b.commitAll()
}

func goRoot() (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	return strings.TrimSpace(string(root)), err
}

// writeGoSource copies Go's own source into a folder, as often as it takes to make some number of files.
func writeGoSource(dir string, files int) error {
	root, err := goRoot()
	source := os.DirFS(filepath.Join(root, "src"))
	for n, pass := 0, 0; err == nil && n < files; pass++ {
		err = fs.WalkDir(source, ".", func(path string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() || !strings.HasSuffix(path, ".go") || n == files {
				return err
			}
			data, err := fs.ReadFile(source, path)
			if err != nil {
				return err
			}
			n++
			return writeFile(fmt.Sprint(dir, "/", pass, "/", path), string(data))
		})
	}
	return err
}

// commitAll makes the work folder a repository, with the usual things ignored.
func (b *sandbox) commitAll() error {
	if err := writeFile(b.work+"/.gitignore", "*.o\n*.log\n/dist/\nnode_modules/\n**/tmp/*.bak\n.env*\n"); err != nil {
		return err
	}
	return b.shell("git init -q && git add . && git -c gc.auto=0 -c maintenance.auto=false -c user.name=bench -c user.email=bench@example.com commit -qm all && sync -f .")
}
