package mcpauth

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/belay/belay/internal/platform/textfile"
)

// mint gets a token with the config's own credentials, in place of one that the server has refused.
func (a *Account) mint(ctx context.Context, old login, c Challenge) (login, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	asksNoMore := len(a.def.OAuth.Scopes) > 0 || len(union(old.Wanted, c.Scopes)) == len(old.Wanted)
	if a.minted.AccessToken != old.AccessToken || c.LacksScope && asksNoMore {
		return a.minted, nil
	}
	from, err := a.discover(ctx, c)
	if err != nil {
		return old, err
	}
	l, err := a.newLogin(from, c, old)
	if err != nil {
		return old, err
	}
	l.Wanted = l.Scopes // those that are not granted are not worth another request
	l.ClientID, l.ClientSecret, l.AuthStyle = a.def.OAuth.ClientID, a.def.OAuth.ClientSecret, oauth2.AuthStyleInParams
	if l.ClientSecret != "" && !slices.Contains(from.TokenEndpointAuthMethodsSupported, "client_secret_post") {
		l.AuthStyle = oauth2.AuthStyleInHeader
	}
	params, err := a.grant(ctx, l)
	if err != nil {
		return old, err
	}
	token, err := a.requestToken(ctx, l, params)
	if err != nil {
		return old, err
	}
	token.RefreshToken = "" // the credentials give another at any time
	a.minted = l.with(token)
	return a.minted, nil
}

// grant gives the parameters of a request for a token.
func (a *Account) grant(ctx context.Context, l login) (url.Values, error) {
	o, params := a.def.OAuth, url.Values{"grant_type": {"client_credentials"}}
	if len(l.Scopes) > 0 {
		params.Set("scope", strings.Join(l.Scopes, " "))
	}
	if o.PrivateKey != "" {
		assertion, err := clientAssertion(o.PrivateKey, l)
		if err != nil {
			return nil, fmt.Errorf("its privateKey: %w", err)
		}
		params.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		params.Set("client_assertion", assertion)
	}
	if o.AssertionFile == "" && o.IdentityProvider == nil {
		return params, nil
	}
	assertion, err := a.assertion(ctx, l)
	a.hold(assertion)
	params.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
	params.Set("assertion", assertion)
	return params, err
}

// assertion gives a JWT that says who is asking. A file is read each time, since a platform replaces it before it expires.
func (a *Account) assertion(ctx context.Context, l login) (string, error) {
	provider := a.def.OAuth.IdentityProvider
	if provider == nil {
		data, err := os.ReadFile(a.def.OAuth.AssertionFile)
		return strings.TrimSpace(textfile.Decode(data)), err
	}
	params := url.Values{
		"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"requested_token_type": {"urn:ietf:params:oauth:token-type:id-jag"},
		"subject_token_type":   {"urn:ietf:params:oauth:token-type:id_token"},
		"subject_token":        {provider.IDToken},
		"audience":             {l.Issuer},
	}
	if len(l.Scopes) > 0 {
		params.Set("scope", strings.Join(l.Scopes, " "))
	}
	client := login{
		TokenURL: provider.TokenURL, ClientID: provider.ClientID, ClientSecret: provider.ClientSecret,
		AuthStyle: oauth2.AuthStyleInParams, Resource: l.Resource,
	}
	token, err := a.requestToken(ctx, client, params)
	if err != nil {
		return "", fmt.Errorf("its identityProvider: %w", err)
	}
	return token.AccessToken, nil
}
