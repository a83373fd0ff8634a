package mcpauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// ErrNoOAuth is from [Account.Login], for a server that neither refuses strangers nor says how to sign in.
var ErrNoOAuth = errors.New("it does not ask for a sign-in")

// Login has a person sign in, and stores the tokens. The challenge is nil if the server lets a stranger list its tools.
func (a *Account) Login(ctx context.Context, challenge *Challenge, person Person) error {
	c := *cmp.Or(challenge, &Challenge{})
	from, err := a.discover(ctx, c)
	if err != nil {
		return err
	} else if challenge == nil && from.guessed && len(from.resource.AuthorizationServers) == 0 {
		return ErrNoOAuth
	}
	l, err := a.newLogin(from, c, a.file.read())
	if err != nil {
		return err
	}
	// Asked for alone, it would take the place of the scopes that a server grants by default.
	if len(l.Scopes) > 0 && slices.Contains(from.ScopesSupported, "offline_access") {
		l.Scopes = union(l.Scopes, []string{"offline_access"})
	}
	back, err := listen(a.def.OAuth.RedirectURL, person)
	if err != nil {
		return err
	}
	defer back.close()
	if l, err = a.authorize(ctx, from, l, back); err != nil {
		return err
	}
	l.At = time.Now()
	unlock, err := a.file.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return a.file.write(l)
}

// authorize runs the SDK's flow: registration, PKCE, the checks of state and issuer, and the exchange of the code.
func (a *Account) authorize(ctx context.Context, from authority, l login, back *callback) (login, error) {
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back.url, AuthorizationCodeFetcher: back.fetch, AcceptUnadvertisedIss: true,
		ScopeFilter: func([]string) []string { return l.Scopes },
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			l = l.with(token)
			l.ClientID, l.ClientSecret, l.AuthStyle = client.ClientID, client.ClientSecret, client.Endpoint.AuthStyle
			if l.ClientSecret == "" {
				l.AuthStyle = oauth2.AuthStyleInParams
			}
			a.hold(l.secrets()...)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if err := a.chooseClient(flow, &from, l.Scopes); err != nil {
		return l, err
	}
	flow.Client = newClient(discovered{from, a.tokenTransport(l)})
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return l, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, from.resource.Resource, nil)
	if err != nil {
		return l, err
	}
	err = handler.Authorize(ctx, req, &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody})
	if err != nil && flow.PreregisteredClient == nil && !back.asked {
		err = fmt.Errorf("%.500s\n%s", err.Error(), registerByHand)
	}
	return l, err
}

const registerByHand = `If it takes only clients that it knows, register one with it, and give the server "oauth": {"clientId": "...", "callbackPort": ...}. ` +
	`If it takes a key, put that in "headers"`

// chooseClient prefers a client from the config, then a metadata document, and then registers one.
func (a *Account) chooseClient(flow *auth.AuthorizationCodeHandlerConfig, from *authority, scopes []string) error {
	o := a.def.OAuth
	if o.ClientID == "" && from.ClientIDMetadataDocumentSupported {
		o.ClientID = o.ClientMetadataURL
	}
	switch {
	case o.ClientSecret != "":
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID, ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}}
	case o.ClientID != "":
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
		// A client with no secret names itself in the form. The SDK would try a header with an empty password.
		from.TokenEndpointAuthMethodsSupported = []string{"client_secret_post"}
	case from.RegistrationEndpoint == "":
		return errors.New("its authorization server does not let belay register.\n" + registerByHand)
	default:
		methods := []string{"none", "client_secret_post", "client_secret_basic"}
		preferred := slices.IndexFunc(methods, func(m string) bool { return slices.Contains(from.TokenEndpointAuthMethodsSupported, m) })
		flow.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "belay", RedirectURIs: []string{flow.RedirectURL}, Scope: strings.Join(scopes, " "),
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
			TokenEndpointAuthMethod: methods[max(0, preferred)],
		}}
	}
	return nil
}

// discovered answers the SDK's own discovery with what belay has found. So the flow uses
// the authorization server that was checked and will be stored, and the config's endpoints.
type discovered struct {
	authority
	next http.RoundTripper
}

func (d discovered) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		return d.next.RoundTrip(req)
	}
	// Discovery has refused a server that denies PKCE, unless the config names its endpoints.
	d.CodeChallengeMethodsSupported = []string{"S256"}
	var document any = d.AuthServerMeta
	if strings.HasPrefix(req.URL.Path, "/.well-known/oauth-protected-resource") {
		document = oauthex.ProtectedResourceMetadata{Resource: d.resource.Resource, AuthorizationServers: []string{d.Issuer}}
	}
	data, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(data)), Request: req,
	}, nil
}
