package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	tutorial = "docs/tutorial.md"

	// patience bounds one page. Only a failing test uses it up.
	patience = 3 * time.Minute
)

// step is one command of a transcript, and the output that the page shows for it.
type step struct {
	line    int
	command string
	shown   string
}

// steps reads a console block. A block that names a file is one step, which saves the file.
func steps(b block) []step {
	if b.file != "" {
		save := fmt.Sprintf("mkdir -p \"$(dirname %[1]s)\" && cat >%[1]s <<'END OF FILE'\n%[2]sEND OF FILE", b.file, b.text())
		return []step{{line: b.start, command: save}}
	}
	if b.language != "console" {
		return nil
	}
	var all []step
	for _, l := range b.lines {
		if command, ok := strings.CutPrefix(l.text, "$ "); ok || all == nil {
			all = append(all, step{line: l.number, command: command})
		} else {
			all[len(all)-1].shown += l.text + "\n"
		}
	}
	return all
}

// checkTranscripts runs a page's console blocks in one shell, as a reader would.
// The tutorial starts in the repository. Every other page starts where the
// tutorial's first console block ends: in its project, with its scripted model.
//
// A block whose fence has "file=NAME" is saved under that name on the way. A
// command may fail only if the next command is `echo $?`.
func checkTranscripts(t *testing.T, p page) error {
	transcripts := p.blocksIn("console")
	if len(transcripts) == 0 {
		return nil
	}
	needLinux(t)
	if slices.ContainsFunc(transcripts, func(b block) bool { return strings.Contains(b.text(), "curl -") }) {
		if _, err := exec.LookPath("curl"); err != nil {
			t.Skip("this page's example needs curl")
		}
	}
	var all []step
	if p.path != tutorial {
		all = steps(read(t, tutorial).blocksIn("console")[0])
	}
	for _, b := range p.blocks {
		all = append(all, steps(b)...)
	}

	var found faults
	results, rest := runSteps(t, all)
	for i, r := range results {
		s := all[i]
		if !matches(s.shown, r.output) {
			found.add(p, s.line, "%s printed:\n%sbut the page shows:\n%s", s.command, r.output, s.shown)
		}
		showsCode := i+1 < len(all) && all[i+1].command == "echo $?"
		if r.code != "0" && !showsCode {
			found.add(p, s.line, "%s exited with %s, after:\n%s", s.command, r.code, r.output)
		}
	}
	if len(results) < len(all) {
		s := all[len(results)]
		found.add(p, s.line, "%s did not finish, after:\n%s", s.command, rest)
	}
	return found.err()
}

type result struct{ output, code string }

// endOfStep follows each command. It prints the exit code between two record
// separators, and keeps that code in $? for the next command.
const endOfStep = "\n" + `step_code=$?; printf '\036%d\036' $step_code; (exit $step_code)` + "\n"

// runSteps returns the results of the steps that finished, and any output after them.
func runSteps(t *testing.T, all []step) (results []result, rest string) {
	var script strings.Builder
	for _, s := range all {
		script.WriteString(s.command + endOfStep)
	}
	parts := strings.Split(runShell(t, script.String()), "\036")
	for ; len(parts) > 2; parts = parts[2:] {
		results = append(results, result{output: parts[0], code: parts[1]})
	}
	return results, parts[0]
}

// runShell returns the script's stdout and stderr, and ends whatever the script left running.
func runShell(t *testing.T, script string) string {
	home := t.TempDir()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	goEnv, err := goEnvironment()
	if err != nil {
		t.Fatal(err)
	}

	cmd := command(home, "bash", "-c", script)
	cmd.Dir = root
	cmd.Env = append(cmd.Env, goEnv...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	killAll := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	defer killAll()
	defer time.AfterFunc(patience, killAll).Stop()
	_ = cmd.Wait() // The output has the exit code of each step.

	text, err := os.ReadFile(output.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// goEnvironment lets the go command in a fresh home use this run's caches and flags.
var goEnvironment = sync.OnceValues(func() ([]string, error) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, err
	}
	// The go command keeps its telemetry in its config folder, and could still be
	// writing there while the test removes the fresh home.
	config, err := os.UserConfigDir()
	env := []string{"TEST_TELEMETRY_DIR=" + filepath.Join(config, "go", "telemetry")}
	for i, value := range strings.Split(string(out), "\n")[:len(names)] {
		env = append(env, names[i]+"="+value)
	}
	return env, err
})

// matches reports whether output is what a page shows. There, "..." stands for
// any text in a line or, on a line of its own, for any number of lines. Blank
// lines at the end are ignored.
func matches(shown, output string) bool {
	var pattern strings.Builder
	for l := range strings.Lines(shown) {
		if l == "...\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(l), `\.\.\.`, `.*`))
		}
	}
	return regexp.MustCompile(`^` + pattern.String() + `\n*$`).MatchString(output + "\n")
}
