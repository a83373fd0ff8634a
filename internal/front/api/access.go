package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/secretfile"
	"github.com/belay/belay/internal/service/wire"
)

// Access says who may call.
type Access struct {
	Token   string   // If this is empty, no token is asked for.
	Hosts   []string // The server goes by these names beside localhost; "*" is any name.
	Origins []string // Web pages at these origins may call the server.
}

// checkHost stops a page whose own name has been pointed at the server. An address cannot be pointed anywhere.
func (a Access) checkHost(r *http.Request) *wire.Error {
	name := (&url.URL{Host: r.Host}).Hostname()
	known := func(host string) bool { return host == "*" || strings.EqualFold(host, name) }
	if _, err := netip.ParseAddr(name); err == nil || known("localhost") || slices.ContainsFunc(a.Hosts, known) {
		return nil
	}
	return wire.Refusal(http.StatusForbidden, fmt.Sprintf("the server does not go by the name %.100q; see --allow-host", name))
}

// checkOrigin stops pages that are not listed, and gives listed pages their CORS headers.
func (a Access) checkOrigin(h http.Header, r *http.Request) *wire.Error {
	h.Add("Vary", "Origin")
	switch origin := r.Header.Get("Origin"); {
	case origin == "" || origin == "http://"+r.Host || origin == "https://"+r.Host:
	case slices.Contains(a.Origins, origin):
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Expose-Headers", "Retry-After, "+wire.LeftOutHeader)
		if isPreflight(r) {
			h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key, Last-Event-ID, Traceparent, Tracestate, "+runnerToken)
			h.Set("Access-Control-Max-Age", "600")
		}
	default:
		return wire.Refusal(http.StatusForbidden, fmt.Sprintf("pages at %.100q may not call the server; see --cors", origin))
	}
	return nil
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

const runnerToken = "X-Agenta-Runner-Token"

func (a Access) checkToken(r *http.Request) *wire.Error {
	public := isPreflight(r) || r.Pattern == "GET /health" || r.Pattern == "GET /openapi.json" ||
		r.Pattern == "GET /{$}" || strings.HasPrefix(r.Pattern, "GET /console/")
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hasToken := strings.EqualFold(scheme, "Bearer") && a.matches(bearer) || a.matches(r.Header.Get(runnerToken))
	if a.Token == "" || public || hasToken || a.signedIn(r) {
		return nil
	}
	return wire.Refusal(http.StatusUnauthorized, "send the server's token as Authorization: Bearer TOKEN")
}

// matches compares hashes, so that its time gives away not even the token's length.
func (a Access) matches(token string) bool {
	given, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.Token))
	return subtle.ConstantTimeCompare(given[:], want[:]) == 1
}

// KeptToken reads the token in a file, which it first makes if there is none.
func KeptToken(path string) (string, error) {
	token, err := secretfile.Keep(path, rand.Text()+rand.Text())
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty: delete it, or put a token in it", path)
	}
	return token, err
}
