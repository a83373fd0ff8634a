package api

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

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

// A sign-in has two halves, both derived from the token so that no server need remember it: a cookie that
// scripts cannot read, and a header that other origins cannot. Reads need the header too, because a browser
// sends a cookie to every port of its host, such as a development server that an agent has started.
const (
	signInPath = "/v1/sign-in"
	signInLife = 30 * 24 * time.Hour
	csrfHeader = "Belay-CSRF"
)

func (a Access) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte("belay " + purpose + " " + text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (a Access) isSigned(mac, purpose, text string) bool {
	return hmac.Equal([]byte(mac), []byte(a.sign(purpose, text)))
}

// cookieName keeps apart the sign-ins of servers that share a host.
func (a Access) cookieName() string { return "belay_" + a.sign("name", "")[:8] }

// cookie has no path, so that it covers /v1 under whatever prefix a proxy gives it.
func (a Access) cookie(value, origin string, maxAge int) http.Cookie {
	return http.Cookie{
		Name: a.cookieName(), Value: value, MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(origin, "https:"),
	}
}

// signedIn reports whether a request has both halves of a sign-in. One sign-in cannot make another.
func (a Access) signedIn(r *http.Request) bool {
	if !strings.HasPrefix(r.URL.Path, "/v1/") || r.Pattern == "POST "+signInPath {
		return false
	}
	for _, c := range r.CookiesNamed(a.cookieName()) {
		ticket, mac, _ := strings.Cut(c.Value, ".")
		end, _, _ := strings.Cut(ticket, "-")
		expires, err := strconv.ParseInt(end, 10, 64)
		isLive := err == nil && time.Now().Unix() < expires
		if isLive && a.isSigned(mac, "cookie", ticket) && a.isSigned(r.Header.Get(csrfHeader), "csrf", ticket) {
			return true
		}
	}
	return false
}

type signInRequest struct {
	Origin string `header:"Origin" hidden:"true"` // The origin shows TLS that ends at a proxy.
}

type signInResponse struct {
	Cookie http.Cookie `header:"Set-Cookie" hidden:"true"`
	Body   wire.SignIn
}

func (s *Server) signIn(_ context.Context, in *signInRequest) (*signInResponse, error) {
	a, expires := s.opts.Access, time.Now().Add(signInLife).Truncate(time.Second).UTC()
	ticket := fmt.Sprintf("%d-%s", expires.Unix(), rand.Text())
	return &signInResponse{
		Cookie: a.cookie(ticket+"."+a.sign("cookie", ticket), in.Origin, int(signInLife.Seconds())),
		Body:   wire.SignIn{CSRF: a.sign("csrf", ticket), Expires: expires},
	}, nil
}

type signOutResponse struct {
	Cookie http.Cookie `header:"Set-Cookie" hidden:"true"`
}

func (s *Server) signOut(_ context.Context, in *signInRequest) (*signOutResponse, error) {
	return &signOutResponse{s.opts.Access.cookie("", in.Origin, -1)}, nil
}
