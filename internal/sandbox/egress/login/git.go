package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// gitSettings is what matters of the user's and the system's config. No repository's is read.
type gitSettings struct {
	hasHelper  bool
	sshCommand string
	entries    []entry  // entries are the logins that the config itself spells out.
	named      []Origin // named lists the origins that the config has settings for.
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
		return // A command could make one of those files at any time.
	}
	const list = `git config --list --includes --show-origin --null`
	fields := strings.Split(s.ask(list, ""), "\x00")
	var git gitSettings
	for ; len(fields) >= 2; fields = fields[2:] {
		file, inFile := strings.CutPrefix(fields[0], "file:")
		key, value, _ := strings.Cut(fields[1], "\n")
		isHelper := strings.HasPrefix(key, "credential.") && strings.HasSuffix(key, ".helper")
		includes := strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path")
		value = s.expandHome(value)
		if includes && !filepath.IsAbs(value) {
			value = filepath.Join(filepath.Dir(file), value)
		}
		if u, ok := urlInKey(key); ok {
			git.named = append(git.named, OriginOf(u))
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

// urlInKey reads the middle of a key such as credential.<URL>.username, where git lets the scheme be left out.
func urlInKey(key string) (*url.URL, bool) {
	section, rest, _ := strings.Cut(key, ".")
	middle := rest[:max(strings.LastIndexByte(rest, '.'), 0)]
	if section == "credential" && !strings.Contains(middle, "://") {
		middle = "https://" + middle
	}
	return parseHTTP(middle)
}

// spelledLogin reads url.<URL with a login>.insteadOf, and an http.<URL>.extraHeader that is Authorization.
func spelledLogin(key, value string) (e entry, ok bool) {
	u, isURL := urlInKey(key)
	if !isURL {
		return e, false
	}
	e = entry{origin: OriginOf(u), folder: strings.TrimSuffix(u.Path, "/"), gitOnly: true}
	header, content, _ := strings.Cut(value, ":")
	switch section, name := sectionAndName(key); {
	case section == "url" && name == "insteadof" && u.User != nil:
		password, _ := u.User.Password()
		e.Login = basic(u.User.Username(), password)
	case section == "http" && name == "extraheader" && strings.EqualFold(header, "Authorization"):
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

// Run runs a program outside the sandbox.
func (s *Store) Run(ctx context.Context, program sandbox.Command) (code int, err error) {
	return s.opts.Run(ctx, program)
}

// SSH gives the program with which the user's git would reach a host, with these arguments.
func (s *Store) SSH(args ...string) sandbox.Command {
	found := s.read()
	command := cmp.Or(found.getenv("GIT_SSH_COMMAND"), found.git.sshCommand, sandbox.Words(cmp.Or(found.getenv("GIT_SSH"), "ssh")))
	if found.namesUntrusted(command) {
		command = "ssh"
	}
	if settings := filepath.Join(found.getenv("HOME"), ".ssh/config"); !found.trusts(settings) {
		command = "ssh -F none" // A command could have named a program there.
	}
	return sandbox.Command{Script: command + " " + sandbox.Words(args...), Env: found.programEnv()}
}

// helperAnswer is what git's credential helpers say of a host.
type helperAnswer struct{ user, password string }

func (a helperAnswer) secret() string { return cmp.Or(a.password, a.user) }

func (s *settings) askHelpers(host string) (answer helperAnswer) {
	question := "protocol=https\nhost=" + host + "\n\n"
	for line := range strings.Lines(s.ask("git -c credential.interactive=false credential fill", question)) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			answer.user = value
		case "password":
			answer.password = value
		}
	}
	return answer
}

// gitLogins asks the user's credential helpers. Some give the same login whatever they are asked,
// and since a command picks the host, such a login goes only to a host that the user has named.
func (s *settings) gitLogins(origin Origin) []entry {
	host, isSecure := strings.CutPrefix(string(origin), "https://")
	if !s.git.hasHelper || !isSecure {
		return nil
	}
	answer := s.askHelpers(strings.TrimSuffix(host, ":443"))
	if answer.secret() == "" {
		return nil
	}
	isRemote := slices.Contains(s.Remotes, Remote{Origin: origin, HasLogin: false})
	if !isRemote && !slices.Contains(s.git.named, origin) && s.mayBeForAnyHost(answer) {
		s.withheld.Store(origin, true)
		return nil
	}
	login := basic(answer.user, answer.password)
	login.OnRequest = true
	return []entry{{Login: login, origin: origin, gitOnly: true}}
}

// mayBeForAnyHost compares an answer with those for hosts that do not exist.
func (s *settings) mayBeForAnyHost(answer helperAnswer) bool {
	forMadeUpHost := func() string { return s.askHelpers(strings.ToLower(rand.Text()) + ".invalid").secret() }
	general := forMadeUpHost()
	if general == "" {
		return false
	}
	// A helper that makes a new token each time leaves nothing to compare.
	return general == answer.secret() || general != forMadeUpHost()
}

// Withheld reports whether a helper's login was kept from an origin that the user has not named.
func (s *Store) Withheld(origin Origin) bool {
	_, found := s.read().withheld.Load(origin)
	return found
}

// Remote is a server that a repository's own config names.
type Remote struct {
	Origin   Origin
	HasLogin bool // HasLogin says that the config gives git a login there, which commands can use without the proxy.
}

// Repository is the config that belongs to one checkout, with the files that it includes. Commands can read it.
type Repository struct{ settings []git.Setting }

// ReadRepository reads the config of the repository that holds a folder, if one does.
func ReadRepository(dir, home string) Repository {
	config := git.ConfigReader{Home: home}
	if place, found := git.Folders(dir); found {
		config.ReadCheckout(place)
	}
	return Repository{config.Settings}
}

// Remotes gives the servers of the repository's remotes, and those for which it has a login. A server may come once as each.
func (r Repository) Remotes() (remotes []Remote) {
	add := func(remote Remote) {
		if !slices.Contains(remotes, remote) {
			remotes = append(remotes, remote)
		}
	}
	signsAnywhere := false
	for _, s := range r.settings {
		if remote, ok := parseRemote(s.Value); ok && isAddress(s.Key) {
			add(remote)
		}
		if !givesLogin(s) {
			continue
		}
		if u, ok := urlInKey(s.Key); ok {
			add(Remote{Origin: OriginOf(u), HasLogin: true})
		}
		signsAnywhere = signsAnywhere || !namesOneServer(s.Key)
	}
	if signsAnywhere {
		for _, remote := range slices.Clone(remotes) {
			add(Remote{Origin: remote.Origin, HasLogin: true})
		}
	}
	return remotes
}

// isAddress knows the settings whose values are where git or Git LFS sends a push.
func isAddress(key string) bool {
	section, name := sectionAndName(key)
	return (section == "remote" || section == "lfs") && slices.Contains([]string{"url", "pushurl", "lfsurl", "lfspushurl"}, name)
}

// givesLogin knows the settings that can sign git's requests. CI systems leave their token in an extra header.
func givesLogin(s git.Setting) bool {
	switch section, name := sectionAndName(s.Key); section + "." + name {
	case "http.extraheader", "http.cookiefile", "credential.helper", "core.askpass":
		return s.Value != ""
	case "url.insteadof", "url.pushinsteadof":
		u, ok := urlInKey(s.Key)
		return ok && u.User != nil
	}
	return false
}

func namesOneServer(key string) bool {
	u, ok := urlInKey(key)
	return ok && !strings.Contains(u.Host, "*")
}

func sectionAndName(key string) (section, name string) {
	section, _, _ = strings.Cut(key, ".")
	return section, key[strings.LastIndexByte(key, '.')+1:]
}

// Secrets gives the settings that hold a secret, as variables to mask.
func (r Repository) Secrets() (variables []redact.Variable) {
	for _, s := range r.settings {
		_, name := sectionAndName(s.Key)
		if name != "signingkey" { // That setting names a key, and is public.
			variables = append(variables, redact.Variable{Name: name, Value: s.Value, Lead: name + " = "})
		}
		if strings.Contains(s.Key, "@") { // A URL with a login can be part of the key.
			variables = append(variables, redact.Variable{Name: "url", Value: s.Key})
		}
	}
	return slices.DeleteFunc(variables, func(v redact.Variable) bool { return len(v.Secrets()) == 0 })
}

// parseRemote takes a remote over ssh for its host's HTTPS port, which submodules and Git LFS use.
func parseRemote(text string) (remote Remote, ok bool) {
	if u, ok := parseHTTP(text); ok {
		_, hasPassword := u.User.Password()
		return Remote{Origin: OriginOf(u), HasLogin: hasPassword || looksLikeToken(u.User.Username())}, true
	}
	if host, _, hasColon := strings.Cut(text, ":"); hasColon && !strings.Contains(text, "://") {
		text = "ssh://" + host
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ssh" || u.Hostname() == "" {
		return remote, false
	}
	return Remote{Origin: secure(u.Hostname())}, true
}
