package api

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/service/wire"
)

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
