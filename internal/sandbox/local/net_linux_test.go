package local

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

// netBox is a confined sandbox. Its tests reach only listeners that they made.
type netBox struct {
	*Sandbox
	t *testing.T
}

func newNetBox(t *testing.T, env ...string) netBox {
	t.Helper()
	if err := Available(); err != nil {
		t.Skip(err)
	}
	s, err := New(Options{Dir: t.TempDir(), Env: append(env, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir()), Confine: true})
	b := netBox{s, t}
	b.must(err)
	t.Cleanup(func() { b.must(s.Close()) })
	return b
}

func (b netBox) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b netBox) want(a sandbox.Access, script, want string) {
	b.t.Helper()
	var output strings.Builder
	p, err := b.Start(b.t.Context(), sandbox.Command{Script: script, Access: a, Output: &output})
	if err == nil {
		_, err = p.Wait()
		p.Stop()
	}
	if got := fmt.Sprint(output.String(), err); !strings.Contains(got, want) {
		b.t.Errorf("%s with %+v\n got %q\nwant %q", script, a, got, want)
	}
}

// hold starts a command that keeps its access until it is stopped.
func (b netBox) hold(a sandbox.Access) sandbox.Process {
	b.t.Helper()
	p, err := b.Start(b.t.Context(), sandbox.Command{Script: "sleep infinity", Access: a, Output: io.Discard})
	b.must(err)
	return p
}

// listen opens a port on the host's loopback.
func (b netBox) listen() (net.Listener, int) {
	b.t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	b.t.Cleanup(func() { _ = l.Close() })
	return l, l.Addr().(*net.TCPAddr).Port
}

// greet answers a line on each connection, until l closes.
func greet(l net.Listener) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		line, _ := bufio.NewReader(c).ReadString('\n')
		fmt.Fprint(c, "hello ", line)
		_ = c.Close()
	}
}

func TestNetHostPorts(t *testing.T) {
	b := newNetBox(t)
	l, port := b.listen()
	go greet(l)
	_, other := b.listen()
	talk := func(port int) string {
		return fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d && echo you >&3 && cat <&3", port)
	}
	access := sandbox.Access{HostPorts: []int{port}}

	b.want(sandbox.Access{}, talk(port), "refused")
	b.want(access, talk(other), "refused")
	first, second := b.hold(access), b.hold(access)
	first.Stop()
	b.want(access, talk(port), "hello you")
	if !HasNamespaces() { // Nothing is forwarded, so the port is the asker's alone.
		b.want(sandbox.Access{}, talk(port), "refused")
		return
	}
	b.want(sandbox.Access{PublishPorts: []int{port}}, "true", "at once")
	second.Stop()
	b.want(sandbox.Access{}, talk(port), "refused")

	inside, err := b.link.listenInside(other)
	b.must(err)
	defer inside.Close()
	b.want(sandbox.Access{HostPorts: []int{port, other}}, "true", "a process in the sandbox is using that port")
	b.want(sandbox.Access{}, talk(port), "refused")
}

func TestNetPublishPorts(t *testing.T) {
	if !HasNamespaces() {
		t.Skip("the session's ports are the host's already")
	}
	b := newNetBox(t)
	l, port := b.listen()
	access := sandbox.Access{PublishPorts: []int{port}}
	b.want(access, "true", "in use on this machine")
	b.must(l.Close())

	first, second := b.hold(access), b.hold(access)
	first.Stop()
	inside, err := b.link.listenInside(port)
	b.must(err)
	defer inside.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	b.must(err)
	defer near.Close()
	far, err := inside.Accept()
	b.must(err)
	defer far.Close()

	fmt.Fprint(near, "question")
	b.must(near.(*net.TCPConn).CloseWrite())
	question, err := io.ReadAll(far)
	b.must(err)
	fmt.Fprintln(far, "answer")
	answer, err := bufio.NewReader(near).ReadString('\n')
	if string(question) != "question" || answer != "answer\n" {
		t.Errorf("got %q, then %q, %v", question, answer, err)
	}

	second.Stop()
	_, _ = io.Copy(io.Discard, near) // hangs if it is still open
	again, err := net.Listen("tcp", l.Addr().String())
	b.must(err)
	b.must(again.Close())
}

