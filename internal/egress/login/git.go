package login

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// gitSettings is what matters of the user's and the system's config. No repository's is read.
type gitSettings struct {
	hasHelper  bool
	sshCommand string
	entries    []entry // The config itself spells these out.
}

func isGitPath(path string) bool {
	ends := func(end string) bool { return strings.HasSuffix(path, end) }
	return ends("/info/refs") || ends("/git-upload-pack") || ends("/git-receive-pack") ||
		strings.Contains(path, "/info/lfs/") || strings.Contains(path, "/gitlab-lfs/objects/")
}

func (s *settings) readGit() {
	usual := []string{
		s.place("GIT_CONFIG_GLOBAL", ".gitconfig"), filepath.Join(s.place("XDG_CONFIG_HOME", ".config"), "git/config"),
	}
	if slices.ContainsFunc(usual, func(path string) bool { return !s.trusts(path) }) {
		return // A command could make one of them at any time.
	}
	const list = `git config --list --includes --show-origin --null`
	fields := strings.Split(s.ask(list, ""), "\x00")
	var git gitSettings
	for ; len(fields) >= 2; fields = fields[2:] {
		file, inFile := strings.CutPrefix(fields[0], "file:")
		key, value, _ := strings.Cut(fields[1], "\n")
		isHelper := strings.HasPrefix(key, "credential.") && strings.HasSuffix(key, ".helper")
		includes := strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path")
		if value = s.expandHome(value); includes && !filepath.IsAbs(value) {
			value = filepath.Join(filepath.Dir(file), value)
		}
		switch {
		case inFile && !s.trusts(file), includes && !s.trusts(value), isHelper && s.namesUntrusted(value):
			return // A command could choose the program that git would run.
		case isHelper && value != "":
			git.hasHelper = true
		case key == "core.sshcommand":
			git.sshCommand = value
		case strings.HasPrefix(key, "http.") && strings.HasSuffix(key, ".sslcainfo"):
			s.authorities = append(s.authorities, value)
		default:
			if e, ok := spelledLogin(key, value); ok {
				git.entries = append(git.entries, e)
			}
		}
	}
	s.git = git
}

// spelledLogin reads url.<URL with a login>.insteadOf, and an http.<URL>.extraHeader that is Authorization.
func spelledLogin(key, value string) (e entry, ok bool) {
	section, rest, _ := strings.Cut(key, ".")
	dot := max(strings.LastIndexByte(rest, '.'), 0)
	u, isURL := parseHTTP(rest[:dot])
	if !isURL {
		return e, false
	}
	e = entry{origin: OriginOf(u), folder: strings.TrimSuffix(u.Path, "/"), gitOnly: true}
	header, content, _ := strings.Cut(value, ":")
	switch setting := section + rest[dot:]; {
	case setting == "url.insteadof" && u.User != nil:
		password, _ := u.User.Password()
		e.Login = basic(u.User.Username(), password)
	case setting == "http.extraheader" && strings.EqualFold(header, "Authorization"):
		e.Login = wholeHeader(strings.TrimSpace(content))
	}
	return e, e.Header != ""
}

func (s *settings) expandHome(path string) string {
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, home); ok {
			return filepath.Join(s.getenv("HOME"), rest)
		}
	}
	return path
}

// namesUntrusted reports whether a command line spells out a path that confined commands can change.
func (s *settings) namesUntrusted(line string) bool {
	words := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t\n!=;&|()<>'\"", c) })
	quoted := strings.FieldsFunc(line, func(c rune) bool { return c == '\'' || c == '"' })
	return slices.ContainsFunc(slices.Concat(words, quoted), func(word string) bool {
		path := s.expandHome(word)
		return filepath.IsAbs(path) && s.Untrusted(path)
	})
}

// gitLogins asks the user's credential helpers.
func (s *settings) gitLogins(origin Origin) []entry {
	host, isSecure := strings.CutPrefix(string(origin), "https://")
	if !s.git.hasHelper || !isSecure {
		return nil
	}
	question := "protocol=https\nhost=" + strings.TrimSuffix(host, ":443") + "\n\n"
	answer := map[string]string{}
	for line := range strings.Lines(s.ask("git -c credential.interactive=false credential fill", question)) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		answer[key] = value
	}
	if answer["password"] == "" && answer["username"] == "" {
		return nil
	}
	return []entry{{Login: basic(answer["username"], answer["password"]), origin: origin, gitOnly: true}}
}

// Run runs a program outside the sandbox.
func (s *Store) Run(ctx context.Context, program Program) (code int, err error) {
	return s.opts.Run(ctx, program)
}

// SSH gives the program with which the user's git would reach a host, with these arguments.
func (s *Store) SSH(args ...string) Program {
	found := s.read()
	command := cmp.Or(found.getenv("GIT_SSH_COMMAND"), found.git.sshCommand, sandbox.Words(cmp.Or(found.getenv("GIT_SSH"), "ssh")))
	if found.namesUntrusted(command) {
		command = "ssh"
	}
	if settings := filepath.Join(found.getenv("HOME"), ".ssh/config"); !found.trusts(settings) {
		command = "ssh -F none" // A command could have named a program there.
	}
	return Program{Script: command + " " + sandbox.Words(args...), Env: found.programEnv()}
}
