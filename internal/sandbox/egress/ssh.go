package egress

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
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

// sshArguments makes the arguments of the real ssh from a relay's request. None of the command's own options is among them.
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

const (
	// relayVariable holds the proxy's address for the relay, which works whatever a script does with HTTP_PROXY.
	relayVariable = "BELAY_SSH_PROXY"
	relayPath     = "/ssh"

	// sshFailed is the exit code with which ssh reports a failure of its own.
	sshFailed = 255
)

// What ssh prints comes back in frames: a kind, a length of four bytes, and the data.
const (
	frameOutput byte = iota
	frameErrors
	frameExit
)

type frames struct {
	to   io.Writer
	kind byte
	mu   *sync.Mutex
}

func (f frames) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	buffers := net.Buffers{binary.BigEndian.AppendUint32([]byte{f.kind}, uint32(len(p))), p}
	if _, err := buffers.WriteTo(f.to); err != nil {
		return 0, err
	}
	return len(p), nil
}

// RelaySSH stands in for ssh inside the sandbox, given the arguments that git gave, and returns its exit code.
func RelaySSH(args, env []string, input io.Reader, output, errs io.Writer) (code int) {
	code, err := relay(args, env, input, output, errs)
	if err != nil {
		fmt.Fprintln(errs, strings.TrimSpace(err.Error()))
		return sshFailed
	}
	return code
}

func relay(args, env []string, input io.Reader, output, errs io.Writer) (code int, err error) {
	asked, err := parseSSH(args)
	if err != nil {
		return 0, err
	}
	asked.Set("protocol", sandbox.Getenv(env, "GIT_PROTOCOL"))
	proxy, err := url.Parse(sandbox.Getenv(env, relayVariable))
	if err != nil || proxy.User == nil {
		return 0, errors.New("belay: git over ssh needs a call with ssh_hosts")
	}
	c, err := net.DialTimeout("tcp", proxy.Host, dialTimeout)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	fmt.Fprintf(c, "POST %s?%s HTTP/1.1\r\nHost: belay\r\nProxy-Authorization: %s\r\n\r\n", relayPath, asked.Encode(), basic(proxy.User))
	answer, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(answer.Body)
		return 0, errors.New(string(reason))
	}
	go func() {
		_, _ = io.Copy(c, input) // The copy fails if ssh has ended, which the frames tell.
		_ = closeWrite(c)
	}()
	code, err = readFrames(answer.Body, output, errs)
	_ = c.Close() // Closing the body first would wait for its end.
	return code, err
}

func readFrames(from io.Reader, output, errs io.Writer) (code int, err error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(from, head[:]); err != nil {
			return 0, fmt.Errorf("belay: ssh was cut off: %w", err)
		}
		to := output
		switch head[0] {
		case frameErrors:
			to = errs
		case frameExit:
			_, err := io.ReadFull(from, head[:1])
			return int(head[0]), err
		}
		if _, err := io.CopyN(to, from, int64(binary.BigEndian.Uint32(head[1:]))); err != nil {
			return 0, err
		}
	}
}

// parseSSH reads the arguments that git and Git LFS give to OpenSSH. Of the options it keeps only the port.
func parseSSH(args []string) (url.Values, error) {
	asked := url.Values{}
	for len(args) > 2 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		if option == "-p" {
			asked.Set("port", args[0])
		}
		if option == "-p" || option == "-o" {
			args = args[1:]
		}
	}
	if len(args) < 2 {
		return nil, errors.New("belay: this stands in for ssh, and needs a host and one of git's commands")
	}
	asked.Set("destination", args[0])
	asked.Set("command", strings.Join(args[1:], " "))
	return asked, nil
}
