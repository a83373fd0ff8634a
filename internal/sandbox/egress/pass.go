package egress

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

// Pass is one command's right to use a [Proxy].
type Pass struct {
	proxy   *Proxy
	access  sandbox.Access
	refused func(sandbox.Refusal) // refused may be nil.
	user    *url.Userinfo
	router  func() (*router, error)
	life    context.Context
	end     context.CancelFunc

	started chan struct{}
	exited  <-chan struct{} // exited is set once started is closed.
}

// Pass issues a pass for a command, which must be closed.
func (p *Proxy) Pass(cmd sandbox.Command) *Pass {
	pass := &Pass{proxy: p, access: cmd.Access, refused: cmd.Refused, user: url.UserPassword("belay", rand.Text()), started: make(chan struct{})}
	pass.router = sync.OnceValues(func() (*router, error) { return p.router(cmd.Env) })
	pass.life, pass.end = context.WithCancel(p.life)
	p.passes.Store(pass.key(), pass)
	return pass
}

// key is a hash, so that the time of a search says nothing of the credential.
func (p *Pass) key() [sha256.Size]byte { return sha256.Sum256([]byte(basic(p.user))) }

// Env points the command at the proxy, with a credential that each request must have.
// The variables go over those that it has already.
func (p *Pass) Env(own []string) []string {
	address := (&url.URL{Scheme: "http", User: p.user, Host: p.proxy.address}).String()
	env := []string{"NODE_USE_ENV_PROXY=1"}
	set := func(name, value string) { env = append(env, name+"="+value, strings.ToUpper(name)+"="+value) }
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		set(name, address)
	}
	const ownServers = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1"
	set("no_proxy", ownServers)

	// The tools' own variables are set only to override the user's, since Yarn and pip then ignore no_proxy.
	tools := p.proxy.tools()
	if tools.NPM != "" {
		set("npm_config_proxy", address)
		set("npm_config_https_proxy", address)
	}
	if tools.NPM != "" || tools.NoProxy != "" {
		set("npm_config_noproxy", ownServers)
	}
	if tools.Pip != "" {
		env = append(env, "PIP_PROXY="+address)
	}
	env = append(env, p.proxy.project.StandIns(own)...) // Without stand-ins Yarn does not start, even offline.

	// Git would prefer a proxy in the user's config, and would have their helper store this credential.
	git := configureGit(own, "http.proxy="+address, "credential.http://"+p.proxy.address+".helper=")
	env = append(env, git, "GIT_HTTP_PROXY_AUTHMETHOD=basic")
	env = append(env, "GRADLE_OPTS="+strings.TrimSpace(sandbox.Getenv(own, "GRADLE_OPTS")+p.javaOptions()))
	if len(p.access.SSHHosts) > 0 {
		env = append(env, relayVariable+"="+address)
	}
	return env
}

// javaOptions names the proxy in system properties, as Java reads no variable for it.
func (p *Pass) javaOptions() string {
	host, port, _ := net.SplitHostPort(p.proxy.address)
	password, _ := p.user.Password()
	options := " -Djdk.http.auth.tunneling.disabledSchemes=" // Gradle's wrapper would not send the credential otherwise.
	for _, scheme := range []string{"http", "https"} {
		options += fmt.Sprintf(" -D%[1]s.proxyHost=%[2]s -D%[1]s.proxyPort=%[3]s -D%[1]s.proxyUser=%[4]s -D%[1]s.proxyPassword=%[5]s",
			scheme, host, port, p.user.Username(), password)
	}
	return options
}

// configureGit gives the variable in which "git -c" hands settings on, with some more.
func configureGit(env []string, settings ...string) string {
	const name = "GIT_CONFIG_PARAMETERS"
	value := sandbox.Getenv(env, name)
	for _, setting := range settings {
		value += " " + sandbox.Quote(setting)
	}
	return name + "=" + strings.TrimSpace(value)
}

// Started gives the channel that is closed when the command's shell exits. From then
// on nothing acts in the user's name, though what it left running still reaches its hosts.
func (p *Pass) Started(exited <-chan struct{}) {
	p.exited = exited
	close(p.started)
}

// Close ends the pass and every connection that was made with it. It does not block.
func (p *Pass) Close() {
	p.proxy.passes.Delete(p.key())
	p.end()
}

// mayAct reports whether a host is among those approved for acting as the user, and the approval still lasts.
func (p *Pass) mayAct(approved []string, host string) bool {
	return slices.Contains(approved, host) && p.shellIsRunning()
}

func (p *Pass) shellIsRunning() bool {
	select {
	case <-p.started:
	case <-p.life.Done():
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return p.life.Err() == nil
	}
}

// logins gives the user's logins, or nil if the command is to get none.
func (p *Pass) logins() *login.Store {
	if !p.access.Logins {
		return nil
	}
	return p.proxy.logins
}

// tell lets the model know of a refusal, and returns it as an error for the command.
func (p *Pass) tell(what, remedy string) error {
	if p.refused != nil {
		p.refused(sandbox.Refusal{What: what, Remedy: remedy})
	}
	return fmt.Errorf("%s. %s", what, remedy)
}

// permit returns the reason if the command may not reach a clean host.
func (p *Pass) permit(host string) error {
	what := "a request to " + host + " was refused"
	if err := p.proxy.guardSpelling(host); errors.Is(err, ErrLocal) {
		return p.tell(what+", as the proxy does not reach this machine or link-local addresses", "For a server on the user's machine, ask with host_ports")
	}
	permit := sandbox.Permit{Allowed: p.access.Names(host)}
	if p.access.Permit != nil {
		permit = p.access.Permit(host)
	}
	switch {
	case permit.Allowed:
		return nil
	case permit.Barred != "":
		return p.tell(what+": "+permit.Barred, "No call can ask for it; only the user can allow it")
	}
	return p.tell(what, fmt.Sprintf("To reach it, make a new call with hosts: [%q], or with write_hosts to change something there as the user", host))
}

func (p *Pass) serve(w http.ResponseWriter, req *http.Request) {
	if req.URL.Host == "" && req.URL.Path == relayPath {
		p.serveSSH(w, req)
		return
	}
	if req.URL.Host == "" && req.URL.Path == askpassPath {
		p.serveAskpass(w, req)
		return
	}
	host, address, ok := cleanTarget(req)
	if !ok {
		http.Error(w, "belay: this is a proxy, and the request must name an HTTP host in ASCII", http.StatusBadRequest)
		return
	}
	if err := p.permit(host); err != nil {
		http.Error(w, "belay: "+err.Error(), http.StatusForbidden)
		return
	}
	r, err := p.router()
	if err != nil {
		_ = p.tell("a request to "+host+" failed: "+err.Error(), "Only the user can mend that")
		http.Error(w, "belay: "+err.Error(), http.StatusBadGateway)
		return
	}
	req.URL.Host = address
	if req.Method == http.MethodConnect {
		p.connect(w, req, r)
	} else {
		p.forward(w, req, r)
	}
}

// cleanTarget gives a request's host in the spelling that is judged, and the address with that spelling.
func cleanTarget(req *http.Request) (host, address string, ok bool) {
	host, ok = sandbox.CleanHost(req.URL.Hostname())
	port, hasDefault := map[string]uint64{"http": 80, "https": 443}[req.URL.Scheme]
	if !hasDefault && req.Method != http.MethodConnect {
		return "", "", false
	}
	if req.URL.Port() != "" {
		port, _ = strconv.ParseUint(req.URL.Port(), 10, 64)
	}
	return host, net.JoinHostPort(host, strconv.FormatUint(port, 10)), ok && 0 < port && port <= 65535
}
