package egress

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

const password = "tango-7c1e90b2d4"

// site is a server for every host, behind the user's proxy, and a user who is logged in to mine.invalid.
type site struct {
	t       *testing.T
	proxy   *Proxy
	servers *authority // It signs for the server.

	mu       sync.Mutex
	refusals []string
}

// answer says whether a request came with the user's login. Some paths do more.
func answer(w http.ResponseWriter, req *http.Request) {
	header := req.Header.Get("Authorization")
	_, sent, _ := req.BasicAuth()
	switch req.URL.Path {
	case "/echo":
		w.Header().Set("Echo", header)
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, header, " ", sent)
		return
	case "/download":
		fmt.Fprint(w, "password = ", password)
		return
	case "/private/git-upload-pack":
		if sent != password {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.Copy(w, req.Body)
		return
	case "/away":
		http.Redirect(w, req, "https://other.invalid/", http.StatusFound)
		return
	case "/expired/git-upload-pack":
		if header != "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.Copy(w, req.Body)
		return
	}
	switch {
	case sent == password:
		fmt.Fprint(w, "user")
	case header == "":
		fmt.Fprint(w, "nobody")
	default:
		fmt.Fprint(w, header)
	}
}

// newSite lets a test change the user's options before the proxy starts.
func newSite(t *testing.T, trusted bool, changes ...func(*login.Options)) *site {
	s := &site{t: t}
	var err error
	s.servers, err = newAuthority()
	must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(answer))
	server.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return s.servers.certificate(hello.ServerName)
	}}
	server.Config.ErrorLog = quiet()
	server.StartTLS()
	t.Cleanup(server.Close)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodConnect {
			answer(w, req)
		} else if far, err := net.Dial("tcp", server.Listener.Addr().String()); err == nil {
			near, _ := hijack(w)
			fmt.Fprint(near, established)
			join(t.Context(), near, far)
		}
	}))
	t.Cleanup(upstream.Close)

	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, ".netrc"), []byte("machine mine.invalid login me password "+password), 0o600))
	if trusted {
		must(t, os.WriteFile(filepath.Join(home, "roots"), s.servers.pem(), 0o600))
	}
	env := []string{"HOME=" + home, "ALL_PROXY=" + upstream.URL, "NODE_EXTRA_CA_CERTS=" + filepath.Join(home, "roots")}
	logins := &login.Options{
		Env: env, Untrusted: func(string) bool { return false },
		Run: func(context.Context, sandbox.Command) (int, error) { return 127, nil },
	}
	for _, change := range changes {
		change(logins)
	}
	s.proxy = serve(t.Context(), listen(t), Options{Env: logins.Env, Logins: logins}, checks{guard: guard, lookup: noLookup})
	return s
}

// command is a client with a pass, which trusts what a command is given to trust.
type command struct {
	*site
	*http.Transport
	pass   *Pass
	exited chan struct{}
}

func (s *site) command(a sandbox.Access) command {
	c := command{site: s, exited: make(chan struct{})}
	c.pass = s.proxy.Pass(sandbox.Command{Access: a, Refused: func(r sandbox.Refusal) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refusals = append(s.refusals, r.What+". "+r.Remedy)
	}})
	c.pass.Started(c.exited)
	kit, err := s.proxy.Kit()
	must(s.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(kit.Files[extraFile]))
	c.Transport = &http.Transport{Proxy: http.ProxyURL(addressOf(s.t, c.pass)), TLSClientConfig: &tls.Config{RootCAs: roots}}
	s.t.Cleanup(c.CloseIdleConnections)
	return c
}

