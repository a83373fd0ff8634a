package mcpauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/belay/belay/internal/tool"
)

// ErrNoOAuth is the error of [Account.Login] for a server that neither requires a sign-in nor says how to sign in.
var ErrNoOAuth = errors.New("it does not ask for a sign-in")

// Login has a person sign in, and stores the tokens. The challenge is nil if the server lists its tools without a sign-in.
func (a *Account) Login(ctx context.Context, challenge *Challenge, person Person) error {
	c := *cmp.Or(challenge, &Challenge{})
	from, err := a.discover(ctx, c)
	if err != nil {
		return err
	}
	if challenge == nil && from.guessed && len(from.resource.AuthorizationServers) == 0 {
		return ErrNoOAuth
	}
	l, err := a.newLogin(from, c, a.file.read())
	if err != nil {
		return err
	}
	// If offline_access were asked for alone, it would take the place of the scopes that a server grants by default.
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
	body := io.NopCloser(bytes.NewReader(tool.EncodeJSON(document)))
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Request: req}, nil
}

// loginTimeout is how long a person has to sign in.
const loginTimeout = 10 * time.Minute

// Person is whoever signs in.
type Person interface {
	// Visit asks the person to open an address. Their browser then either comes back to this
	// machine by itself, or ends at an address that they hand over through pasted.
	// The function pasted reports whether the text was the answer to this sign-in.
	Visit(address string, pasted func(text string) bool)
}

// callback takes the authorization server's answer, from a browser or from the person.
type callback struct {
	url       string
	person    Person
	listeners []net.Listener
	server    http.Server
	asked     bool
}

// listen opens the redirect's port on loopback. With no redirect in the config, any free port does.
// A redirect to elsewhere is not listened for, and so has to be pasted.
func listen(redirect string, person Person) (*callback, error) {
	c := &callback{url: redirect, person: person}
	u, err := url.Parse(cmp.Or(redirect, "http://127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("its redirectUri: %w", err)
	}
	if u.Scheme != "http" || !isLoopback(u.Hostname()) {
		return c, nil
	}
	host, port := u.Hostname(), cmp.Or(u.Port(), "80")
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
		if other, err := net.Listen("tcp", net.JoinHostPort("::1", port)); err == nil { // Not every machine has IPv6.
			c.listeners = append(c.listeners, other)
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		c.close()
		return nil, fmt.Errorf("the browser could not come back to belay: %w", err)
	}
	c.listeners = append(c.listeners, listener)
	c.url = cmp.Or(redirect, "http://"+listener.Addr().String()+"/callback")
	return c, nil
}

// close stops listening, once the browser has had the rest of its page.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx) // Whatever is left ends with the process.
	for _, listener := range c.listeners {
		_ = listener.Close()
	}
}

// fetch is an [auth.AuthorizationCodeFetcher]. It passes over answers that lack this
// sign-in's state, since any web page can send a browser to a port on loopback.
func (c *callback) fetch(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	c.asked = true
	address, err := parseEncrypted(args.URL)
	if err != nil {
		return nil, err
	}
	state, answers := address.Query().Get("state"), make(chan url.Values, 1)
	take := func(answer url.Values) bool {
		if answer.Get("state") != state {
			return false
		}
		select {
		case answers <- answer:
		default: // The first answer counts.
		}
		return true
	}
	c.serve(take)
	c.person.Visit(args.URL, func(text string) bool {
		u, err := url.Parse(strings.Trim(text, " \t\r\n\"'<>"))
		return err == nil && take(u.Query())
	})
	select {
	case answer := <-answers:
		return result(answer)
	case <-time.After(loginTimeout):
		return nil, fmt.Errorf("nobody signed in within %s", loginTimeout)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *callback) serve(take func(url.Values) bool) {
	c.server.ReadHeaderTimeout = requestTimeout
	c.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !take(r.URL.Query()) {
			http.Error(w, "This is not the sign-in that belay is waiting for.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "belay has the answer. Close this page, and go back to the terminal.")
	})
	for _, listener := range c.listeners {
		go func() { _ = c.server.Serve(listener) }() // Serving ends with close.
	}
}

func result(answer url.Values) (*auth.AuthorizationResult, error) {
	if refusal := answer.Get("error"); refusal != "" {
		return nil, fmt.Errorf("the sign-in was refused: %.300q", strings.TrimSpace(refusal+" "+answer.Get("error_description")))
	}
	if answer.Get("code") == "" {
		return nil, errors.New("the answer has no code")
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
}
