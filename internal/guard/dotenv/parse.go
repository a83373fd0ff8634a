// Package dotenv finds the variables in a workspace's .env files, so that their secrets can be masked.
// It only reads files, and leaves it to package redact to say what is a secret.
package dotenv

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
)

// otherFiles are read as .env files are. A project keeps tokens in them, and its tools need the real ones.
var otherFiles = []string{".dev.vars", ".npmrc", ".yarnrc.yml", ".pypirc"}

// isEnvFile reports whether a file is named like a .env file that may hold real values.
func isEnvFile(name string) bool {
	name = strings.ToLower(name)
	isOther := slices.Contains(otherFiles, name) || strings.HasPrefix(name, ".dev.vars.")
	if !isOther && !strings.Contains(name, "env") {
		return false
	}
	named := isOther || name == ".envrc" || name == ".flaskenv" || strings.HasSuffix(name, ".env") ||
		slices.ContainsFunc([]string{".env.", ".env-", ".env_", ".envrc."}, func(start string) bool { return strings.HasPrefix(name, start) })
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	return named && !slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}, word)
	})
}

// Parse reads the variables of a .env file whose lines end in "\n", even those that are commented out. It skips what it cannot read.
// Libraries disagree on escapes and comments, so a value may be given twice, once for each reading.
func Parse(text string) (variables []redact.Variable) {
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		name, lead, start := splitLine(line)
		switch {
		case name == "" || start == len(line):
		case strings.ContainsRune("\"'`", rune(line[start])):
			scope := text[start:]
			if strings.HasPrefix(strings.TrimSpace(line), "#") {
				scope = line[start:]
			}
			v, n := quoted(scope)
			v.Name, v.Lead = name, lead+scope[:1]
			variables = append(variables, v)
			_, rest, _ = strings.Cut(text[start+n:], "\n")
		default:
			for _, value := range unquoted(line[start:]) {
				variables = append(variables, redact.Variable{Name: name, Value: value, Lead: lead})
			}
		}
		text = rest
	}
	return variables
}

// splitLine gives a line's name, its text from the name to the value, and where the value starts.
func splitLine(line string) (name, lead string, start int) {
	rest := strings.TrimLeft(line, " \t#;")
	if registry, _, found := strings.Cut(rest, ":_"); found && strings.HasPrefix(registry, "//") { // This is npm's //host/:_authToken.
		rest = rest[len(registry)+len(":"):]
	}
	if after, found := strings.CutPrefix(rest, "export"); found && strings.TrimLeft(after, " \t") != after {
		rest = strings.TrimLeft(after, " \t")
	}
	after := strings.TrimLeft(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-")
	name = rest[:len(rest)-len(after)]
	after = strings.TrimLeft(after, " \t")
	isYAML := strings.HasPrefix(after, ": ") && !strings.HasPrefix(strings.TrimSpace(line), "#") // In a comment, such a line is prose.
	if !strings.HasPrefix(after, "=") && !isYAML {
		return "", "", 0
	}
	after = strings.TrimLeft(after[1:], " \t")
	return name, rest[:len(rest)-len(after)], len(line) - len(after)
}

// quoted reads the quoted value that s starts with, and gives its length. A value that is never closed ends with its line.
func quoted(s string) (v redact.Variable, n int) {
	quote, end := s[0], 1
	for ; end < len(s) && s[end] != quote; end++ {
		if s[end] == '\\' && end+1 < len(s) && (quote == '"' || s[end+1] == quote && !endsValue(s[end+2:])) {
			end++
		}
	}
	line, _, _ := strings.Cut(s, "\n")
	if closed := end < len(s) && (end < len(line) || endsValue(s[end+1:])); !closed {
		end = len(line)
	}
	v.Written = s[1:end]
	v.Value = strings.ReplaceAll(v.Written, `\`+s[:1], s[:1])
	if quote == '"' {
		v.Value = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(v.Written)
	}
	return v, end
}

// endsValue reports whether nothing but a comment is left of a line.
func endsValue(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || rest[0] == '\n' || rest[0] == '#'
}

// unquoted gives a bare value up to its comment. Node's dotenv begins a comment at any "#", and other libraries only after a space.
func unquoted(s string) []string {
	const shortest = 8 // A shorter start of a password may be an ordinary word.
	for _, comment := range []string{" #", "\t#"} {
		s, _, _ = strings.Cut(s, comment)
	}
	if strings.HasPrefix(s, "# ") {
		return nil
	}
	values := []string{strings.TrimSpace(s)}
	if start, _, found := strings.Cut(values[0], "#"); found && len(start) >= shortest {
		values = append(values, start)
	}
	return values
}
