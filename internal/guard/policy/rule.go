package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/guard/policy/script"
)

// Rule allows, asks about or denies what its pattern matches.
type Rule struct {
	effect Effect
	text   string
	source string

	kind    kind
	pattern string   // This is a tool's glob, a path's glob, or an access as its finding names it.
	base    string   // A path's glob starts from this folder, or from any folder if this is empty.
	words   []string // A command must start with these words.
	host    string   // This is the glob of a rule on hosts, whose pattern then names the use.
}

// kind is what a rule is about.
type kind int

const (
	toolRule kind = iota
	commandRule
	readRule
	writeRule
	accessRule
)

const ruleForms = "write TOOL, bash(PREFIX), read(GLOB), write(GLOB), network(HOST), network_write(HOST), ssh(HOST), host_port(N) or publish_port(N)"

// ParseRule reads a rule. Its source, such as "config.toml:3", is named in verdicts.
func ParseRule(effect Effect, text, source string) (Rule, error) {
	r := Rule{effect: effect, text: strings.TrimSpace(text), source: source}
	if err := r.parse(); err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", text, err)
	}
	return r, nil
}

func (r *Rule) parse() error {
	name, arg, hasArg := strings.Cut(r.text, "(")
	arg, closed := strings.CutSuffix(arg, ")")
	arg = strings.TrimSpace(arg)
	switch lower := strings.ToLower(name); {
	case lower != name && slices.Contains([]string{"bash", "read", "write", "edit", "glob", "grep", "network"}, lower):
		return fmt.Errorf("names are in lower case: write %s", lower+r.text[len(name):])
	case hasArg && !closed:
		return errors.New(`it must end with ")": ` + ruleForms)
	case name == "host_port", name == "publish_port":
		port, err := strconv.Atoi(arg)
		if err != nil || port < 1 || port > 65535 {
			return fmt.Errorf("give one port from 1 to 65535, as in %s(8080)", name)
		}
		r.kind, r.pattern = accessRule, portName(name, port)
	case r.text == useReach, r.text == useWrite:
		return r.parseHost(name, anyHost)
	case !hasArg:
		return r.parseTool()
	case name == useReach, name == useWrite, name == useSSH:
		return r.parseHost(name, arg)
	case name == "bash":
		return r.parsePrefix(arg)
	case name == "read":
		return r.parseGlob(readRule, arg)
	case name == "write", name == "edit":
		return r.parseGlob(writeRule, arg)
	case name == "web_fetch", name == "WebFetch":
		return fmt.Errorf("write network(%s), which covers web_fetch and commands", strings.TrimPrefix(arg, "domain:"))
	case name == "grep", name == "glob":
		return fmt.Errorf("write read(%s), which covers every tool that reads", arg)
	default:
		return fmt.Errorf("%q takes no argument: %s", name, ruleForms)
	}
	return nil
}

const toolGlobCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.*?[]{},!^"

func (r *Rule) parseTool() error {
	if r.text == "" || r.text[0] == '.' || strings.Trim(r.text, toolGlobCharacters) != "" || !doublestar.ValidatePattern(r.text) {
		return errors.New("it is not a tool's name or a glob of names: " + ruleForms)
	}
	r.kind, r.pattern = toolRule, r.text
	return nil
}

func (r *Rule) parsePrefix(prefix string) error {
	prefix = strings.TrimSuffix(strings.TrimSuffix(prefix, " *"), ":*")
	if prefix == "" || prefix == "*" {
		return errors.New("write bash for every command, or name one, as in bash(go test)")
	}
	words, ok := script.Words(prefix)
	if !ok {
		return errors.New("a prefix is the first whole words of one command, as in bash(git push), with no wildcard, variable, assignment, pipe or redirect")
	}
	r.kind, r.words = commandRule, words
	return nil
}

func (r *Rule) parseGlob(kind kind, glob string) error {
	switch {
	case glob == "":
		return errors.New("give a glob, such as docs/** or *.pem")
	case !doublestar.ValidatePattern(glob):
		return errors.New(`the glob is malformed: close each [ and {, or put \ before it`)
	case glob[0] == '$', glob[0] == '~' && glob != "~" && !strings.HasPrefix(glob, "~/"):
		return errors.New("variables and ~USER are not expanded: start the glob with ~/, / or a name in the workspace")
	case glob[0] == '!':
		return errors.New("a glob cannot be negated: put the exception in a stricter list")
	case glob[0] == '"', glob[0] == '\'':
		return errors.New("write the glob without quotes")
	}
	r.kind = kind
	if glob != "/" {
		glob = strings.TrimSuffix(glob, "/")
	}
	if !strings.Contains(glob, "/") && glob != "~" && glob != "." && glob != ".." {
		r.pattern = "**/" + glob
		return nil
	}
	r.base, r.pattern = doublestar.SplitPattern(glob + "/")
	if !strings.HasPrefix(r.base, "~") && !path.IsAbs(r.base) {
		r.base = "./" + r.base
	}
	if slices.Contains(strings.Split(r.pattern, "/"), "..") {
		return errors.New(`".." cannot follow a wildcard, since paths are resolved before they are matched`)
	}
	if r.pattern != "" {
		r.pattern = path.Clean(r.pattern)
	}
	return nil
}

func (r Rule) namesTool(name string) bool {
	return r.kind == toolRule && doublestar.MatchUnvalidated(r.pattern, name)
}

// describe names the rule as a verdict's reason does.
func (r Rule) describe() string {
	text := "the " + r.effect.String() + " rule " + r.text
	if r.source != "" {
		text += " (" + r.source + ")"
	}
	return text
}

func portName(name string, port int) string { return name + "(" + strconv.Itoa(port) + ")" }

// Grants are stored in logs and compared as text, so the forms that the functions below
// write can be added to but never changed.

// maxGrant is the length of the longest command or arguments that a person is asked to read in a grant.
const maxGrant = 1000

func readable(text string) bool {
	return text != "" && len(text) <= maxGrant && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// pathGrant gives "read(PATH)" or "write(PATH)", with the suffix after the path.
func pathGrant(at place, write bool, suffix string) string {
	if grant := verb(write) + "(" + script.Backslash(at.anchored(), `*?[]{}\`) + suffix + ")"; readable(grant) {
		return grant
	}
	return ""
}

// commandGrant gives "exact(COMMAND) in FOLDER".
func commandGrant(command string, dir place) string {
	if !readable(command) || !readable(dir.anchored()) {
		return ""
	}
	return "exact(" + command + ") in " + dir.anchored()
}

// accessGrant gives "ACCESS for exact(SCRIPT)".
func accessGrant(access, script string) string {
	script = strings.Trim(script, " \n")
	if access == "" || !readable(script) {
		return ""
	}
	return access + " for exact(" + script + ")"
}

// callGrant gives "TOOL with ARGUMENTS". It drops only spacing from the arguments,
// since decoding them could merge two different numbers, or two repeats of a key.
func callGrant(tool string, input json.RawMessage) string {
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, input) != nil || !readable(compact.String()) {
		return ""
	}
	return tool + " with " + compact.String()
}
