package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

// For git over ssh, the user's own ssh runs outside the sandbox and a relay stands in for it
// inside. So a command never holds the agent, which would sign for any host and any purpose.

// serveSSH runs ssh for a relay, and carries its input and output.
func (p *Pass) serveSSH(w http.ResponseWriter, req *http.Request) {
	args, err := p.sshArguments(req.Context(), req.URL.Query())
	if err != nil {
		http.Error(w, "belay: "+err.Error(), http.StatusForbidden)
		return
	}
	c, err := hijack(w)
	if err != nil {
		return
	}
	defer c.Close()
	ctx, cancel := context.WithCancel(p.life)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = c.Close() })
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()

	_, _ = io.WriteString(c, established) // A failure shows again in the first frame.
	var writing sync.Mutex
	stream := func(kind byte) io.Writer { return frames{to: c, kind: kind, mu: &writing} }
	program := p.proxy.logins.SSH(args...)
	program.Input, program.Output, program.Errors = c, stream(frameOutput), stream(frameErrors)
	program.Env = append(program.Env, "GIT_PROTOCOL=")
	if req.URL.Query().Get("protocol") == "version=2" {
		program.Env = append(program.Env, "GIT_PROTOCOL=version=2")
	}
	code, err := p.proxy.logins.Run(ctx, program)
	if err != nil {
		code = sshFailed
		fmt.Fprintln(program.Errors, "belay:", err)
	}
	_, _ = stream(frameExit).Write([]byte{byte(code)})

	// Closing with input unread would reset the connection, and the relay could lose the last frames.
	_ = closeWrite(c)
	_, _ = io.Copy(io.Discard, c)
}

// sshArguments makes those of the real ssh from a relay's request. None of the command's own options is among them.
func (p *Pass) sshArguments(ctx context.Context, asked url.Values) ([]string, error) {
	user, name, hasUser := strings.Cut(asked.Get("destination"), "@")
	if !hasUser {
		user, name = "", user
	}
	host, isHost := sandbox.CleanHost(name)
	if !isHost || hasUser && !regexp.MustCompile(`^\w[\w.+-]{0,127}$`).MatchString(user) {
		return nil, fmt.Errorf("%.300q is not a user and a host", asked.Get("destination"))
	}
	what := "ssh to " + host + " was refused"
	switch {
	case p.proxy.logins == nil:
		return nil, p.tell(what+", as this session has nobody's keys", "No call can ask for them; use HTTPS")
	case !p.mayAct(p.access.SSHHosts, host):
		return nil, p.tell(what, fmt.Sprintf("For git over ssh, make a new call with ssh_hosts: [%q]", host))
	}
	if err := p.proxy.guardName(ctx, host); err != nil {
		return nil, err
	}
	command := asked.Get("command")
	if !isGitCommand(command) {
		return nil, p.tell(what+", as only git's own commands on a plain path can run there", "No call can ask for more")
	}
	args := []string{
		"-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "PermitLocalCommand=no",
		"-o", "ControlPersist=no", "-o", "SendEnv=GIT_PROTOCOL",
	}
	if port := asked.Get("port"); port != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errors.New("the port is not a number")
		}
		args = append(args, "-p", port)
	}
	if hasUser {
		args = append(args, "-l", user)
	}
	return append(args, "--", name, command), nil // The user's config matches a name as it is spelled.
}

// isGitCommand takes only what git and Git LFS run on a server, with a path that no shell there can take for more.
func isGitCommand(text string) bool {
	const path = `[\pL\pN_/~.@+:%][\pL\pN_/~.@+:%,= -]*`
	const word = `[\pL\pN_/~.@+:%][\pL\pN_/~.@+:%,=-]*`
	forms := regexp.MustCompile(`^(git-(upload-pack|receive-pack|upload-archive) '` + path + `'` +
		`|git-lfs-(authenticate|transfer) (` + word + `|'` + path + `') (download|upload))$`)
	return forms.MatchString(text)
}
