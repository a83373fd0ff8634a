package login

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
)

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
		s.unclaimed.Store(origin, true)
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

// Unclaimed reports whether a helper's login was kept from an origin that the user has not named.
func (s *Store) Unclaimed(origin Origin) bool {
	_, found := s.read().unclaimed.Load(origin)
	return found
}
