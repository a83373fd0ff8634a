package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/testkit/modeltest"
)

// behindProxy sets every proxy and certificate variable, and gives a check that a listing of an environment has them all.
func (w *world) behindProxy() (check func(program, listing string)) {
	proxy := w.env["HTTPS_PROXY"]
	for _, name := range sandbox.NetworkVariables() {
		switch upper := strings.ToUpper(name); {
		case slices.Contains(sandbox.AuthorityVariables(), name):
			w.env[name] = w.root + "/roots.pem"
		case strings.Contains(upper, "NO_") && !strings.HasPrefix(upper, "DENO"), strings.Contains(upper, "NOPROXY"):
			w.env[name] = "127.0.0.1,corp.invalid"
		case strings.HasSuffix(upper, "_PROXY") && !strings.HasPrefix(upper, "NODE"):
			w.env[name] = proxy
		default:
			w.env[name] = "1"
		}
	}
	return func(program, listing string) {
		w.Helper()
		for _, name := range sandbox.NetworkVariables() {
			if !strings.Contains("\n"+listing+"\n", "\n"+name+"="+w.env[name]+"\n") {
				w.Errorf("%s lacks %s", program, name)
			}
		}
	}
}

func TestCommandsHooksAndMCPServersGetTheProxyAndCertificates(t *testing.T) {
	w := newWorld(t, calls(bash("env > command"), use("mcp__s__env", args{})), say("done"))
	check := w.behindProxy()
	w.configure(hook("before_call", "env > hook"))
	w.mcpServers(args{"s": w.mcpServer(`env > server; exec "$@"`)})
	w.belay(0, run("all", "--sandbox", "none", "go")...)
	for _, program := range []string{"command", "hook", "server"} {
		check(program, w.read(program))
	}
}

func TestAKeyCommandGetsTheProxyAndCertificates(t *testing.T) {
	w := newWorld(t, say("done"))
	check := w.behindProxy()
	delete(w.env, "OPENAI_API_KEY")
	w.keyCommand("openai", "env > ~/key; echo "+dummyKey)
	w.belay(0, run("all", "go")...)
	check("the key command", w.read(w.root+"/key"))
}

func TestAHostedAgentGetsTheProxyAndCertificates(t *testing.T) {
	w := hosting(t)
	check := w.behindProxy()
	p := w.start(run("all", "--sandbox", "none", "go")...)
	a := w.puppet().greet(args{})
	a.open().told()
	a.sh("env > agent")
	a.answer("Done.")
	p.wait(0)
	check("the agent", w.read("agent"))
}

func TestLlamaServerGetsTheProxyAndCertificates(t *testing.T) {
	w := newWorld(t)
	check := w.behindProxy()
	w.fakeLlama("exec sleep 600")
	p := w.start(run("all", "--model", "llama/it's a.gguf", "Go.")...)
	w.answerForLlama(func(modeltest.Request) reply { return say("Done.") })
	p.wait(0)
	check("llama-server", w.read("env"))
}

func TestACodeToolGetsTheProxyAndCertificates(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	w := newWorld(t, calls(use("code", args{})), say("done"))
	check := w.behindProxy()
	w.env["BELAY_SANDBOX"] = "none"
	code := "import os\ndef main(**_):\n    return os.system('env > ~/code')\n"
	request := args{"harness": "pi_core", "prompt": "go", "customTools": []args{{"name": "code", "kind": "code", "runtime": "python", "code": code, "permission": "allow"}}}
	w.runnerStdio(0, request)
	check("the code", w.read(w.root+"/code"))
}

func TestALoginHelperGetsTheProxyAndCertificates(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(use("bash", args{"command": "git ls-remote https://far.invalid/repo", "hosts": []string{"far.invalid"}})), say("done"))
	check := w.behindProxy()
	server := farServer(w, w.root+"/roots.pem", func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("WWW-Authenticate", "Basic")
		out.WriteHeader(http.StatusUnauthorized)
	})
	w.env["HTTPS_PROXY"] = tunnelTo(t, server)
	w.env["https_proxy"] = w.env["HTTPS_PROXY"]
	w.write(w.root+"/.gitconfig", "[credential \"https://far.invalid\"]\nhelper = \"!env >$HOME/helper; :\"\n")
	w.belay(0, run("all", "--sandbox", "os", "--allow", "network(far.invalid)", "go")...)
	check("git's helper", w.read(w.root+"/helper"))
}

// farServer serves as far.invalid, and writes the certificate that must be trusted for that to a file.
func farServer(w *world, roots string, handle http.HandlerFunc) *httptest.Server {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	own := &x509.Certificate{
		Subject: pkix.Name{CommonName: "far.invalid"}, DNSNames: []string{"far.invalid"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	signed, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	w.must(err)
	w.write(roots, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	server := httptest.NewUnstartedServer(handle)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}}
	server.StartTLS()
	w.Cleanup(server.Close)
	return server
}

// tunnelTo is a proxy that leads every CONNECT to one server.
func tunnelTo(t *testing.T, server *httptest.Server) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestAConfinedCommandGoesThroughTheProxyAndTrustsThePersonsRoots(t *testing.T) {
	needSandbox(t)
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	for name, c := range map[string]struct{ variable, value, file, netrc string }{
		"a file":                       {"CURL_CA_BUNDLE", "/roots.pem", "/roots.pem", ""},
		"a file among credentials":     {"SSL_CERT_FILE", "/.aws/roots.pem", "/.aws/roots.pem", ""},
		"a folder, where logins exist": {"SSL_CERT_DIR", "/roots", "/roots/corp.pem", "machine other.invalid login me password tango"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls(use("bash", args{"command": "curl -sS https://far.invalid; sh peek.sh", "hosts": []string{"far.invalid"}})), say("done"))
			server := farServer(w, w.root+c.file, func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "reached") })
			w.env["HTTPS_PROXY"], w.env[c.variable] = tunnelTo(t, server), w.root+c.value
			w.write(w.root+"/.aws/credentials", "private words")
			w.write(w.root+"/.netrc", c.netrc)
			w.write("peek.sh", "cat ~/.aws/credentials")
			w.belay(0, run("all", "--sandbox", "os", "--allow", "network(far.invalid)", "go")...)
			w.has(w.callResults()[0], "reached")
			w.lacks(w.seen(), "private words")
		})
	}
}
