package login

import (
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/workspace/git"
)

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
