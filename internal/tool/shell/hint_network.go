package shell

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// loginHint is for programs that give up before they come to the proxy, which
// would have said what to ask for. It does not depend on the exit code.
func loginHint(output string, a sandbox.Access) string {
	switch {
	case strings.Contains(output, "ssh: "):
		failure := regexp.MustCompile(`(?m)^ssh: (?:Could not resolve hostname ([\w.-]+):|connect to host ([\w.-]+) port \d+: (?:Network is unr|Permission d))`)
		if found := failure.FindStringSubmatch(output); found != nil {
			return fmt.Sprintf("[Sandbox: ssh works only for git. For that, make a new call with ssh_hosts: [%q].]", found[1]+found[2])
		}
	case a.Logins:
	case containsAny(output, []string{"please run:  gh auth login", "To log in, run: gh auth login", "gh/config.yml: permission denied"}):
		return `[Sandbox: gh has the user's login only in a call that may reach its host. ` +
			`Make a new call with hosts: ["api.github.com"], or with write_hosts to change something there.]`
	case strings.Contains(output, "code ENEEDAUTH"):
		return "[Sandbox: npm has the user's login only in a call that may reach its registry. " +
			"Make a new call with that host in hosts, or in write_hosts to publish.]"
	}
	return ""
}
