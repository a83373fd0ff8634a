package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// OAuth says how to sign in to an MCP server. The zero value has a person sign in, and discovers the rest.
type OAuth struct {
	Off bool

	ClientID, ClientSecret string // These belong to a client that was registered beforehand.
	ClientMetadataURL      string // This document stands for a registration, where a server accepts that.
	Scopes                 []string
	RedirectURL            string
	DPoP                   bool // Tokens are bound to a key of belay's.

	// Issuer is the only authorization server that may be used. The URLs replace discovery.
	Issuer, MetadataURL, AuthorizationURL, TokenURL string

	// With one of these, belay signs in with no person.
	ClientCredentials bool
	AssertionFile     string
	IdentityProvider  *IdentityProvider

	PrivateKey string // PrivateKey is in PEM, and replaces ClientSecret.
}

// IdentityProvider trades a person's ID token for a grant that a server's own authorization server takes.
type IdentityProvider struct{ TokenURL, ClientID, ClientSecret, IDToken string }

// Unattended reports whether belay signs in with no person.
func (o OAuth) Unattended() bool {
	return o.ClientCredentials || o.AssertionFile != "" || o.IdentityProvider != nil
}

// oauthEntry is the "oauth" of Claude Code, Gemini CLI and opencode, or the "auth" of Cursor.
type oauthEntry struct {
	Enabled                                   *bool
	ClientID, ClientSecret, ClientMetadataURL scalar
	Scope, Scopes                             scopeList
	CallbackPort, RedirectURI                 scalar
	DPoP                                      bool

	Issuer, AuthServerMetadataURL, AuthorizationURL, TokenURL string

	GrantType, PrivateKey, AssertionFile string
	IdentityProvider                     *IdentityProvider

	written string // This is the entry's JSON, for a person to judge.
}

// UnmarshalJSON takes clientId, client_id and CLIENT_ID alike. A value that is not an object is ignored, unless it is false.
func (e *oauthEntry) UnmarshalJSON(data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	text, _ := json.Marshal(value) // Now no escape hides the name of a variable.
	e.written = string(text)
	if value == false {
		e.Enabled = new(false)
	}
	var written map[string]json.RawMessage
	_ = json.Unmarshal(data, &written) // Any value but an object has no members.
	folded := map[string]json.RawMessage{}
	for key, value := range written {
		folded[strings.ReplaceAll(key, "_", "")] = value
	}
	data, _ = json.Marshal(folded) // The members have just been read from JSON.
	type plain oauthEntry
	return json.Unmarshal(data, (*plain)(e))
}

// scopeList is a list, or one text with spaces between its scopes.
type scopeList string

func (l *scopeList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(l))
	}
	var scopes []string
	err := json.Unmarshal(data, &scopes)
	*l = scopeList(strings.Join(scopes, " "))
	return err
}

func (e *oauthEntry) fill(x *filler, dir string) OAuth {
	if e == nil {
		return OAuth{}
	}
	if e.Enabled != nil && !*e.Enabled {
		return OAuth{Off: true}
	}
	o := OAuth{
		ClientID: x.public(string(e.ClientID)), ClientSecret: x.secret(string(e.ClientSecret)), PrivateKey: x.secret(e.PrivateKey),
		ClientMetadataURL: x.public(string(e.ClientMetadataURL)), RedirectURL: e.redirectURL(x), DPoP: e.DPoP,
		Scopes: strings.Fields(x.public(string(cmp.Or(e.Scopes, e.Scope)))),
		Issuer: x.public(e.Issuer), MetadataURL: x.public(e.AuthServerMetadataURL),
		AuthorizationURL: x.public(e.AuthorizationURL), TokenURL: x.public(e.TokenURL),
		ClientCredentials: e.GrantType == "client_credentials", AssertionFile: x.path(e.AssertionFile),
	}
	if o.AssertionFile != "" && !filepath.IsAbs(o.AssertionFile) {
		o.AssertionFile = filepath.Join(dir, o.AssertionFile)
	}
	if p := e.IdentityProvider; p != nil {
		o.IdentityProvider = &IdentityProvider{x.public(p.TokenURL), x.public(p.ClientID), x.secret(p.ClientSecret), x.secret(p.IDToken)}
	}
	if e.GrantType != "" && e.GrantType != "authorization_code" && !o.ClientCredentials {
		x.fail(fmt.Errorf(`oauth: grantType is %.40q, not "authorization_code" or "client_credentials"`, e.GrantType))
	}
	x.fail(o.check())
	return o
}

// redirectURL gives a callbackPort the address that Claude Code does, for which the client was most likely registered.
func (e *oauthEntry) redirectURL(x *filler) string {
	if e.RedirectURI != "" || e.CallbackPort == "" {
		return x.public(string(e.RedirectURI))
	}
	port, err := strconv.ParseUint(x.public(string(e.CallbackPort)), 10, 16)
	if err != nil || port == 0 {
		x.fail(errors.New("oauth: callbackPort must be from 1 to 65535"))
	}
	return fmt.Sprintf("http://localhost:%d/callback", port)
}

func (o OAuth) check() error {
	hasProof := o.ClientSecret != "" || o.PrivateKey != ""
	switch p := o.IdentityProvider; {
	case hasProof && o.ClientID == "":
		return errors.New("oauth: a clientSecret or privateKey needs a clientId")
	case o.ClientCredentials && !hasProof:
		return errors.New("oauth: client_credentials needs a clientId, and a clientSecret or privateKey")
	case o.PrivateKey != "" && !o.Unattended():
		return errors.New(`oauth: a privateKey needs "grantType": "client_credentials"`)
	case o.AuthorizationURL != "" && o.TokenURL == "":
		return errors.New("oauth: an authorizationUrl needs a tokenUrl")
	case p != nil && (p.TokenURL == "" || p.IDToken == ""):
		return errors.New("oauth: identityProvider needs a tokenUrl and an idToken")
	}
	return nil
}
