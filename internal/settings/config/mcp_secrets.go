package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
)

// filler fills in a server's variables, and gathers its secrets and its first error.
type filler struct {
	env     Env
	secrets []string
	err     error
}

func (x *filler) fail(err error) {
	if x.err == nil {
		x.err = err
	}
}

func (x *filler) fill(text string) string {
	for _, name := range variablesIn(text) {
		if value := x.named(name, strings.TrimSpace(x.env.Get(name))); mayBeSecret(name, value) {
			x.secrets = append(x.secrets, value)
		}
	}
	text, _, err := x.env.Expand(plainReferences(text))
	x.fail(err)
	return text
}

// public is fill for what a sign-in shows in a browser's address, and so is no secret.
func (x *filler) public(text string) string {
	text, _, err := x.env.Expand(plainReferences(text))
	x.fail(err)
	return strings.TrimSpace(text)
}

// secret is fill for a value that is a secret, whatever it looks like.
func (x *filler) secret(text string) string {
	value := x.public(text)
	if value != "" {
		x.secrets = append(x.secrets, value)
	}
	return value
}

// path is fill for a path, which may begin with "~/".
func (x *filler) path(text string) string {
	if strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	return x.fill(text)
}

// named returns a value, and keeps it as a secret if its name is that of a secret.
func (x *filler) named(name, value string) string {
	if !isPath(value) {
		x.secrets = append(x.secrets, redact.FromHeader(name, value)...)
		x.secrets = append(x.secrets, redact.FromEnv([]string{name + "=" + value})...)
	}
	return value
}

// plainReferences turns the ${env:NAME} of VS Code and Cursor into ${NAME}.
func plainReferences(text string) string { return strings.ReplaceAll(text, "${env:", "${") }

func variablesIn(text string) (names []string) {
	if !strings.Contains(text, "${") {
		return nil
	}
	for _, match := range regexp.MustCompile(`\$\{([^{}]+)\}`).FindAllStringSubmatch(plainReferences(text), -1) {
		if name, _, _ := strings.Cut(match[1], ":-"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// mayBeSecret judges a variable whose name does not show whether it is a secret. To mask a word, a folder
// or a plain address would garble what the model reads.
func mayBeSecret(name, value string) bool {
	const shortest = 12
	if len(value) < shortest || isPath(value) || slices.Contains(baseVariables(), name) || slices.Contains([]string{"PWD", "workspaceFolder", "userHome"}, name) {
		return false
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return true
	}
	return slices.ContainsFunc(strings.Split(u.Path, "/"), func(part string) bool { return len(part) >= shortest })
}

// isPath asks package redact, which never takes a path for a secret.
func isPath(value string) bool { return redact.FromEnv([]string{"SECRET=" + value}) == nil }
