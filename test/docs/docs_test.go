// Package docs checks the Markdown against the built binary. It reads the
// examples from the pages themselves, and a block's language says how:
//
//   - A console block is run, and must print what it shows. See checkTranscripts.
//   - A go block must compile, and print what its "// Output:" comment shows.
//   - A toml block must be accepted as config.toml.
//   - A belay command line, in a block or a code span, may use only commands and flags that exist.
//
// Every relative link, and every package that a go command names, must exist too.
package docs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	// These imports make a change to the code invalidate cached test results.
	_ "github.com/belay/belay"
	_ "github.com/belay/belay/internal/front/cli"
)

// binary is the path of belay, which is built once for all tests.
var binary string

func TestMain(m *testing.M) {
	if binary = os.Getenv("BELAY_TEST_BINARY"); binary != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "belay-docs-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "belay")
	if out, err := goBuild(binary, "./cmd/belay"); err != nil {
		panic(fmt.Sprintf("build belay: %v\n%s", err, out))
	}
	m.Run()
}

func goBuild(output, source string) ([]byte, error) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, source)
	cmd.Dir = root
	return cmd.CombinedOutput()
}

// command runs a program in home, with none of the developer's keys or settings.
func command(home, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = home
	path := filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")
	cmd.Env = []string{"PATH=" + path, "HOME=" + home, "TMPDIR=" + home, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// check returns what is wrong with a page.
type check func(*testing.T, page) error

// faults collects what is wrong with a page, with the place of each fault.
type faults []error

func (f *faults) add(p page, line int, format string, args ...any) {
	*f = append(*f, fmt.Errorf("%s:%d: %s", p.path, line, fmt.Sprintf(format, args...)))
}

func (f faults) err() error { return errors.Join(f...) }

func checkAll(t *testing.T, check check, pages []page) {
	t.Parallel()
	for _, p := range pages {
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			if err := check(t, p); err != nil {
				t.Error(err)
			}
		})
	}
}

func manual(t *testing.T) []page { return pages(t, "README.md", "docs/*.md") }

func TestTranscriptsPrintWhatTheyShow(t *testing.T) { checkAll(t, checkTranscripts, manual(t)) }

func TestGoExamplesCompileAndRun(t *testing.T) { checkAll(t, checkGo, manual(t)) }

func TestTOMLExamplesAreAccepted(t *testing.T) { checkAll(t, checkTOML, manual(t)) }

func TestCommandsAndFlagsExist(t *testing.T) { checkAll(t, checkCommandLines, manual(t)) }

func TestLinksResolve(t *testing.T) {
	checkAll(t, checkLinks, pages(t, "*.md", "docs/*.md", "clients/README.md", "clients/*/README.md"))
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	var listed strings.Builder
	for _, l := range read(t, "README.md").prose {
		if strings.HasPrefix(l.text, "|") {
			listed.WriteString(l.text)
		}
	}
	for _, p := range pages(t, "docs/*.md") {
		if !strings.Contains(listed.String(), "("+p.path+")") {
			t.Errorf("the tables in README.md lack %s", p.path)
		}
	}
}

func TestAWrongPageIsCaught(t *testing.T) {
	fenced := func(language, text string) string { return "```" + language + "\n" + text + "\n```" }
	for name, c := range map[string]struct {
		check          check
		markdown, want string
	}{
		"other output":           {checkTranscripts, fenced("console", "$ sh test.sh\nPASS"), "wrong.md:2: sh test.sh printed:\nFAIL: got -42"},
		"output that is omitted": {checkTranscripts, fenced("console", "$ echo a; echo b\na"), "printed:\na\nb"},
		"a command that fails":   {checkTranscripts, fenced("console", "$ belay log nothing\n..."), "exited with 1"},
		"a shell that exits":     {checkTranscripts, fenced("console", "$ exit 0"), "did not finish"},
		"a missing Go name":      {checkGo, fenced("go", "package main\nfunc main() { gone() }"), "undefined: gone"},
		"other Go output":        {checkGo, fenced("go", "package main\nfunc main() { println(1) }\n// Output:\n// 2"), "printed:\n1"},
		"an unknown key":         {checkTOML, fenced("toml", `aprove = "all"`), `"aprove"`},
		"an unknown command":     {checkCommandLines, fenced("sh", "true && X=1 belay rewind s"), `belay has no command "rewind"`},
		"an unknown subcommand":  {checkCommandLines, "Run `belay mcp signin NAME`.", `belay mcp has no command "signin"`},
		"another command's flag": {checkCommandLines, fenced("sh", "belay undo \"a; b\" \\\n  --linger"), "belay undo has no flag --linger"},
		"a package that moved":   {checkCommandLines, "`go test -bench . ./internal/gone`", "./internal/gone does not exist"},
		"a missing file":         {checkLinks, "[a](gone.md)", "gone.md"},
		"a missing anchor":       {checkLinks, "[a](cli.md#gone)", "no heading for #gone"},
		"a repeated heading":     {checkLinks, "# A\n## A", "two headings"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := c.check(t, parse(t, "docs/wrong.md", c.markdown))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the examples show Linux's sandbox and watched writes")
	}
}