func TestNetProxy(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodConnect {
			fmt.Fprint(w, "fetched ", req.RequestURI)
			return
		}
		c, rw, _ := http.NewResponseController(w).Hijack()
		defer c.Close()
		fmt.Fprint(c, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(rw.Reader)
		fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\ntunnel to ", req.Host)
	}))
	defer upstream.Close()
	b := newNetBox(t, "http_proxy="+upstream.URL, "https_proxy="+upstream.URL)
	network := sandbox.Access{Network: true}

	b.want(sandbox.Access{}, "curl -s http://far.invalid/a", `hosts: ["far.invalid"]`)
	b.want(sandbox.Access{Hosts: []string{"far.invalid"}}, "curl -sS http://far.invalid/a", "fetched http://far.invalid/a")
	b.want(network, "curl -sS http://far.invalid/a", "fetched http://far.invalid/a")
	b.want(network, "curl -sS --proxytunnel http://far.invalid/a", "tunnel to far.invalid:80")
	b.want(network, "curl -sS --noproxy '' "+upstream.URL, "does not reach this machine")
	b.want(network, "curl -sS -x ${http_proxy#*@} http://far.invalid/a", "use the credential")
}

// newLoggedInBox has a user whose proxy answers for every host, and says whether a request had their login.
func newLoggedInBox(t *testing.T) netBox {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		fmt.Fprintf(w, "%s as the user: %v", req.Method, password == "tango")
	}))
	t.Cleanup(upstream.Close)
	b := newNetBox(t)
	b.user = User{Logins: true, Env: append([]string{"ALL_PROXY=" + upstream.URL, "PIP_INDEX_URL=http://me:tango@far.invalid/simple"}, b.env...)}
	return b
}

func TestNetLoginsCostNothingUntilAHostIsAllowed(t *testing.T) {
	b := newLoggedInBox(t)
	const kits = `echo "kits: $(ls -A "$TMPDIR" | grep -c belay-network)"`
	allowed := sandbox.Access{Hosts: []string{"far.invalid"}, Logins: true}
	b.want(sandbox.Access{}, "curl -s http://far.invalid; "+kits, "kits: 0")
	b.want(allowed, "curl -s http://far.invalid", "GET as the user: true")
	b.want(allowed, kits+`; rm -r "${SSL_CERT_FILE%/*}"`, "kits: 1")
	b.want(allowed, `head -1 "$SSL_CERT_FILE"`, "BEGIN CERTIFICATE")
}

func TestNetWritesEndWithTheShell(t *testing.T) {
	b := newLoggedInBox(t)
	var output strings.Builder
	p, err := b.Start(t.Context(), sandbox.Command{
		Script: `echo "$http_proxy" >pass; curl -s -X PUT http://far.invalid; sleep infinity &`,
		Access: sandbox.Access{WriteHosts: []string{"far.invalid"}, Logins: true}, Output: &output,
	})
	b.must(err)
	if exit, err := p.Wait(); err != nil || !exit.Lingering || output.String() != "PUT as the user: true" {
		t.Fatalf("got %q, %+v, %v", &output, exit, err)
	}
	const borrow = `curl -s -x "$(cat pass)" -X PUT http://far.invalid`
	b.want(sandbox.Access{}, borrow, "PUT as the user: false")
	p.Stop()
	b.want(sandbox.Access{}, borrow, "use the credential")
}

func TestNetThroughTheUsersSOCKSProxy(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	upstream, port := netBox{t: t}.listen()
	go func() {
		c, err := upstream.Accept()
		if err != nil {
			return
		}
		defer c.Close()
		greeting, request := make([]byte, 3), make([]byte, len("12345far.invalid80"))
		_, _ = io.ReadFull(c, greeting)
		_, _ = c.Write([]byte{5, 0})
		_, _ = io.ReadFull(c, request)
		_, _ = c.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		_, _ = http.ReadRequest(bufio.NewReader(c))
		fmt.Fprintf(c, "HTTP/1.0 200 OK\r\n\r\nby SOCKS to %s", request[5:len(request)-2])
	}()
	b := newNetBox(t, fmt.Sprint("ALL_PROXY=socks5h://127.0.0.1:", port))
	b.want(sandbox.Access{Network: true}, "curl -sS http://far.invalid/", "by SOCKS to far.invalid")
}

func TestNetGitOverSSH(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	b := newNetBox(t)
	repo := t.TempDir() + "/repo"
	b.must(exec.Command("git", "init", "--bare", repo).Run())

	// This ssh runs the server's command where it is, which is outside the sandbox.
	const ssh = `f() { for last; do :; done; echo "by $SECRET_SOCKET" >&2; sh -c "$last"; }; f`
	b.user = User{Logins: true, Env: append([]string{"GIT_SSH_COMMAND=" + ssh, "SECRET_SOCKET=the agent"}, b.env...)}
	push := `cd "$TMPDIR" && git init -q a && cd a && git -c user.name=A -c user.email=a@a.test commit -q --allow-empty -m A && ` +
		"git push far.invalid:" + repo + " HEAD:refs/heads/pushed"
	access := sandbox.Access{SSHHosts: []string{"far.invalid"}}
	b.want(access, push, "HEAD -> pushed")
	b.want(access, "git ls-remote far.invalid:"+repo, "by the agent")

	server := newNetBox(t)
	server.want(access, "git ls-remote far.invalid:"+repo, "nobody's keys")
}
