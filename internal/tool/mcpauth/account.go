// Package mcpauth signs in to MCP servers with OAuth, keeps their tokens, and adds them to requests.
//
// Only [Account.Login] involves a person. Whatever happens in a turn either works
// without one or leaves the server's refusal as it is. The package may not speak MCP itself.
package mcpauth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/settings/config"
)

// Account is belay's sign-in to one server. It is safe for concurrent use.
type Account struct {
	def  config.Server
	file loginFile
	hold func(secrets ...string)

	nonces sync.Map // The map holds the latest DPoP nonce of each host.

	mu     sync.Mutex
	minted login // The result of an unattended sign-in is kept only here, and never stored.
}

// Account returns a server's account, and does no I/O. Every token is given to hold before it is used, so that it can be masked.
func (s Store) Account(def config.Server, hold func(secrets ...string)) *Account {
	return &Account{def: def, file: s.file(def.Name, def.URL), hold: hold}
}

// current gives the login in force. It reads the file each time, so that another process's login, logout or refresh counts at once.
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
		renewed, renewing = a.answerChallenge(req.Context(), l, challenge)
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

// answerChallenge gives the login with which to try again, which is the old one if there is nothing to try.
func (a *Account) answerChallenge(ctx context.Context, old login, c Challenge) (login, error) {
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

// union joins lists of scopes without repeats, in the order of their first appearance.
func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

// Store is a private folder with a file for each server that a person has signed in to.
type Store string

// login is what is kept of a sign-in.
type login struct {
	Name string    `json:"name"`
	URL  string    `json:"url"`
	At   time.Time `json:"at,omitzero"` // The person signed in at this time.

	Issuer        string `json:"issuer,omitempty"`
	Resource      string `json:"resource,omitempty"`
	TokenURL      string `json:"token_url,omitempty"`
	RevocationURL string `json:"revocation_url,omitempty"`

	ClientID     string           `json:"client_id,omitempty"`
	ClientSecret string           `json:"client_secret,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style,omitempty"`

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
	Scopes       []string  `json:"scopes,omitempty"`
	Wanted       []string  `json:"wanted,omitempty"` // The server has asked for these scopes since the sign-in.

	Key   []byte `json:"key,omitempty"`   // The key is for DPoP, in the form of SEC 1.
	Bound bool   `json:"bound,omitempty"` // The access token works only with proof of Key.
}

func (l login) secrets() []string { return []string{l.AccessToken, l.RefreshToken, l.ClientSecret} }

func (l login) isDue() bool {
	return l.RefreshToken != "" && !l.RenewAt.IsZero() && time.Now().After(l.RenewAt)
}

// with gives the login with a new token. A token that names no scopes has those that were asked for.
func (l login) with(token *oauth2.Token) login {
	const margin = time.Minute
	l.AccessToken, l.RefreshToken, l.RenewAt = token.AccessToken, token.RefreshToken, time.Time{}
	l.Bound = l.Key != nil && strings.EqualFold(token.TokenType, "DPoP")
	if !token.Expiry.IsZero() {
		l.RenewAt = token.Expiry.Add(-min(margin, time.Until(token.Expiry)/2))
	}
	if granted, _ := token.Extra("scope").(string); granted != "" {
		l.Scopes = strings.Fields(granted)
	}
	return l
}

// Secrets gives every token that is kept.
func (s Store) Secrets() (secrets []string) {
	for _, f := range s.files() {
		secrets = append(secrets, f.read().secrets()...)
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

func (s Store) files() (files []loginFile) {
	entries, _ := os.ReadDir(string(s)) // There is no folder before the first sign-in.
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".json") {
			files = append(files, loginFile(filepath.Join(string(s), entry.Name())))
		}
	}
	return files
}

// file names a login's file after the URL, so that a token never follows a server's name to another address.
// The server's name counts too, so that one server can be used with two accounts.
func (s Store) file(name, url string) loginFile {
	return loginFile(filepath.Join(string(s), fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%q %q", name, url)))))
}

// loginFile is the path of one login.
type loginFile string

// read takes a file that is missing or damaged for no login, since signing in mends both.
func (f loginFile) read() (l login) {
	data, err := os.ReadFile(string(f))
	if err != nil || json.Unmarshal(data, &l) != nil {
		return login{}
	}
	return l
}

// write replaces the file in one step, and syncs it: a refresh token that is lost cannot be had again.
// The caller holds the lock.
func (f loginFile) write(l login) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(string(f)+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), string(f))
}

// lock keeps out other goroutines and processes. It gives up if the holder of the lock seems to be stopped.
func (f loginFile) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(string(f)+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 3*requestTimeout, errors.New("another belay is holding the lock on the sign-in"))
	defer cancel()
	for {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() {
				_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // Closing is not enough, since a child between fork and exec shares the descriptor.
				_ = file.Close()
			}, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		if !retry.Pause(ctx, 10*time.Millisecond) {
			return nil, errors.Join(context.Cause(ctx), file.Close())
		}
	}
}

// want remembers scopes for the next login. If that fails, the server will ask for them again.
func (f loginFile) want(ctx context.Context, scopes []string) {
	if known := f.read().Wanted; len(union(known, scopes)) == len(known) {
		return
	}
	unlock, err := f.lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	l := f.read()
	l.Wanted = union(scopes, l.Wanted)
	l.Wanted = l.Wanted[:min(len(l.Wanted), maxScopes)]
	_ = f.write(l)
}

// remove deletes the file and gives what it held. The lock keeps a refresh from writing the file back.
func (f loginFile) remove(ctx context.Context) (login, error) {
	unlock, err := f.lock(ctx)
	if err != nil {
		return login{}, err
	}
	defer unlock()
	l := f.read()
	_ = os.Remove(string(f) + ".new") // Only a crash leaves a draft.
	return l, os.Remove(string(f))
}