func (c command) do(method, target, body string, header ...string) (*http.Response, string) {
	c.t.Helper()
	req, err := http.NewRequest(method, target, strings.NewReader(body))
	must(c.t, err)
	for ; len(header) > 0; header = header[2:] {
		req.Header.Set(header[0], header[1])
	}
	req.Host = req.Header.Get("Host")
	response, err := (&http.Client{Transport: c.Transport}).Do(req)
	if err != nil {
		return nil, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response, string(text)
}

func (c command) want(method, target, want string, header ...string) {
	c.t.Helper()
	if _, got := c.do(method, target, "", header...); !strings.Contains(got, want) {
		c.t.Errorf("%s %s %q gave %q, want %q", method, target, header, got, want)
	}
}

func (s *site) wantTold(want string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if told := strings.Join(s.refusals, "\n"); !strings.Contains(told, want) || want == "" && told != "" {
		s.t.Errorf("the model was told %q, want %q", told, want)
	}
	s.refusals = nil
}

func anywhere() sandbox.Access { return sandbox.Access{Network: true, Logins: true} }

func TestALoginGoesOnlyWhereItBelongs(t *testing.T) {
	s := newSite(t, true)
	c := s.command(anywhere())
	c.want("GET", "https://mine.invalid/", "user")
	c.want("GET", "https://MINE.invalid.:443/", "user")
	c.want("GET", "https://mine.invalid/", "user", "Authorization", "Bearer "+login.StandIn)
	c.want("GET", "https://mine.invalid/", "Bearer its own", "Authorization", "Bearer its own")
	for _, target := range []string{"https://mine.invalid:8443/", "http://mine.invalid/", "https://a.mine.invalid/", "https://mine.invalid/away"} {
		c.want("GET", target, "nobody")
	}
	c.want("GET", "https://mine.invalid/", "alone", "Host", "other.invalid")
	s.command(sandbox.Access{Network: true}).want("GET", "https://mine.invalid/", "nobody")
	s.wantTold("")

	response, _ := c.do("GET", "https://other.invalid/", "")
	if err := response.TLS.PeerCertificates[0].CheckSignatureFrom(s.servers.root); err != nil {
		t.Errorf("a host with no login was not tunnelled: %v", err)
	}
	renamed := s.command(anywhere())
	renamed.TLSClientConfig.ServerName = "other.invalid"
	renamed.want("GET", "https://mine.invalid/", "remote error: tls")

	newSite(t, false).command(anywhere()).want("GET", "https://mine.invalid/", "belay: tls: failed to verify certificate")
}

func TestAWriteNeedsItsOwnApproval(t *testing.T) {
	s := newSite(t, true)
	s.command(anywhere()).want("DELETE", "https://mine.invalid/", "nobody", "Authorization", "token "+login.StandIn)
	s.wantTold(`write_hosts: ["mine.invalid"]`)
	s.command(sandbox.Access{Network: true, WriteHosts: []string{"other.invalid"}, Logins: true}).want("PUT", "https://mine.invalid/", "nobody")

	approved := s.command(sandbox.Access{WriteHosts: []string{"mine.invalid"}, Logins: true})
	approved.want("POST", "https://mine.invalid/", "user")
	approved.want("GET", "https://other.invalid/", "Forbidden")
	s.wantTold(`hosts: ["other.invalid"]`)

	// What the shell left running still has the pass, and even an open connection.
	close(approved.exited)
	approved.want("POST", "https://mine.invalid/", "nobody")
	approved.want("GET", "https://mine.invalid/", "user")
	approved.pass.Close()
	approved.CloseIdleConnections()
	approved.want("GET", "https://mine.invalid/", "Proxy Authentication Required")
}

func TestPolicyHoldsAtTheProxy(t *testing.T) {
	s, a := newSite(t, true), anywhere()
	a.Permit = func(host string) sandbox.Permit {
		return sandbox.Permit{Allowed: host != "mine.invalid", Barred: "a rule denies it"}
	}
	c := s.command(a)
	c.want("GET", "https://other.invalid/", "nobody")
	c.want("GET", "https://Mine.Invalid./", "Forbidden")
	c.want("GET", "http://mine.invalid/", "a rule denies it")
	s.wantTold("No call can ask")
	reply(t, send(t, addressOf(t, c.pass), "CONNECT", "ｍine.invalid:443", ""), http.StatusBadRequest)
}

func TestAnEchoedLoginIsScrubbed(t *testing.T) {
	response, body := newSite(t, true).command(anywhere()).do("GET", "https://mine.invalid/echo", "")
	all := fmt.Sprint(response.Header, body)
	for _, secret := range []string{password, base64.StdEncoding.EncodeToString([]byte("me:" + password)), "session=1"} {
		if strings.Contains(all, secret) {
			t.Errorf("%s is in %s", secret, all)
		}
	}
	if strings.Count(all, login.StandIn) != 3 {
		t.Errorf("want three stand-ins in %s", all)
	}
}

func TestScrubbingAcrossReads(t *testing.T) {
	text := strings.Repeat("ta tango-"+password+password+"\n", 2000) + "tango-7c"
	want := strings.ReplaceAll(text, password, "belay-login-----")
	for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		s := newScrubber([]string{password, "ta"})
		s.source = wrap(strings.NewReader(text))
		must(t, iotest.TestReader(s, []byte(want)))
	}
}

func TestAnExpiredLoginLeavesWhatIsPublic(t *testing.T) {
	s := newSite(t, true)
	response, body := s.command(anywhere()).do("POST", "https://mine.invalid/expired/git-upload-pack", "0000", "Content-Type", "application/x-git-upload-pack-request")
	if response.StatusCode != http.StatusOK || body != "0000" {
		t.Errorf("got %s, %q", response.Status, body)
	}
	s.wantTold("log in again")
}

func TestAProgramWithItsOwnRootsGetsThroughNextTime(t *testing.T) {
	s := newSite(t, true)
	told := make(chan sandbox.Refusal, 1)
	c := s.command(anywhere())
	c.pass = s.proxy.Pass(sandbox.Command{Access: anywhere(), Refused: func(r sandbox.Refusal) { told <- r }})
	c.Proxy, c.ProxyConnectHeader = http.ProxyURL(addressOf(t, c.pass)), http.Header{"User-Agent": {"Java"}}
	c.TLSClientConfig.RootCAs = x509.NewCertPool()
	c.TLSClientConfig.RootCAs.AddCert(s.servers.root)
	c.want("GET", "https://mine.invalid/", "unknown authority")
	if r := <-told; !strings.Contains(r.Remedy, "Run it again") {
		t.Errorf("told %+v", r)
	}
	c.want("GET", "https://mine.invalid/", "nobody")
	s.command(anywhere()).want("GET", "https://mine.invalid/", "user")
}

func TestTheKitHoldsNoSecret(t *testing.T) {
	kit, err := newSite(t, true).proxy.Kit()
	must(t, err)
	if all := fmt.Sprint(kit.Files, kit.Env("/tmp/x", nil)); strings.Contains(all, password) || strings.Contains(all, "PRIVATE KEY") {
		t.Error("it holds a password or a key")
	}
	if kit, err := serve(t.Context(), listen(t), Options{}, checks{}).Kit(); kit != nil || err != nil {
		t.Errorf("with no logins: %v, %v", kit, err)
	}
}
