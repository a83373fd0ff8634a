// Package mcpauth signs in to MCP servers with OAuth, keeps their tokens, and adds them to requests.
//
// Only [Account.Login] involves a person. Whatever happens in a turn either works
// without one or leaves the server's refusal as it is.
package mcpauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/settings/config"
)

// Account is belay's standing with one server. It is safe for concurrent use.
type Account struct {
	def  config.Server
	file loginFile
	hold func(secrets ...string)

	nonces sync.Map // the latest for DPoP, by host

	mu     sync.Mutex
	minted login // what an unattended sign-in gave, which is never stored
}

// Account does no I/O. Every token is given to hold before it is used, so that it can be masked.
func (s Store) Account(def config.Server, hold func(secrets ...string)) *Account {
	return &Account{def: def, file: s.file(def.Name, def.URL), hold: hold}
}

// current reads the file each time, so that another process's login, logout or refresh counts at once.
func (a *Account) current() login {
	if a.def.OAuth.Unattended() {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.minted
	}
	return a.file.read()
}

// SignedIn reports whether there is a token, and gives its scopes.
func (a *Account) SignedIn() (scopes []string, ok bool) {
	l := a.current()
	return l.Scopes, l.AccessToken != ""
}

// LastLogin is when a person last signed in, or zero.
func (a *Account) LastLogin() time.Time { return a.file.read().At }

// RoundTrip sends a request for the server with its token. If the server refuses that and
// another can be had with no person, it sends the request once more.
func (a *Account) RoundTrip(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	l := a.current()
	var renewing error
	if l.isDue() {
		// The old token may do for a while yet, so only the server's refusal makes this an error.
		l, renewing = a.refresh(req.Context(), l)
	}
	resp, err := a.send(req, l, next)
	if err != nil {
		return nil, err
	}
	challenge, refused := ChallengeOf(resp)
	if !refused {
		return resp, nil
	}
	renewed := l
	if renewing == nil {
		renewed, renewing = a.meet(req.Context(), l, challenge)
	}
	if renewing == nil && (renewed.AccessToken == "" || renewed.AccessToken == l.AccessToken) {
		return resp, nil
	}
	_ = resp.Body.Close()
	if renewing != nil {
		return nil, &RenewalError{renewing}
	}
	if req, err = Again(req); err != nil {
		return nil, err
	}
	return a.send(req, renewed, next)
}

// RenewalError reports that the server refused a request, and that asking for another token failed.
type RenewalError struct{ cause error }

// Error says why no token could be had.
func (e *RenewalError) Error() string { return fmt.Sprintf("no token could be had: %v", e.cause) }

// meet gives the login with which to try again, which is the old one if there is nothing to try.
func (a *Account) meet(ctx context.Context, old login, c Challenge) (login, error) {
	switch {
	case a.def.OAuth.Unattended():
		return a.mint(ctx, old, c)
	case c.LacksScope || old.AccessToken == "":
		a.file.want(ctx, c.Scopes)
		return a.file.read(), nil
	}
	return a.refresh(ctx, old)
}

func (a *Account) send(req *http.Request, l login, next http.RoundTripper) (*http.Response, error) {
	if l.AccessToken == "" {
		return next.RoundTrip(req)
	}
	a.hold(l.secrets()...)
	req = req.Clone(req.Context())
	if !l.Bound {
		req.Header.Set("Authorization", "Bearer "+l.AccessToken)
		return next.RoundTrip(req)
	}
	req.Header.Set("Authorization", "DPoP "+l.AccessToken)
	return prover{l.Key, &a.nonces, next}.RoundTrip(req)
}

// Again copies a request that has been sent, so that it can be sent once more.
func Again(req *http.Request) (_ *http.Request, err error) {
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		req.Body, err = req.GetBody()
	} else if req.Body != nil && req.Body != http.NoBody {
		err = errors.New("the request cannot be sent again")
	}
	return req, err
}

// union keeps the order of the scopes' first appearance.
func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
