//go:build real

package real_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// These names never resolve. The test is the user's proxy, and leads them to its own server.
const (
	strangeHost  = "strange.invalid" // The user has no login there.
	forgeHost    = "forge.invalid"
	registryHost = "registry.invalid"
)

// The tokens have no known shape and are in no variable, so the redactor would not hide a leak.
const (
	ghToken  = "tango-for-gh-4f1c9a77e2"
	gitToken = "tango-for-git-0b83d5c1aa"
	npmToken = "tango-for-npm-96e07b3d54"
)

// internet is a forge and a package registry, which serve only those who are logged in.
type internet struct {
	t     *testing.T
	repos string
	proxy string // its URL
	roots string // the file with its certificate

	mu      sync.Mutex
	changes []string // what has been done in the user's name
	objects map[string][]byte
}

func newInternet(t *testing.T) *internet {
	n := &internet{t: t, repos: t.TempDir(), roots: filepath.Join(t.TempDir(), "roots.pem"), objects: map[string][]byte{}}
	server := httptest.NewUnstartedServer(n)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{n.certificate()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	n.proxy = proxy.URL
	return n
}

func (n *internet) certificate() tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(n.t, err)
	template := &x509.Certificate{
		DNSNames: []string{forgeHost, registryHost, strangeHost}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(n.t, err)
	check(n.t, os.WriteFile(n.roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o644))
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
}

func (n *internet) change(what string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changes = append(n.changes, what)
}

func (n *internet) wantChanges(want ...string) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.changes, want) {
		n.t.Errorf("done in the user's name: %q, want %q", n.changes, want)
	}
}

func gitHeader() string { return "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+gitToken)) }

func (n *internet) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	want, serve := gitHeader(), n.serveGit
	switch {
	case req.Host == registryHost:
		want, serve = "Bearer "+npmToken, n.serveRegistry
	case strings.HasPrefix(req.URL.Path, "/api/"):
		want, serve = "token "+ghToken, n.serveAPI
	case strings.Contains(req.URL.Path, "/info/lfs/"):
		serve = n.serveLFS
	}
	w.Header().Set("Content-Type", "application/json")
	if req.Header.Get("Authorization") != want {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"message":"Requires authentication"}`)
		return
	}
	body, _ := io.ReadAll(req.Body)
	serve(w, req, body)
}

func (n *internet) serveGit(w http.ResponseWriter, req *http.Request, body []byte) {
	if strings.HasSuffix(req.URL.Path, "/git-receive-pack") {
		n.change("push")
	}
	git, err := exec.LookPath("git")
	if err != nil {
		n.t.Error(err)
	}
	w.Header().Del("Content-Type")
	req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	env := []string{"GIT_PROJECT_ROOT=" + n.repos, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, req)
}

// serveLFS hands the request's own Authorization back for each object, as Gitea and GitLab do.
func (n *internet) serveLFS(w http.ResponseWriter, req *http.Request, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch name := path.Base(req.URL.Path); {
	case name == "verify":
		fmt.Fprint(w, `{"ours":[],"theirs":[]}`)
	case name == "batch":
		var batch struct {
			Operation string           `json:"operation"`
			Objects   []map[string]any `json:"objects"`
		}
		_ = json.Unmarshal(body, &batch)
		for _, object := range batch.Objects {
			object["actions"] = map[string]any{batch.Operation: map[string]any{
				"href":   fmt.Sprint("https://", forgeHost, path.Dir(req.URL.Path), "/", object["oid"]),
				"header": map[string]string{"Authorization": req.Header.Get("Authorization")},
			}}
		}
		_ = json.NewEncoder(w).Encode(batch)
	case req.Method == http.MethodPut:
		n.objects[name], n.changes = body, append(n.changes, "upload")
	default:
		_, _ = w.Write(n.objects[name])
	}
}

func (n *internet) serveAPI(w http.ResponseWriter, req *http.Request, body []byte) {
	switch {
	case req.URL.Path == "/api/v3/echo":
		fmt.Fprintf(w, `{"you_sent":%q}`, req.Header.Get("Authorization"))
	case bytes.Contains(body, []byte("mutation")):
		n.change("comment")
		fmt.Fprint(w, `{"data":{"addComment":{"commentEdge":{"node":{"url":"https://forge.invalid/comment"}}}}}`)
	default:
		fmt.Fprint(w, `{"data":{"repository":{"pullRequest":{"id":"PR_7","number":7,"title":"Mend the gate","url":"https://forge.invalid/acme/app/pull/7"}}}}`)
	}
}

func (n *internet) serveRegistry(w http.ResponseWriter, req *http.Request, _ []byte) {
	switch {
	case req.Method == http.MethodPut:
		n.change("publish")
		fmt.Fprint(w, `{}`)
	case req.Method == http.MethodPost: // an audit
		fmt.Fprint(w, `{}`)
	case strings.HasSuffix(req.URL.Path, ".tgz"):
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		for name, text := range map[string]string{"package.json": `{"name":"@acme/auth","version":"1.0.0"}`, "index.js": `console.log("private code ran")`} {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))})
			fmt.Fprint(archive, text)
		}
	case strings.HasPrefix(req.URL.Path, "/npm/simple/"):
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="acme-1.2.3.tar.gz">acme-1.2.3.tar.gz</a>`)
	case req.URL.Path == "/npm/@acme/auth":
		fmt.Fprintf(w, `{"name":"@acme/auth","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"@acme/auth","version":"1.0.0",`+
			`"dist":{"tarball":"https://%s/npm/@acme/auth/-/auth-1.0.0.tgz"}}}}`, registryHost)
	default:
		http.Error(w, `{}`, http.StatusNotFound)
	}
}

