package login

import (
	"net/url"
	"strings"
)

// readNetrc gives each machine's login to its HTTPS port, and to any other that the user's
// settings name for it. The entry "default" belongs to no host, and is never used.
func (s *settings) readNetrc() {
	for _, m := range parseNetrc(s.file(s.place("NETRC", ".netrc"))) {
		if m.name == "" || m.user+m.password == "" {
			continue
		}
		login := basic(m.user, m.password)
		s.entries = append(s.entries, entry{Login: login, origin: secure(m.name)})
		for _, origin := range s.named {
			if u, err := url.Parse(string(origin)); err == nil && strings.EqualFold(u.Hostname(), m.name) {
				s.entries = append(s.entries, entry{Login: login, origin: origin})
			}
		}
	}
}

type machine struct{ name, user, password string }

func parseNetrc(text string) []machine {
	machines := []machine{{}}
	for text != "" {
		var word string
		word, text = netrcWord(text)
		last := &machines[len(machines)-1]
		switch {
		case word == "machine":
			word, text = netrcWord(text)
			machines = append(machines, machine{name: word})
		case word == "default":
			machines = append(machines, machine{})
		case word == "login":
			last.user, text = netrcWord(text)
		case word == "password":
			last.password, text = netrcWord(text)
		case word == "account":
			_, text = netrcWord(text)
		case word == "macdef":
			_, text, _ = strings.Cut(text, "\n\n")
		case strings.HasPrefix(word, "#"):
			_, text, _ = strings.Cut(text, "\n")
		}
	}
	return machines
}

// netrcWord takes the next word, which may be in double quotes with backslashes, as for curl.
func netrcWord(text string) (word, rest string) {
	const spaces = " \t\r\n"
	text = strings.TrimLeft(text, spaces)
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, spaces)
		if end < 0 {
			return text, ""
		}
		return text[:end], text[end:]
	}
	var b strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return b.String(), text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String(), ""
}
