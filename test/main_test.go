// Package test checks the belay binary from outside, as a person or a script uses it.
package test

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	// The import makes a change to the binary's code invalidate cached test results.
	_ "github.com/belay/belay/internal/front/cli"
)

// binary is the path of belay, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	// A signal that is ignored, as under nohup or in a script's background job, would be ignored in belay too.
	// A signal that is caught here gets its default action back in every child.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	dir, err := os.MkdirTemp("", "belay-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "belay")
		err = build()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// build copies the program that BELAY_TEST_BINARY names, if it is set, as it is by make test and on a machine that cannot build one.
func build() error {
	if prebuilt := os.Getenv("BELAY_TEST_BINARY"); prebuilt != "" {
		program, err := os.ReadFile(prebuilt)
		if err != nil {
			return err
		}
		return os.WriteFile(binary, program, 0o700)
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-w", "-o", binary, "../cmd/belay")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build belay: %w\n%s", err, out)
	}
	return nil
}
