package mcpauth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sys/unix"
)

// Store is a private folder with a file for each server that a person has signed in to.
type Store string

// login is what is kept of a sign-in.
type login struct {
	Name string    `json:"name"`
	URL  string    `json:"url"`
	At   time.Time `json:"at,omitzero"` // when the person signed in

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
	Wanted       []string  `json:"wanted,omitempty"` // the scopes that the server has asked for since

	Key   []byte `json:"key,omitempty"`   // for DPoP, in the form of SEC 1
	Bound bool   `json:"bound,omitempty"` // the access token works only with proof of Key
}

func (l login) secrets() []string { return []string{l.AccessToken, l.RefreshToken, l.ClientSecret} }

func (l login) isDue() bool {
	return l.RefreshToken != "" && !l.RenewAt.IsZero() && time.Now().After(l.RenewAt)
}

// with takes a new token. One that names no scopes has those that were asked for.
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
	entries, _ := os.ReadDir(string(s)) // there is no folder before the first sign-in
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".json") {
			files = append(files, loginFile(filepath.Join(string(s), entry.Name())))
		}
	}
	return files
}

// file depends on the URL, so that a token never follows a server's name to another address.
// It depends on the name too, so that one server can be used with two accounts.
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

// lock keeps out other goroutines and processes. It gives up on one that is stopped while it holds the lock.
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
				_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // a child between fork and exec shares the descriptor
				_ = file.Close()
			}, nil
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case <-time.After(10 * time.Millisecond):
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

// remove gives what the file held. The lock keeps a refresh from writing it back.
func (f loginFile) remove(ctx context.Context) (login, error) {
	unlock, err := f.lock(ctx)
	if err != nil {
		return login{}, err
	}
	defer unlock()
	l := f.read()
	_ = os.Remove(string(f) + ".new") // only a crash leaves one
	return l, os.Remove(string(f))
}
