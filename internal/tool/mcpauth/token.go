package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/textfile"
)

// requestTimeout bounds each request to an authorization server.
const requestTimeout = 20 * time.Second

// newClient follows the redirects only of a GET, since the other requests carry secrets.
func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		const maxRedirects = 5
		if via[0].Method != http.MethodGet || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// encrypted is the transport of every request that a sign-in makes.
type encrypted struct{}

func (encrypted) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := parseEncrypted(req.URL.String()); err != nil {
		return nil, err
	}
	return outbound.Transport().RoundTrip(req)
}

// parseEncrypted parses an address, and refuses one at which others on the network could read a token.
func parseEncrypted(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "https" || u.Scheme == "http" && isLoopback(u.Hostname()) {
		return u, nil
	}
	return nil, fmt.Errorf("OAuth needs https, or a server on this machine, and not %.100q", u.Scheme+"://"+u.Host)
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// tokenTransport adds proofs to requests for tokens, if the login has a key for that.
func (a *Account) tokenTransport(l login) http.RoundTripper {
	if l.Key == nil {
		return encrypted{}
	}
	return prover{l.Key, &a.nonces, encrypted{}}
}

// requestToken asks a login's token endpoint. The library's own refresh cannot name the resource, as MCP requires.
func (a *Account) requestToken(ctx context.Context, l login, params url.Values) (*oauth2.Token, error) {
	params.Set("resource", l.Resource)
	request := clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle, EndpointParams: params,
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, newClient(a.tokenTransport(l))))
	if err == nil {
		a.hold(token.AccessToken, token.RefreshToken)
	}
	return token, err
}

// refresh replaces a stale token. A refresh token may work only once, so one process uses it
// while the others wait, and they then find the new token in the file.
func (a *Account) refresh(ctx context.Context, stale login) (login, error) {
	unlock, err := a.file.lock(ctx)
	if err != nil {
		return stale, err
	}
	defer unlock()
	l := a.file.read()
	if l.AccessToken != stale.AccessToken || l.RefreshToken != stale.RefreshToken || l.RefreshToken == "" {
		return l, nil
	}
	a.hold(l.secrets()...)
	client := l
	if a.def.OAuth.ClientID == l.ClientID { // The secret in the config may have changed since the sign-in.
		client.ClientSecret = cmp.Or(a.def.OAuth.ClientSecret, l.ClientSecret)
	}
	// To leave before the answer would lose the only token that works from then on.
	token, err := a.requestToken(context.WithoutCancel(ctx), client, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}})
	switch {
	case isRevoked(err):
		l.AccessToken, l.RefreshToken = "", ""
	case err != nil:
		return l, err
	default:
		l = l.with(token)
	}
	return l, a.file.write(l)
}

// isRevoked reports an answer after which only a new login helps.
func isRevoked(err error) bool {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	return ok && slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refusal.ErrorCode)
}

// Logout forgets a server's sign-in, or with no URL every sign-in under that name. It then asks the
// authorization server to revoke the token, and gives warnings if that fails.
func (s Store) Logout(ctx context.Context, name, address string) (found bool, warnings []string, _ error) {
	for _, f := range s.files() {
		if f != s.file(name, cmp.Or(address, f.read().URL)) {
			continue
		}
		l, err := f.remove(ctx)
		if err != nil {
			return found, warnings, err
		}
		found = found || !l.At.IsZero()
		if err := l.revoke(ctx); err != nil {
			warnings = append(warnings, fmt.Sprintf("the token is forgotten, but could not be revoked: %v", err))
		}
	}
	return found, warnings, nil
}

func (l login) revoke(ctx context.Context) error {
	token := cmp.Or(l.RefreshToken, l.AccessToken)
	if token == "" || l.RevocationURL == "" {
		return nil
	}
	form := url.Values{"token": {token}, "client_id": {l.ClientID}}
	if l.ClientSecret != "" && l.AuthStyle == oauth2.AuthStyleInParams {
		form.Set("client_secret", l.ClientSecret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if l.AuthStyle != oauth2.AuthStyleInParams {
		req.SetBasicAuth(url.QueryEscape(l.ClientID), url.QueryEscape(l.ClientSecret))
	}
	resp, err := newClient(encrypted{}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the authorization server answered %d", resp.StatusCode)
	}
	return nil
}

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
	l.Wanted = l.Scopes // Scopes that are not granted are not worth another request.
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
	token.RefreshToken = "" // The credentials give another token at any time.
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
