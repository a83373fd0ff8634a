// Package viewtest runs the scripts in internal/view/testdata, which pin what each front end makes of a log.
//
// A script is a txtar file. Each line of its section "log" is an event, as `SECONDS TYPE JSON`, or a
// delta, as `- KIND JSON`. Every other section is the output of one front end, whose own test fills it in:
//
//	go test ./internal/view ./internal/front/{display,tui/transcript,acpagent,runner} -run Scripts -update
package viewtest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/belay/belay/session"
)

var update = flag.Bool("update", false, "rewrite the output in the scripts")

// Epoch is the time from which a script counts its seconds.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Each runs a subtest for the log of each script.
func Each(t *testing.T, test func(t *testing.T, log []session.Update)) {
	each(t, func(t *testing.T, _ string, script *txtar.Archive) { test(t, parseLog(t, script)) })
}

// Run compares a section of each script with what show makes of the script's log.
func Run(t *testing.T, section string, show func(log []session.Update) string) {
	each(t, func(t *testing.T, path string, script *txtar.Archive) {
		got := show(parseLog(t, script))
		if got != "" && !strings.HasSuffix(got, "\n") {
			got += "\n"
		}
		file := find(script, section)
		if !*update {
			if diff := udiff.Unified("want", "got", string(file.Data), got); diff != "" {
				t.Errorf("section %q differs; if that is meant, run the test with -update\n%s", section, diff)
			}
			return
		}
		file.Data = []byte(got)
		must(t, os.WriteFile(path, txtar.Format(script), 0o600))
	})
}

// Events leaves out the deltas, as the stored log does.
func Events(log []session.Update) []session.Update {
	return slices.DeleteFunc(slices.Clone(log), func(u session.Update) bool {
		_, isDelta := u.(session.Delta)
		return isDelta
	})
}

func each(t *testing.T, test func(t *testing.T, path string, script *txtar.Archive)) {
	here, err := os.Getwd()
	must(t, err)
	root := here[:strings.LastIndex(here, "/internal/")]
	paths, _ := filepath.Glob(root + "/internal/view/testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			// The tests of several packages may rewrite one script at the same time.
			lock, err := os.Open(path)
			must(t, err)
			defer lock.Close()
			must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
			script, err := txtar.ParseFile(path)
			must(t, err)
			test(t, path, script)
		})
	}
}

// find gives a section of a script, which it adds if need be.
func find(script *txtar.Archive, name string) *txtar.File {
	i := slices.IndexFunc(script.Files, func(f txtar.File) bool { return f.Name == name })
	if i < 0 {
		i = len(script.Files)
		script.Files = append(script.Files, txtar.File{Name: name})
	}
	return &script.Files[i]
}

func parseLog(t *testing.T, script *txtar.Archive) (log []session.Update) {
	var seq int64
	for line := range strings.Lines(string(find(script, "log").Data)) {
		when, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, fields, _ := strings.Cut(rest, " ")
		switch when {
		case "", "#":
		case "-":
			delta := session.Delta{Session: "s", Kind: session.DeltaKind(name), Phase: session.PhaseDelta}
			must(t, json.Unmarshal([]byte(fields), &delta))
			log = append(log, delta)
		default:
			seconds, err := strconv.ParseFloat(when, 64)
			must(t, err)
			flat := map[string]json.RawMessage{"type": []byte(strconv.Quote(name))}
			must(t, json.Unmarshal([]byte(fields), &flat))
			data, err := json.Marshal(flat)
			must(t, err)
			var e session.Event
			must(t, json.Unmarshal(data, &e))
			if _, unknown := e.Body.(session.Unrecognized); unknown && !strings.HasPrefix(name, "future.") {
				t.Fatalf("there is no event %q", name)
			}
			seq++
			e.Session, e.Seq, e.Time = "s", seq, Epoch.Add(time.Duration(seconds*1000)*time.Millisecond)
			log = append(log, e)
		}
	}
	return log
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
