//go:build linux

// Bench times agents from the model's side of the wire, so that none needs instrumenting: it is a scripted
// model, and a launcher. It prints the table in docs/performance.md, and fails if a figure is past its limit.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

// figure is a row of the table.
type figure struct {
	name, unit    string
	scenario, key string

	// The value may be divided by the same key of a peer, or by floor, which is another key of the same result.
	peer, floor string
	against     string // against is the table's name for the divisor.

	limit float64 // limit applies to the ratio if there is a divisor, or else to the value. 0 means no limit.
}

var figures = []figure{
	{"Spawn to first request", "ms", "start", "first", "codex", "", "Codex", 0.15},
	{"The same with 10,000 stored sessions", "ms", "stored", "first", "", "empty", "a new home", 1.1},
	{"The same over TLS", "ms", "tls", "first", "", "", "", 0},
	{"Read step, median", "ms", "step", "median", "pi", "", "pi", 0.12},
	{"Read step, p99", "ms", "step", "p99", "pi", "", "pi", 0.2},
	{"Shell step, median", "ms", "shell", "median", "pi", "", "pi", 0.5},
	{"Step 1,000, with 2 KB results", "ms", "growth", "last", "pi", "", "pi", 0.12},
	{"A reply of 100,000 deltas", "ms", "stream", "time", "codex", "", "Codex", 0.7},
	{"Peak memory, one request", "MB", "start", "memory", "", "", "", 30},
	{"Peak memory, 1,000 steps", "MB", "growth", "memory", "", "", "", 50},
	{"Peak memory, 500 MB of output", "MB", "flood", "memory", "", "", "", 50},
	{"The same, with shared pages counted once", "MB", "flood", "shared", "", "", "", 0},
	{"Binary, stripped and static", "MB", "binary", "size", "", "", "", 40},
	{"300,000 files: spawn to first request", "ms", "large", "first", "", "small first", "ten files", 1.1},
	{"300,000 files: a shell step that writes", "ms", "large", "write", "", "small write", "ten files", 1.5},
	{"`go build` with a cold cache", "ms", "gobuild", "watched", "", "unwatched", "unwatched", 1.25},
	{"`npm install` of 5,000 files", "ms", "npm", "watched", "", "unwatched", "unwatched", 1.25},
	{"`tar x` of 5,000 files", "ms", "unpack", "watched", "", "unwatched", "unwatched", 2.5},
	{"`rm -rf` of 5,000 files", "ms", "remove", "watched", "", "unwatched", "unwatched", 4},
	{"10,000 files: glob", "ms", "repository", "glob", "", "rg glob", "ripgrep", 2},
	{"10,000 files: grep for a name", "ms", "repository", "name", "", "rg name", "ripgrep", 2},
	{"10,000 files: grep for a regexp", "ms", "repository", "regexp", "", "rg regexp", "ripgrep", 2},
	{"10,000 files: grep with no literal", "ms", "repository", "classes", "", "rg classes", "ripgrep", 2},
}

// reading is a figure as one round measured it.
type reading struct {
	figure
	ours, theirs float64
}

func (r reading) score() float64 { return r.ours / cmp.Or(r.theirs, 1) }
func (r reading) missed() bool   { return r.limit > 0 && r.score() > r.limit }

func main() {
	rounds := flag.Int("rounds", 5, "how often to run each scenario; a figure is that of its median round")
	only := flag.String("only", "", "the `scenarios` to run, with commas between (default all)")
	chart := flag.String("chart", "", "draw the ratios in this SVG `file`")
	flag.Parse()
	if err := run(*rounds, *only, *chart); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds int, only, chart string) error {
	chosen := slices.DeleteFunc(figures, func(f figure) bool { return only != "" && !slices.Contains(strings.Split(only, ","), f.scenario) })
	if len(chosen) == 0 || rounds < 1 || os.Getenv("BELAY") == "" {
		return errors.New("use make bench, with one round or more of scenarios that exist")
	} else if err := enterNetns(); err != nil {
		return fmt.Errorf("network namespace: %w", err)
	} else if err := adoptOrphans(); err != nil {
		return err
	}
	endAgentsOnSignal()
	defer removeLargeRepository()

	all := make([][]reading, len(chosen))
	for n := range rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", n+1, rounds)
		r := round{}
		for i, f := range chosen {
			found, err := r.read(f)
			if err != nil {
				return err
			}
			all[i] = append(all[i], found)
		}
	}
	var medians []reading
	for _, readings := range all {
		slices.SortFunc(readings, func(a, b reading) int { return cmp.Compare(a.score(), b.score()) })
		medians = append(medians, readings[len(readings)/2])
	}
	fmt.Print(table(all))
	if chart != "" {
		if err := os.WriteFile(chart, draw(medians), 0o644); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(medians, reading.missed); i >= 0 {
		return fmt.Errorf("past its limit: %s", medians[i].name)
	}
	return nil
}

// round holds results by agent and scenario. A peer runs right after belay, so that both meet the same machine.
type round map[[2]string]result

func (r round) read(f figure) (reading, error) {
	ours, err := r.measure("belay", f.scenario)
	if err != nil || f.peer == "" {
		return reading{f, ours[f.key], ours[f.floor]}, err
	}
	theirs, err := r.measure(f.peer, f.scenario)
	return reading{f, ours[f.key], theirs[f.key]}, err
}

func (r round) measure(agent, scenario string) (result, error) {
	key := [2]string{agent, scenario}
	if r[key] != nil {
		return r[key], nil
	}
	p, err := loadProfile("profiles/" + agent + ".json")
	if err != nil {
		return nil, err
	}
	box, err := newSandbox(p)
	if err != nil {
		return nil, err
	}
	defer box.close()
	if r[key], err = scenarios[scenario](box); err != nil {
		return nil, fmt.Errorf("%s, %s: %w", agent, scenario, err)
	}
	return r[key], nil
}
