package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

var (
	quoted = regexp.MustCompile(`"[^"]*"|'[^']*'`)

	// invocation finds belay where a command starts, and captures its arguments.
	invocation = regexp.MustCompile(`(?:^|[|;&(]|\b(?:if|then|do|until) )\s*(?:\w+=\S*\s+)*(?:\./)?belay\b((?: [^|;&)<>#]*)?)`)

	flagName    = regexp.MustCompile(`(?:^|[ \[/])(--?[a-z][a-z-]*)`)
	commandName = regexp.MustCompile(`^[a-z]+$`)

	// goPackage captures the folder that a go command names, such as a benchmark's package.
	goPackage = regexp.MustCompile(`\bgo (?:test|build|run|install) [^|;&]*?\./(\w[\w/]*)`)
)

func checkCommandLines(t *testing.T, p page) error {
	var found faults
	for _, l := range p.commandLines() {
		for _, match := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(l.text, "TEXT"), -1) {
			if err := checkArguments(t, match[1]); err != nil {
				found.add(p, l.number, "%v", err)
			}
		}
		for _, match := range goPackage.FindAllStringSubmatch(l.text, -1) {
			if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
				found.add(p, l.number, "the package ./%s does not exist", match[1])
			}
		}
	}
	return found.err()
}

// commandLines returns the page's shell commands and code spans.
func (p page) commandLines() []line {
	var lines []line
	for _, b := range p.blocksIn("sh") {
		continued := false
		for _, l := range b.lines {
			if !continued {
				lines = append(lines, line{number: l.number})
			}
			var text string
			text, continued = strings.CutSuffix(l.text, `\`)
			lines[len(lines)-1].text += text
		}
	}
	for _, b := range p.blocksIn("console") {
		for _, s := range steps(b) {
			lines = append(lines, line{s.line, s.command})
		}
	}
	for _, l := range p.prose {
		for _, span := range codeSpan.FindAllString(l.text, -1) {
			// A table writes the bar between alternatives as \|, which is not a pipe.
			lines = append(lines, line{l.number, strings.ReplaceAll(strings.Trim(span, "`"), `\|`, "/")})
		}
	}
	return lines
}

// checkArguments compares the arguments of belay with what its help lists.
func checkArguments(t *testing.T, arguments string) error {
	path := "belay"
	for _, word := range strings.Fields(arguments) {
		_, commands, hasCommands := strings.Cut(help(t, path), "\nAvailable Commands:")
		if !hasCommands || !commandName.MatchString(word) {
			break
		}
		commands, _, _ = strings.Cut(commands, "\n\n")
		if !strings.Contains(commands, "\n  "+word+" ") {
			return fmt.Errorf("%s has no command %q", path, word)
		}
		path += " " + word
	}
	for _, match := range flagName.FindAllStringSubmatch(arguments, -1) {
		listed := regexp.MustCompile(`(?m)^ +(-\w, )?` + match[1] + `[ ,]`)
		if !listed.MatchString(help(t, path)) {
			return fmt.Errorf("%s has no flag %s", path, match[1])
		}
	}
	return nil
}

// helps maps a command, such as "belay mcp", to its help.
var helps sync.Map

func help(t *testing.T, path string) string {
	if text, ok := helps.Load(path); ok {
		return text.(string)
	}
	text, err := command(t.TempDir(), binary, append(strings.Fields(path)[1:], "--help")...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s --help: %v\n%s", path, err, text)
	}
	helps.Store(path, string(text))
	return string(text)
}
