// Package login finds the user's logins where their tools keep them, and says which one
// belongs to a URL. It reads no file and runs no program that a confined command can change.
package login

import (
	"cmp"
	"context"
	"encoding/base64"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

// StandIn is what a tool that will not start without a token is given in place of one.
const StandIn = "belay-login"

// Login is the way to sign one request.
type Login struct {
	Header string // Header is the value of Authorization.

	// Secrets are the texts that would give the login away.
	Secrets []string

	// OnRequest marks a login that git would send only to a server that has answered 401.
	OnRequest bool
}

// minSecret is the length from which a password cannot be taken for ordinary text.
const minSecret = 12

func token(scheme, value string) Login {
	return Login{Header: strings.TrimSpace(scheme + " " + value), Secrets: []string{value}}
}

// wholeHeader takes a value that may or may not start with a scheme.
func wholeHeader(value string) Login {
	return Login{Header: value, Secrets: []string{value[strings.LastIndexByte(value, ' ')+1:]}}
}

func basic(user, password string) Login {
	login := token("Basic", base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	isFiller := len(password) <= 1 || slices.Contains([]string{"x-oauth-basic", "x-oauth-token", "api_token", "token"}, password)
	if len(password) >= minSecret && !isFiller {
		login.Secrets = append(login.Secrets, password)
	}
	if userIsSecret := len(user) >= minSecret && isFiller; userIsSecret || looksLikeToken(user) {
		login.Secrets = append(login.Secrets, user)
	}
	return login
}

// looksLikeToken tells a token in the place of a user's name from a name or a mail address.
func looksLikeToken(user string) bool {
	const longestName = 19
	return len(user) > longestName && strings.ContainsAny(user, "0123456789") && !strings.Contains(user, "@")
}

// Origin is a scheme, a host in lower case and a port, as in "https://example.com:443".
type Origin string

// OriginOf gives the origin of a URL, with the port of its scheme if it names none.
func OriginOf(u *url.URL) Origin {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return Origin(u.Scheme + "://" + net.JoinHostPort(host, port))
}

func secure(host string) Origin { return OriginOf(&url.URL{Scheme: "https", Host: host}) }

// parseHTTP reads a URL that a setting gives for a server.
func parseHTTP(text string) (*url.URL, bool) {
	u, err := url.Parse(escapeLogin(text))
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// escapeLogin escapes what pip and git take as it stands in a URL's login, and Go does not.
func escapeLogin(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	end := strings.LastIndexByte(authority, '@')
	if end < 0 || strings.ContainsAny(authority[:end], "?#") {
		return text
	}
	parts := strings.SplitN(rest[:end], ":", 2)
	for i, part := range parts {
		if decoded, err := url.PathUnescape(part); err == nil {
			part = decoded
		}
		parts[i] = url.User(part).String()
	}
	return scheme + "://" + strings.Join(parts, ":") + rest[end:]
}

// entry is a login and the requests that it is for.
type entry struct {
	Login
	origin  Origin
	folder  string // A request's path must lie in folder, which has no final slash.
	gitOnly bool
}

// entryFor gives a login to the requests at and below a URL.
func entryFor(u *url.URL, login Login) entry {
	return entry{Login: login, origin: OriginOf(u), folder: strings.TrimSuffix(u.Path, "/")}
}

func (e entry) covers(path string) bool {
	return strings.HasPrefix(path+"/", e.folder+"/") && (!e.gitOnly || isGitPath(path))
}

// Options configures a [Store].
type Options struct {
	Env []string // Env is the user's whole environment.

	// Remotes are the workspace's, from before any command ran.
	Remotes []Remote

	// Untrusted reports whether confined commands can change what is at an absolute path.
	Untrusted func(path string) bool

	// Run runs a command to its end, or until the context's, and gives its exit code. The command runs
	// outside the sandbox, in a folder that is no repository, and with only its own variables.
	Run func(context.Context, sandbox.Command) (code int, err error)
}

// Store is the user's logins. It reads nothing until it is asked, and is safe for concurrent use.
type Store struct {
	opts Options
	life context.Context

	mu       sync.Mutex
	readAt   time.Time
	settings func() *settings
}

// keepFor is how long it takes a session to see that the user has logged in or out.
const keepFor = 5 * time.Minute

// New returns a store whose programs end with the context.
func New(life context.Context, opts Options) *Store { return &Store{opts: opts, life: life} }

// read gives the settings, and reads them afresh if they are old.
func (s *Store) read() *settings {
	s.mu.Lock()
	if s.settings == nil || time.Since(s.readAt) > keepFor {
		s.readAt = time.Now()
		s.settings = sync.OnceValue(func() *settings { return readSettings(s.life, s.opts) })
	}
	read := s.settings
	s.mu.Unlock()
	return read()
}

// at gives the logins of an origin, best first. The programs that keep them are not asked until then.
func (s *Store) at(origin Origin) []entry {
	found := s.read()
	find, _ := found.byOrigin.LoadOrStore(origin, sync.OnceValue(func() []entry { return found.find(origin) }))
	return find.(func() []entry)()
}

// Any reports whether the user may have a login for some host.
func (s *Store) Any() bool {
	found := s.read()
	inRemote := slices.ContainsFunc(s.opts.Remotes, func(r Remote) bool { return r.HasLogin })
	return len(found.entries)+len(found.git.entries)+len(found.github) > 0 || found.git.hasHelper || inRemote
}

// InRemote reports whether commands have a login of their own for an origin, in the repository's config.
func (s *Store) InRemote(origin Origin) bool {
	return slices.Contains(s.opts.Remotes, Remote{Origin: origin, HasLogin: true})
}

// Has reports whether the user has a login for an origin.
func (s *Store) Has(origin Origin) bool { return len(s.at(origin)) > 0 }

// For gives the login that belongs to a URL.
func (s *Store) For(u *url.URL) (Login, bool) {
	if mayLeadElsewhere(u.Path) {
		return Login{}, false
	}
	for _, e := range s.at(OriginOf(u)) {
		if e.covers(u.Path) {
			return e.Login, true
		}
	}
	return Login{}, false
}

// mayLeadElsewhere reports whether a server could take a decoded path for one outside the folder that it starts in.
func mayLeadElsewhere(path string) bool {
	names := strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' })
	return slices.Contains(names, "..") || strings.Contains(strings.ToLower(path), "%2e")
}

// Refresh has everything read again, as a login that a server has turned down may since have been renewed.
func (s *Store) Refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = nil
}

// StandIns is what tools need in order to act as if they were logged in.
type StandIns struct {
	Env []string // Env holds variables, each for a command that lacks it.

	// GH holds the files of a folder for GH_CONFIG_DIR, by name. It is empty if gh has no login.
	GH map[string]string

	Wget string // Wget holds the user's settings for wget, without logins and proxies.

	GitHelper bool // The user's git has a credential helper, which the store asks.
}

// StandIns gives the stand-ins for the user's logins. They hold no secret.
func (s *Store) StandIns() StandIns {
	found := s.read()
	return StandIns{Env: found.standIns, GH: found.ghFiles(), Wget: found.wget, GitHelper: found.git.hasHelper}
}

// Authorities gives the files of certificate authorities that the user's git, npm and wget are set to trust.
func (s *Store) Authorities() []string { return s.read().authorities }
