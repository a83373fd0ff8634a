package web

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"image"
	"image/png"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/tool"
)

// Every request here goes to a loopback server that stands for the user's proxy, and no name is looked up.

func behind(t *testing.T, proxy http.HandlerFunc, env ...string) *egress.Client {
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return egress.NewClient(egress.Options{Env: append(env, "ALL_PROXY="+server.URL)}, false)
}

func permit(host string) sandbox.Permit {
	if host == "denied.invalid" {
		return sandbox.Permit{Barred: "a rule denies it"}
	}
	return sandbox.Permit{Allowed: host != "other.invalid"}
}

func action(client *egress.Client, address string) (tool.Action, error) {
	given, _ := json.Marshal(input{URL: address})
	return Tool(client).Prepare(given)
}

// get gives what the model would read.
func get(t *testing.T, client *egress.Client, address string) string {
	a, err := action(client, address)
	var result tool.Result
	if err == nil {
		result, err = a.Run(t.Context(), tool.Call{Access: sandbox.Access{Permit: permit}})
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Text + strings.Repeat("[image]", len(result.Images))
}

func wantPart(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %q is not in %.500q", what, want, got)
	}
}

// serving gives a handler that answers with a body and pairs of a header's name and value.
func serving(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func typed(contentType, body string) http.HandlerFunc {
	return serving(http.StatusOK, body, "Content-Type", contentType)
}

func packed[W io.WriteCloser](text string, packer func(io.Writer) W) string {
	var b bytes.Buffer
	w := packer(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func gzipped(text string) string { return packed(text, gzip.NewWriter) }

func TestItsDeclarationIsShort(t *testing.T) {
	if declared := Tool(nil); len(declared.Description)+len(declared.Schema) >= 250 {
		t.Errorf("%s %s", declared.Description, declared.Schema)
	}
}

func TestAURLIsJudgedAndShownAsItIsSent(t *testing.T) {
	client := behind(t, nil)
	for given, want := range map[string]string{
		" <HTTP://Docs.INVALID./a b?q=é x&r=%2F#top>\n": "docs.invalid GET http://docs.invalid/a%20b?q=%C3%A9%20x&r=%2F#top",
		"docs.invalid:8443/a%2Fb/100%":                  "docs.invalid GET https://docs.invalid:8443/a%2Fb/100%25",
		"//bücher.invalid?next=http://b.invalid":        "xn--bcher-kva.invalid GET https://xn--bcher-kva.invalid?next=http://b.invalid",
		"http://[2001:DB8::8]/":                         "2001:db8::8 GET http://[2001:db8::8]/",
	} {
		a, err := action(client, given)
		if got := strings.Join(a.Access.Hosts, ",") + " " + a.Preview; got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestWhatCannotBeFetchedIsRefusedBeforeAnyoneIsAsked(t *testing.T) {
	client := behind(t, nil)
	for given, want := range map[string]string{
		"":                                 "not an http or https URL",
		"how to sort":                      "not an http or https URL",
		"./notes.md":                       "not an http or https URL",
		"ftp://a.invalid/x":                "not an http or https URL",
		"file:///notes.md":                 "use the read tool",
		"https://a.invalid@b.invalid/":     "has a login",
		"https://a.invalid\\@b.invalid/":   "is not a URL",
		"https://a.invalid/\r\nX-Y: z":     "is not a URL",
		"https://*.invalid/":               "not a host's name",
		"https://a.invalid:70000/":         "not between 1 and 65535",
		"localhost:3000":                   "use curl in bash",
		"http://127.1/":                    "does not reach this machine",
		"http://[::1]/":                    "does not reach this machine",
		"http://ｌocalhost/":                "does not reach this machine",
		strings.Repeat("a.invalid/", 1000): "over the limit",
	} {
		_, err := action(client, given)
		wantPart(t, fmt.Sprintf("%.40q", given), fmt.Sprint(err), want)
	}
}

func TestBodiesComeAsTheyWereMeant(t *testing.T) {
	const exact = "{\"id\": 12345678901234567890,\r\n \"a\": \"<b>é</b>\"}\n"
	const japanese = "\x93\xfa\x96\x7b" // in Shift_JIS
	var picture bytes.Buffer
	_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 3)))
	filler := strings.Repeat(" ", 2000)
	long := strings.Repeat("line\n", 100000)
	for name, tt := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"JSON":                     {typed("application/json; charset=ISO-8859-1", exact), exact},
		"JSON that is called HTML": {typed("text/html", exact), exact},
		"the source of a page":     {typed("text/plain", "<html><p>a</p>"), "<html><p>a</p>"},
		"code under a wrong type":  {typed("video/mp2t", "let a = 1"), "let a = 1"},
		"text like an image":       {typed("text/plain", "BMW makes cars"), "BMW makes cars"},
		"SVG":                      {typed("image/svg+xml", "<svg/>"), "<svg/>"},
		"long text":                {typed("text/plain", long), long},
		"a page with no type":      {serving(200, "<!doctype html><h1>a</h1>"), "# a"},
		"XHTML":                    {typed("Application/XHTML+XML", `<html><head><title/><style a="b"/></head><body><h1>a</h1></body></html>`), "# a"},
		"gzip":                     {serving(200, gzipped("a"), "Content-Encoding", "gzip"), "a"},
		"deflate":                  {serving(200, packed("a", zlib.NewWriter), "Content-Encoding", "deflate"), "a"},
		"zstd":                     {serving(200, string(zstd.EncodeTo(nil, []byte("a"))), "Content-Encoding", "zstd"), "a"},
		"nothing":                  {serving(204, "", "Content-Encoding", "gzip"), "[http://a.invalid answered 204 No Content, with no content]"},

		"a charset in the header": {typed(`text/plain;; Charset="Shift_JIS"`, japanese), "日本"},
		"a late charset in the page": {
			typed("text/html", `<!-- <meta charset=koi8-r> -->`+filler+`<meta http-equiv=content-type content="text/html; charset=sjis">`+japanese), "日本",
		},
		"the header over the page": {typed("text/html; charset=utf-8", "<meta charset=gbk>日本"), "日本"},
		"a charset in XML":         {typed("application/rss+xml", "<?xml version='1.0' encoding='windows-1251'?>\xc4\xe0"), "<?xml version='1.0' encoding='windows-1251'?>Да"},
		"late UTF-8, undeclared":   {typed("text/html", filler+"é"), "é"},
		"an unknown charset":       {typed("text/plain; charset=none", "é"), "é"},
		"a mark over the header":   {typed("text/plain; charset=latin1", "\ufeffé"), "é"},
		"UTF-16":                   {typed("text/plain", "\xff\xfea\x00\xe9\x00"), "aé"},
		"a stray byte":             {typed("text/plain", "日本語\xff"), "[Bytes that are not valid utf-8 are shown as \ufffd.]\n日本語\ufffd"},
		"a guess is said": {
			typed("text/plain", "caf\xe9"), "[No known charset is declared, and this is not UTF-8. It was read as windows-1252, so other scripts are garbled.]\ncafé",
		},

		"an image": {typed("application/octet-stream", picture.String()), "http://a.invalid is a PNG image of 4x3 pixels.[image]"},
		"an icon, which providers refuse": {
			typed("image/x-icon", "\x00\x00\x01\x00"), "[http://a.invalid is binary (image/x-icon, 4 bytes), and is not shown. To use it, download it with curl in bash.]",
		},
		"a PDF": {
			typed("application/pdf", "%PDF-1.4"), "[http://a.invalid is binary (application/pdf, 8 bytes), and is not shown. To use it, download it with curl in bash.]",
		},
		"an archive that is called text": {
			typed("text/plain", "PK\x03\x04\x00"), "[http://a.invalid is binary (text/plain, 5 bytes), and is not shown. To use it, download it with curl in bash.]",
		},
	} {
		if got := get(t, behind(t, tt.serve), "http://a.invalid"); got != tt.want {
			t.Errorf("%s: got %.300q, want %.300q", name, got, tt.want)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for chunk := bytes.Repeat([]byte("a"), 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
	for name, tt := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"not found":        {serving(404, "<html><h1>Gone</h1>"), "http://a.invalid answered HTTP 404 Not Found.\n# Gone"},
		"a long error":     {serving(500, strings.Repeat("é", 9000)), "éé…"},
		"a limit":          {serving(429, "", "Retry-After", "30"), "429 Too Many Requests. Retry-After: 30."},
		"a login":          {serving(401, ""), "web_fetch sends no login"},
		"a challenge":      {serving(403, "", "Cf-Mitigated", "challenge"), "lets only browsers in"},
		"no location":      {serving(302, ""), "HTTP 302 Found"},
		"cut short":        {serving(200, "abc", "Content-Length", "9"), "broke off"},
		"a broken image":   {typed("image/png", "\x89PNG\r\n\x1a\n\x00\x00"), "the image cannot be shown"},
		"cut gzip":         {serving(200, gzipped("abc")[:14], "Content-Encoding", "gzip"), "broke off"},
		"brotli":           {serving(200, "abc", "Content-Encoding", "br"), "compressed with br"},
		"endless":          {endless, "over the limit of 10 MiB"},
		"large once whole": {serving(200, gzipped(strings.Repeat("a", maxBody+1)), "Content-Encoding", "gzip"), "over the limit of 10 MiB"},
	} {
		got := get(t, behind(t, tt.serve), "http://a.invalid")
		wantPart(t, name, got, "error: ")
		wantPart(t, name, got, tt.want)
	}
}

func TestABodyThatStallsTimesOut(t *testing.T) {
	client := behind(t, func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	})
	_, err := fetch{client: client, timeout: 50 * time.Millisecond}.run(t.Context(), &url.URL{Scheme: "http", Host: "a.invalid"})
	wantPart(t, "the error", fmt.Sprint(err), "was not fetched within 50ms")
}

func TestEachRedirectIsJudged(t *testing.T) {
	client := behind(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Host != "a.invalid" && req.Host != "b.invalid" || req.Header.Get("Cookie")+req.Referer() != "" {
			t.Errorf("a request went to %s with %v", req.URL, req.Header)
		}
		switch to := req.URL.Query().Get("to"); {
		case req.URL.Path == "/loop":
			serving(302, "", "Location", "/loop")(w, req)
		case to != "":
			serving(308, "", "Location", to, "Set-Cookie", "a=b")(w, req)
		default:
			typed("text/html", "<a href=next>on</a>")(w, req)
		}
	})
	for to, want := range map[string]string{
		"/v2/":                      "[Redirected to http://a.invalid/v2/]\n[on](http://a.invalid/v2/next)",
		"//B.invalid/é?a b":         "[Redirected to http://b.invalid/%C3%A9?a%20b]",
		"http://other.invalid/p?q":  "not yet allowed. To ask for it, call web_fetch with http://other.invalid/p?q",
		"http://DENIED.invalid./":   "a rule denies it. Only the user can allow it",
		"http://localhost/":         "does not reach this machine",
		"file:///notes.md":          "not followed: only http and https",
		"http://me:pw@b.invalid/":   "not followed: the URL has a login",
		"http://[":                  "malformed",
		"/loop":                     "redirects more than 10 times",
		"/?to=http://other.invalid": "not yet allowed",
	} {
		wantPart(t, to, get(t, client, "http://a.invalid/?to="+url.QueryEscape(to)), want)
	}
}

func TestTLSIsCheckedAgainstTheUsersAuthorities(t *testing.T) {
	site := httptest.NewUnstartedServer(typed("text/plain", "secure"))
	site.Config.ErrorLog = log.New(io.Discard, "", 0)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned(t, "a.invalid")}}
	site.StartTLS()
	defer site.Close()
	tunnel := func(w http.ResponseWriter, _ *http.Request) {
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		far, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	wantPart(t, "untrusted", get(t, behind(t, tunnel), "a.invalid"), "failed to verify certificate")
	wantPart(t, "trusted", get(t, behind(t, tunnel, "NODE_EXTRA_CA_CERTS="+authority), "a.invalid"), "secure")
}

func selfSigned(t *testing.T, host string) tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}
}

func TestANULLateInATextIsShownInHex(t *testing.T) {
	text := strings.Repeat("a", sniffed)
	if got := get(t, behind(t, typed("text/plain", text+"\x00b")), "http://a.invalid/"); got != text+"<00>b" {
		t.Errorf("it ends in %q", strings.TrimLeft(got, "a"))
	}
}
