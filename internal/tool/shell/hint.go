package shell

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

const (
	// maxRefusals bounds the lines that are added to one result.
	maxRefusals = 6

	// maxAlike bounds the refusals with one remedy, so that a flood of one kind cannot hide another.
	maxAlike = 2
)

// refusals collects what the sandbox has kept a command from doing.
type refusals struct {
	mu      sync.Mutex
	untold  []sandbox.Refusal
	dropped bool
}

func (r *refusals) add(refusal sandbox.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alike := 0
	for _, other := range r.untold {
		if other.Remedy == refusal.Remedy {
			alike++
		}
	}
	switch {
	case slices.Contains(r.untold, refusal):
	case len(r.untold) == maxRefusals, alike == maxAlike:
		r.dropped = true
	default:
		r.untold = append(r.untold, refusal)
	}
}

// take gives a line for each refusal since it was last called.
func (r *refusals) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, refusal := range r.untold {
		lines = append(lines, fmt.Sprintf("[Sandbox: %s. %s.]", refusal.What, refusal.Remedy))
	}
	if r.dropped {
		lines = append(lines, "[Sandbox: more was refused than is listed here.]")
	}
	r.untold, r.dropped = nil, false
	return strings.Join(lines, "\n")
}

// explainDenials finds the reads that the sandbox refused. Reads are not trapped, as that
// would slow every command, so it goes by the paths that a command's output complains of.
func explainDenials(process sandbox.Process, output string, refused *refusals) {
	explainer, ok := process.(sandbox.ReadExplainer)
	if !ok {
		return
	}
	// Some programs take a file that they cannot read for a missing one, and git takes a hidden one for a device.
	signs := []string{"permission denied", "eacces", "operation not permitted", "no such file", "unsupported file type", "only add regular files"}
	for line := range strings.Lines(output) {
		if !containsAny(strings.ToLower(line), signs) {
			continue
		}
		for path := range strings.FieldsFuncSeq(line, endsPath) {
			if refusal, hidden := explainer.ExplainRead(path); hidden {
				refused.add(refusal)
			}
		}
	}
}

// endsPath reports whether c is one of the characters that messages put around a path.
func endsPath(c rune) bool { return strings.ContainsRune(" \t\r\n:,()'\"`‘’", c) }

// hintWindow is how much of a command's output is kept to explain its failure.
const hintWindow = 8 << 10

const guardedHint = "[Sandbox: git's config and hooks, and .belay, are read-only here, so the command may be half done and a hook not installed. " +
	"Only the user can change .belay. For the others, ask with .git/config or .git/hooks in write_paths.]"

// hint names the argument that would lift what seems to have stopped a confined
// command. A model that is not told tends to work around the sandbox instead.
func hint(output string, failed bool, workspace string, a sandbox.Access) string {
	// Git reports this failure and may still exit with 0, as "git branch -d" does.
	if strings.Contains("\n"+output, "\nerror: could not write config file ") && strings.Contains(output, "busy") {
		return guardedHint
	}
	if !failed {
		return ""
	}
	output, workspace = strings.ToLower(output), strings.ToLower(workspace)
	has := func(signs ...string) bool { return containsAny(output, signs) }
	inTmp := func(path string) bool {
		return strings.HasPrefix(path, "/tmp/") && !strings.HasPrefix(path+"/", workspace+"/")
	}
	offline := has("network is unreachable", "enetunreach", "could not resolve host", "cannot resolve host", "unable to resolve host",
		"temporary failure in name resolution",
		"temporary failure resolving", "name or service not known", "eai_again", "no such host", "dial tcp: lookup")
	switch {
	case blames(output, isGuarded, "read-only file system", "erofs", "resource busy", "ebusy"):
		return guardedHint
	case has("read-only file system", "erofs"):
		return "[Sandbox: to write outside the workspace, ask with write_paths.]"
	case blames(output, inTmp, "no space left on device", "enospc"): // The program may have removed its files since.
		return "[Sandbox: /tmp has a limit on its size. Keep large files in the workspace; only the user can raise tmp under [limits] in config.toml.]"
	case runtime.GOOS == "darwin" && has("operation not permitted", "eperm"): // Seatbelt gives this error for all that it refuses.
		return "[Sandbox: that may have been refused. Ask with write_paths to write outside the workspace or to a .git's hooks and config, " +
			"as git init and git clone do, and with read_paths for a credential.]"
	case has("cannot change ownership", "failed to preserve ownership", "changing ownership of"):
		return "[Sandbox: not even root can change owners here. Use tar --no-same-owner, or cp --no-preserve=ownership.]"
	case has("err_pnpm_unexpected_store", "err_pnpm_aborted_remove_modules_dir"):
		return "[Sandbox: pnpm has a store of its own here. Run CI=true pnpm install first, and tell the user that they will need to run pnpm install too.]"
	case offline:
		return "[Sandbox: only programs that use HTTP_PROXY or HTTPS_PROXY have the network, and a host that is not allowed yet must be named in hosts.]"
	case len(a.HostPorts) == 0 && has("connection refused", "econnrefused", "failed to connect to") && has("localhost", "127.0.0.1"):
		return "[Sandbox: localhost is the sandbox's own. For a server on the user's machine, ask with host_ports.]"
	case blames(output, inTmp, "no such file", "enoent"):
		return "[Sandbox: the session's temporary files last for one turn. " +
			"If the file is in the user's /tmp, ask with read_paths.]"
	}
	return ""
}

// blames reports whether one line has both a sign and a path that matches.
func blames(output string, matches func(path string) bool, signs ...string) bool {
	for line := range strings.Lines(output) {
		if containsAny(line, signs) && slices.ContainsFunc(strings.FieldsFunc(line, endsPath), matches) {
			return true
		}
	}
	return false
}

// isGuarded reports whether a path is read-only even in the workspace.
func isGuarded(path string) bool {
	path = "/" + path + "/"
	_, inGit, _ := strings.Cut(path, "/.git/")
	return strings.Contains(path, "/.belay/") || containsAny("/"+inGit, []string{"/hooks/", "/config/", "/config.worktree/"})
}

func containsAny(text string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

// explainMissingLogin recognizes the programs that give up before they come to the proxy, which would have said what to ask for.
func explainMissingLogin(output string, a sandbox.Access, refused *refusals) {
	switch host := unreachedBySSH(output); {
	case host != "":
		refused.add(sandbox.Refusal{What: "ssh works only for git", Remedy: fmt.Sprintf("For that, make a new call with ssh_hosts: [%q]", host)})
	case a.Logins:
	case containsAny(output, []string{"please run:  gh auth login", "To log in, run: gh auth login", "gh/config.yml: permission denied"}):
		refused.add(sandbox.Refusal{
			What:   "gh has the user's login only in a call that may reach its host",
			Remedy: `Make a new call with hosts: ["api.github.com"] or your enterprise's, or with write_hosts to change something there`,
		})
	case strings.Contains(output, "code ENEEDAUTH"):
		refused.add(sandbox.Refusal{
			What:   "npm has the user's login only in a call that may reach its registry",
			Remedy: "Make a new call with that host in hosts, or in write_hosts to publish",
		})
	}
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
