package shell

import (
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// hintWindow is how much of a command's output is kept to explain its failure.
const hintWindow = 8 << 10

const guardedHint = "[Sandbox: git's config and hooks, and .belay, are read-only here, so the command may be half done and a hook not installed. " +
	"Only the user can change .belay. For the others, ask with .git/config or .git/hooks in write_paths.]"

// hint names the argument that would lift what seems to have stopped a confined
// command. A model that is not told tends to work around the sandbox instead.
func hint(output string, failed bool, workspace string, a sandbox.Access) string {
	// git reports this and may still exit with 0, as "git branch -d" does.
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

// isGuarded tells the paths that are read-only even in the workspace.
func isGuarded(path string) bool {
	path = "/" + path + "/"
	_, inGit, _ := strings.Cut(path, "/.git/")
	return strings.Contains(path, "/.belay/") || containsAny("/"+inGit, []string{"/hooks/", "/config/", "/config.worktree/"})
}

func containsAny(text string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}
