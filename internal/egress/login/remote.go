package login

import (
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// Remote is the server of one of a repository's remotes.
type Remote struct {
	Origin   Origin
	HasLogin bool // The URL holds a password or a token, so git asks no helper.
}

// Remotes reads those of the repository that holds a folder.
func Remotes(dir string) (remotes []Remote) {
	place, found := git.Folders(dir)
	if !found {
		return nil
	}
	config, _ := git.Settings([]byte(readText(place.Common + "/config"))) // Git itself says what is wrong with it.
	for _, setting := range config {
		isURL := strings.HasSuffix(setting.Key, ".url") || strings.HasSuffix(setting.Key, ".pushurl")
		if !isURL || !strings.HasPrefix(setting.Key, "remote.") {
			continue
		}
		if remote, ok := parseRemote(setting.Value); ok && !slices.Contains(remotes, remote) {
			remotes = append(remotes, remote)
		}
	}
	return remotes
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
