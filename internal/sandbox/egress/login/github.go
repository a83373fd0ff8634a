package login

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/sandbox"
)

const githubCom = "github.com"

// githubHost is a host that gh is logged in to.
type githubHost struct {
	name  string
	User  string `yaml:"user,omitempty"`
	Token string `yaml:"oauth_token"` // Token is empty if a keyring has it.
}

// isCloud reports whether GitHub runs the host itself, and so serves its API under another name.
func (h githubHost) isCloud() bool {
	return h.name == githubCom || strings.HasSuffix(h.name, ".ghe.com")
}

// readGitHub follows "gh help environment": a variable comes before what gh has stored.
func (s *settings) readGitHub() {
	dir := cmp.Or(s.getenv("GH_CONFIG_DIR"), filepath.Join(s.place("XDG_CONFIG_HOME", ".config"), "gh"))
	var stored map[string]githubHost
	_ = yaml.Unmarshal([]byte(s.file(filepath.Join(dir, "hosts.yml"))), &stored) // What could be read is used.

	cloud := cmp.Or(s.getenv("GH_TOKEN"), s.getenv("GITHUB_TOKEN"))
	enterprise := cmp.Or(s.getenv("GH_ENTERPRISE_TOKEN"), s.getenv("GITHUB_ENTERPRISE_TOKEN"))
	names := append(slices.Collect(maps.Keys(stored)), githubCom, s.getenv("GH_HOST"))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		host, isStored := stored[name]
		host.name = strings.ToLower(name)
		if host.isCloud() {
			host.Token = cmp.Or(cloud, host.Token)
		} else {
			host.Token = cmp.Or(enterprise, host.Token)
		}
		if name != "" && (isStored || host.Token != "") {
			s.github = append(s.github, host)
		}
	}
}

// githubLogins gives gh's login for an origin's API, and for git's requests there.
func (s *settings) githubLogins(origin Origin) (api, git []entry) {
	for _, host := range s.github {
		isSite := origin == secure(host.name)
		isAPI := host.isCloud() && (origin == secure("api."+host.name) || origin == secure("uploads."+host.name))
		if !isSite && !isAPI {
			continue
		}
		value := host.Token
		if value == "" {
			value = strings.TrimSpace(s.ask(sandbox.Words("gh", "auth", "token", "--hostname", host.name), ""))
		}
		switch {
		case value == "":
		case isAPI:
			api = append(api, entry{Login: token("token", value), origin: origin})
		default:
			git = append(git, entry{Login: basic("x-access-token", value), origin: origin, gitOnly: true})
			if !host.isCloud() {
				api = append(api, entry{Login: token("token", value), origin: origin, folder: "/api"})
			}
		}
	}
	return api, git
}

// ghFiles gives gh the user's hosts, with a stand-in for each token.
func (s *settings) ghFiles() map[string]string {
	if len(s.github) == 0 {
		return nil
	}
	hosts := map[string]githubHost{}
	for _, host := range s.github {
		hosts[host.name] = githubHost{User: host.User, Token: StandIn}
	}
	text, _ := yaml.Marshal(hosts) // The hosts hold only strings.

	// Without the version, gh would try to move the tokens to a keyring.
	return map[string]string{"hosts.yml": string(text), "config.yml": "version: \"1\"\ngit_protocol: https\n"}
}
