package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/service/wire"
)

// ask sends a request, with headers in pairs, to a new server that has a token.
func ask(token, route string, headers ...string) *httptest.ResponseRecorder {
	s := bare(nil)
	s.opts.Access.Token = token
	method, path, _ := strings.Cut(route, " ")
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://localhost"+path, nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	s.ServeHTTP(w, r)
	return w
}

func signIn(t *testing.T, origin string) (cookie *http.Cookie, csrf string) {
	w := ask("the-token", "POST /v1/sign-in", "Authorization", "Bearer the-token", "Origin", origin)
	var body wire.SignIn
	err := json.Unmarshal(w.Body.Bytes(), &body)
	if err == nil {
		cookie, err = http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	}
	if err != nil {
		t.Fatalf("%v: %s", err, w.Body)
	}
	return cookie, body.CSRF
}

func TestSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, csrf := signIn(t, "http://localhost")
		secure, otherCSRF := signIn(t, "https://localhost")
		if !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Secure || !secure.Secure || strings.Contains(c.Raw+csrf, "the-token") {
			t.Errorf("got %s, and over TLS %s", c, secure)
		}
		cookie, out := c.Name+"="+c.Value, "DELETE /v1/sign-in"
		both := []string{"Cookie", cookie, csrfHeader, csrf}
		want := func(what string, status int, w *httptest.ResponseRecorder) {
			if w.Code != status {
				t.Errorf("%s: got %d, want %d", what, w.Code, status)
			}
		}
		want("both halves, on another server with the token", 204, ask("the-token", out, both...))
		want("a server with another token", 401, ask("another", out, both...))
		want("only the cookie", 401, ask("the-token", out, "Cookie", cookie))
		want("only the cookie, to read", 401, ask("the-token", "GET /v1/sessions", "Cookie", cookie))
		want("only the header", 401, ask("the-token", out, csrfHeader, csrf))
		want("another sign-in's header", 401, ask("the-token", out, "Cookie", cookie, csrfHeader, otherCSRF))
		want("a later expiry", 401, ask("the-token", out, "Cookie", c.Name+"=1"+c.Value, csrfHeader, csrf))
		want("another origin", 403, ask("the-token", out, append(both, "Origin", "http://localhost:3000")...))
		want("renewing without the token", 401, ask("the-token", "POST /v1/sign-in", both...))
		want("outside /v1", 401, ask("the-token", "GET /metrics", both...))
		if set := ask("the-token", out, both...).Header().Get("Set-Cookie"); !strings.HasPrefix(set, c.Name+"=; Max-Age=0") {
			t.Errorf("signing out set %q", set)
		}
		time.Sleep(signInLife)
		want("after it has expired", 401, ask("the-token", out, both...))
	})
}

func TestConsoleFiles(t *testing.T) {
	for path, mediaType := range map[string]string{"/": "text/html", "/console/main.js": "text/javascript", "/console/base.css": "text/css"} {
		w := ask("the-token", "GET "+path)
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != 200 || !strings.HasPrefix(w.Header().Get("Content-Type"), mediaType) || strings.Contains(policy, "unsafe") ||
			!strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("%s: got %d, %v", path, w.Code, w.Header())
		}
		if again := ask("the-token", "GET "+path, "If-None-Match", w.Header().Get("ETag")); again.Code != 304 {
			t.Errorf("%s again: got %d", path, again.Code)
		}
	}
	if w := ask("the-token", "GET /console/none.js"); w.Code != 401 {
		t.Errorf("what is not a file needs no token: got %d", w.Code)
	}
}
