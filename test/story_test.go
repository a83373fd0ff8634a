package test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/stories")

// TestStories runs the scripts in testdata/stories. docs/testing.md lists their commands.
func TestStories(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/stories/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("there are no stories: ", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) { runStory(t, file) })
	}
}

// story is one run of a script, in a world of its own.
type story struct {
	*world
	replies    *replyQueue
	names      *stableNames
	variables  []string // The script's env commands set these variables.
	background *process // The script's "belay ... &" started this process.
	printed    []string // Each of the story's own commands adds the lines that belong under it.
}

func runStory(t *testing.T, file string) {
	t.Parallel()
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	script := string(archive.Comment)
	if !strings.HasPrefix(script, "# ") {
		t.Error("a story must open with a comment that says what it shows")
	}
	needSandbox(t) // The output names the sandbox, and the default approval mode depends on it.
	s := &story{replies: &replyQueue{t: t}}
	s.world = worldIn(t, shortTempDir(t), s.replies.next)
	s.names = newStableNames(s.world)
	for _, match := range setsVariable.FindAllStringSubmatch(script, -1) {
		s.variables = append(s.variables, match[1])
	}

	testscript.RunT(inPlace{t}, testscript.Params{
		Files: []string{file}, WorkdirRoot: s.root, Setup: s.setUp, Cmds: s.commands(), Condition: machineHas,
	})
	s.equal("replies that the model was never asked for", s.replies.left(), 0)

	actual := s.withOutput(script)
	switch {
	case actual == script:
	case *update:
		archive.Comment = []byte(actual)
		s.must(os.WriteFile(file, txtar.Format(archive), 0o644))
	default:
		t.Errorf("the output has changed; if that is right, run again with -update\n%s", udiff.Unified(file, "actual", script, actual))
	}
}

// shortTempDir returns a folder whose path is too short for belay to cut it in a table.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "story")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // What is left over harms no test.
	return dir
}

var (
	setsVariable = regexp.MustCompile(`(?m)^env (\w+)=`)
	outputLine   = regexp.MustCompile(`^#(1>|2>|exit )`)
)

// setUp makes the folder that holds the script's files the world's workspace.
func (s *story) setUp(env *testscript.Env) error {
	s.must(os.Remove(env.Getenv("TMPDIR")))
	s.must(os.Remove(s.dir))
	env.Cd = s.dir
	for name, value := range s.env {
		env.Setenv(name, value)
		s.variables = append(s.variables, name)
	}
	env.Setenv("WORK", s.dir)
	env.Setenv("MODEL_URL", s.model.URL)
	return os.Rename(env.WorkDir, s.dir)
}

// withOutput returns the script with what each command printed in this run under that command.
func (s *story) withOutput(script string) string {
	var b strings.Builder
	commands, printed := s.commands(), s.printed
	for line := range strings.Lines(script) {
		if outputLine.MatchString(line) {
			continue
		}
		b.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && commands[words[0]] != nil {
			b.WriteString(printed[0])
			printed = printed[1:]
		}
	}
	return b.String()
}

// inPlace makes testscript run a script in the calling test, which is the one that owns the world.
type inPlace struct{ *testing.T }

func (t inPlace) Run(_ string, script func(testscript.T)) { script(t) }
func (inPlace) Parallel()                                 {}

// Verbose keeps the whole log. Otherwise testscript would drop all that came before the last comment.
func (inPlace) Verbose() bool { return true }
