package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/guard/redact"
)

func (e serverEntry) address() string {
	return strings.TrimSpace(cmp.Or(e.URL, e.HTTPURL, e.ServerURL))
}

func (e serverEntry) oauth() *oauthEntry { return cmp.Or(e.OAuth, e.Auth) }

// server fills in an entry's variables and checks it. The result has the secrets even if there is an error.
func (e serverEntry) server(env Env, dir string) (Server, error) {
	// The two extra variables are those of VS Code and Cursor.
	x := filler{env: slices.Concat(env, Env{"workspaceFolder=" + dir, "userHome=" + env.Get("HOME")})}
	s := Server{Include: e.IncludeTools, Exclude: slices.Concat(e.ExcludeTools, e.DisabledTools), TrustReadOnly: e.TrustReadOnly, AlwaysLoad: e.AlwaysLoad}
	switch kind := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(e.Type)); {
	case !slices.Contains([]string{"", "stdio", "local", "http", "streamablehttp", "remote", "sse"}, kind):
		x.fail(fmt.Errorf(`its type is %.40q, not "stdio", "http" or "sse"`, e.Type))
	case (strings.TrimSpace(e.Command) == "") == (e.address() == ""):
		x.fail(errors.New(`it needs either a "command" or a "url"`))
	case e.address() == "":
		e.fillCommand(&x, &s, dir)
	default:
		s.SSE = kind == "sse"
		e.fillURL(&x, &s)
		s.OAuth = e.oauth().fill(&x, dir)
		s.HeadersHelper = strings.TrimSpace(e.HeadersHelper)
		if s.HeadersHelper != "" {
			e.fillSurroundings(&x, &s, dir)
		}
	}
	for _, pattern := range slices.Concat(s.Include, s.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			x.fail(fmt.Errorf("%q is not a tool's name or a pattern", pattern))
		}
	}
	s.StartTimeout, s.CallTimeout = x.time("startTimeout", e.StartTimeout), x.time("callTimeout", e.CallTimeout)
	s.Secrets = x.secrets
	return s, x.err
}

func (e serverEntry) fillCommand(x *filler, s *Server, dir string) {
	s.Command = []string{x.path(strings.TrimSpace(e.Command))}
	for _, arg := range e.Args {
		previous, filled := s.Command[len(s.Command)-1], x.fill(string(arg))
		if flag, value, ok := strings.Cut(filled, "="); ok {
			x.named(strings.TrimLeft(flag, "-"), value)
		}
		if strings.HasPrefix(previous, "--") && !strings.HasPrefix(filled, "-") {
			x.named(previous[2:], filled)
		}
		s.Command = append(s.Command, filled)
	}
	e.fillSurroundings(x, s, dir)
}

// fillSurroundings gives a command, or a headersHelper, its variables and its folder.
func (e serverEntry) fillSurroundings(x *filler, s *Server, dir string) {
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		if name == "" || strings.Contains(name, "=") {
			x.fail(fmt.Errorf("%.40q in env is not a variable's name", name))
		}
		s.Env = append(s.Env, name+"="+x.named(name, x.fill(string(e.Env[name]))))
	}
	s.Dir = x.path(e.Cwd)
	if !filepath.IsAbs(s.Dir) {
		s.Dir = filepath.Join(dir, s.Dir)
	}
}

func (e serverEntry) fillURL(x *filler, s *Server) {
	s.URL, s.Header = x.fill(e.address()), map[string]string{}
	if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		x.fail(errors.New("its url must begin with http:// or https:// and a host"))
	} else {
		for name := range u.Query() {
			x.named(name, u.Query().Get(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		s.Header[name] = x.named(name, strings.TrimSpace(x.fill(string(e.Headers[name]))))
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(s.Header[name]) {
			x.fail(fmt.Errorf("the header %.40q has a character that no header can", name))
		}
	}
}

func (x *filler) time(key string, text scalar) (d time.Duration) {
	if err := setDuration(&d, string(text)); err != nil {
		x.fail(fmt.Errorf("%s: %w", key, err))
	}
	return d
}

// describe says what an entry would run or reach, as it is written, and which variables it would be given.
func (e serverEntry) describe() string {
	var words []string
	add := func(texts ...string) {
		for _, text := range texts {
			if quoted := strconv.Quote(text); text == "" || strings.Contains(text, " ") || len(quoted) != len(text)+2 {
				text = quoted
			}
			words = append(words, text)
		}
	}
	if e.address() != "" {
		add("connects", "to", e.address())
		for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
			add(name + ": " + string(e.Headers[name]))
		}
		if oauth := e.oauth(); oauth != nil {
			add("signs", "in", "with")
			words = append(words, oauth.written)
		}
	}
	if e.address() == "" || e.HeadersHelper != "" {
		add("runs")
		for _, name := range slices.Sorted(maps.Keys(e.Env)) {
			add(name + "=" + string(e.Env[name]))
		}
		if e.address() != "" {
			add(e.HeadersHelper, "for", "its", "headers")
		} else {
			add(e.Command)
		}
		for _, arg := range e.Args {
			add(string(arg))
		}
		if e.Cwd != "" {
			add("in", e.Cwd)
		}
	}
	text := strings.Join(words, " ")
	if names := variablesIn(text); len(names) > 0 {
		text += "; it is given your " + strings.Join(names, ", ")
	}
	return text
}

// filler fills in a server's variables, and gathers its secrets and its first error.
type filler struct {
	env     Env
	secrets []string
	err     error
}

func (x *filler) fail(err error) { x.err = cmp.Or(x.err, err) }

func (x *filler) fill(text string) string {
	for _, name := range variablesIn(text) {
		if value := x.named(name, x.env.value(name)); mayBeSecret(name, value) {
			x.secrets = append(x.secrets, value)
		}
	}
	return x.expand(text)
}

func (x *filler) expand(text string) string {
	text, _, err := x.env.Expand(plainReferences(text))
	x.fail(err)
	return text
}

// public is fill for what a sign-in shows in a browser's address, and so is no secret.
func (x *filler) public(text string) string { return strings.TrimSpace(x.expand(text)) }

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
