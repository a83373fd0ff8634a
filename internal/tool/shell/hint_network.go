package shell

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// missingLogin recognizes the programs that give up before they come to the proxy, which would have said what to ask for.
func missingLogin(output string, a sandbox.Access) (sandbox.Refusal, bool) {
	if host := unreachedBySSH(output); host != "" {
		return sandbox.Refusal{What: "ssh works only for git", Remedy: fmt.Sprintf("For that, make a new call with ssh_hosts: [%q]", host)}, true
	}
	switch {
	case a.Logins:
	case containsAny(output, []string{"please run:  gh auth login", "To log in, run: gh auth login", "gh/config.yml: permission denied"}):
		return sandbox.Refusal{
			What:   "gh has the user's login only in a call that may reach its host",
			Remedy: `Make a new call with hosts: ["api.github.com"] or your enterprise's, or with write_hosts to change something there`,
		}, true
	case strings.Contains(output, "code ENEEDAUTH"):
		return sandbox.Refusal{
			What:   "npm has the user's login only in a call that may reach its registry",
			Remedy: "Make a new call with that host in hosts, or in write_hosts to publish",
		}, true
	}
	return sandbox.Refusal{}, false
}

func unreachedBySSH(output string) (host string) {
	if !strings.Contains(output, "ssh: ") {
		return ""
	}
	const unresolved = `Could not resolve hostname ([\w.-]+):`
	const refused = `connect to host ([\w.-]+) port \d+: (?:Network is unreachable|Permission denied)`
	found := regexp.MustCompile(`(?m)^ssh: (?:` + unresolved + `|` + refused + `)`).FindStringSubmatch(output)
	if found == nil {
		return ""
	}
	return found[1] + found[2]
}