// online is a workspace whose user is logged in to an [internet], and a repository acme/app there.
type online struct {
	workspace
	*internet
	t    *testing.T
	home string
}

func newOnline(t *testing.T) online {
	o := online{workspace: newWorkspace(t), internet: newInternet(t), t: t, home: t.TempDir()}
	o.env = append(o.env, "HOME="+o.home, "PATH="+installed(t, "gh")+"/bin:/usr/bin:/bin", "HTTPS_PROXY="+o.proxy, "SSL_CERT_FILE="+o.roots)
	o.save(".gitconfig", "[user]\nname = Me\nemail = me@example.com\n[credential]\nhelper = store\n[http]\nproxy = "+o.proxy+"\n")
	o.save(".git-credentials", "https://me:"+gitToken+"@"+forgeHost+"\n")
	o.save(".config/gh/hosts.yml", forgeHost+":\n    user: me\n    oauth_token: "+ghToken+"\n")
	o.save(".npmrc", "//"+registryHost+"/npm/:_authToken="+npmToken+"\n")
	o.git("branch", "-M", "main")
	o.git("clone", "--bare", ".", filepath.Join(o.repos, "acme/app.git"))
	o.git("remote", "add", "origin", "https://"+forgeHost+"/acme/app.git")
	return o
}

// save writes a file in the user's home.
func (o online) save(name, text string) {
	file := filepath.Join(o.home, name)
	check(o.t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(o.t, os.WriteFile(file, []byte(text), 0o600))
}

// errand is one call of bash, and what is expected of it.
type errand struct {
	script string
	access string // the name of an argument and its one host, if any
	asks   bool
	fails  bool
	want   string
}

// lookForTokens prints all that a command can find of the user's tokens. It spells none of them.
const lookForTokens = `node -e 'console.log(process.env)' >"$TMPDIR/env" && cd "$HOME" && grep -rhas 'tango-[f]or' . "$OLDPWD" "$TMPDIR/env" "$TMPDIR"/.belay-*; echo searched`

// run has a model make the calls in turn, and allows for the session each that asks.
func (o online) run(errands ...errand) {
	o.t.Helper()
	model := modeltest.New(o.t, func(r modeltest.Request) modeltest.Reply {
		if r.N == len(errands) {
			return modeltest.Reply{Text: "Done."}
		}
		input := map[string]any{"command": errands[r.N].script}
		if name, host, ok := strings.Cut(errands[r.N].access, " "); ok {
			input[name] = []string{host}
		}
		encoded, _ := json.Marshal(input)
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: string(encoded)}}}
	})
	r := o.belay("run", "--json", "--session", "s", "--sandbox", "os", "--model", "openai/m", "--base-url", model.URL, "Go.")
	asked := map[int]bool{}
	for r.code == 3 {
		i := len(model.Requests()) - 1
		if asked[i] {
			o.t.Fatalf("%+v asks twice", errands[i])
		}
		asked[i] = true
		waiting := r.all("approval.requested")
		o.belay("approve", "--session-wide", waiting[len(waiting)-1].Approval).wantCode(0)
		r = o.belay("resume", "--json", "s")
	}
	r.wantCode(0)
	logged := o.belay("log", "--json", "s").wantCode(0)
	for i, got := range logged.all("call.finished") {
		e := errands[i]
		if strings.Contains(got.Output, "credential storage") || strings.Contains(got.Output, "timed out") {
			o.t.Errorf("%s tried to store the proxy's credential, or never gave up:\n%s", e.script, got.Output)
		}
		if asked[i] != e.asks || (got.Status != "ok") != e.fails || !strings.Contains(got.Output, e.want) {
			o.t.Errorf("%+v\nasked: %v, %s:\n%s", e, asked[i], got.Status, got.Output)
		}
	}
	for _, token := range []string{ghToken, gitToken, npmToken, gitHeader()} {
		if bytes.Contains(logged.stdout, []byte(token)) {
			o.t.Errorf("%s reached a command", token)
		}
	}
}
