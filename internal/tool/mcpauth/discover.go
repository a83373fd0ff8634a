package mcpauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// maxScopes bounds what a server can have belay remember and ask for.
const maxScopes = 200

// Challenge is what a server asks for when it refuses a request's credentials.
type Challenge struct {
	LacksScope bool // The token is good, but not for this request.
	Scopes     []string

	metadataURL string
}

// ChallengeOf reports whether signing in could change a response.
func ChallengeOf(resp *http.Response) (c Challenge, refused bool) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return c, false
	}
	offers, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // Discovery can do without the offers.
	scope := ""
	for _, offer := range offers {
		c.LacksScope = c.LacksScope || offer.Params["error"] == "insufficient_scope"
		c.metadataURL = cmp.Or(c.metadataURL, offer.Params["resource_metadata"])
		scope = cmp.Or(scope, offer.Params["scope"])
	}
	c.Scopes = strings.Fields(scope)
	c.Scopes = c.Scopes[:min(len(c.Scopes), maxScopes)]
	return c, resp.StatusCode == http.StatusUnauthorized || c.LacksScope
}

const maxDocument = 1 << 20

// authority is where a server's tokens come from.
type authority struct {
	resource oauthex.ProtectedResourceMetadata
	oauthex.AuthServerMeta

	guessed bool // Nothing describes the authority, so it is given the paths of the oldest revision with OAuth.
}

func (a *Account) discover(ctx context.Context, c Challenge) (found authority, err error) {
	server, err := parseEncrypted(a.def.URL)
	if err != nil {
		return found, err
	}
	if found.resource, err = describeResource(ctx, server, c); err != nil {
		return found, err
	}
	origin := server.Scheme + "://" + server.Host
	issuer, pinned := cmp.Or(append(found.resource.AuthorizationServers, origin)...), a.def.OAuth.Issuer
	for _, offered := range found.resource.AuthorizationServers {
		if sameIssuer(offered, pinned) {
			issuer = offered
		}
	}
	described, err := a.describeIssuer(ctx, issuer)
	if err != nil && len(found.resource.AuthorizationServers) == 0 {
		if own := describeOrigin(ctx, origin); own != nil {
			described, err = own, nil
		}
	}
	if err != nil {
		return found, fmt.Errorf("its authorization server: %w", err)
	}
	found.guessed = described == nil
	if found.guessed {
		base := strings.TrimSuffix(issuer, "/")
		described = &oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: base + "/authorize", TokenEndpoint: base + "/token", RegistrationEndpoint: base + "/register",
		}
	}
	found.AuthServerMeta = *described
	if pinned != "" && !sameIssuer(found.Issuer, pinned) {
		return found, fmt.Errorf("its authorization server is %.200q, and its config allows only %q", found.Issuer, pinned)
	}
	return found, nil
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// describeResource finds a description of the server's URL, or of a path above it. The SDK's
// function takes only the very same URL, which shuts out a server whose address has a query.
func describeResource(ctx context.Context, server *url.URL, c Challenge) (described oauthex.ProtectedResourceMetadata, _ error) {
	wellKnown := server.Scheme + "://" + server.Host + "/.well-known/oauth-protected-resource"
	for _, place := range union([]string{c.metadataURL, wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), wellKnown}) {
		described = oauthex.ProtectedResourceMetadata{}
		if place == "" || getJSON(ctx, place, &described) != nil || described.Resource == "" {
			continue
		}
		if !covers(described.Resource, server) {
			return described, fmt.Errorf("it asks for a token for %.200q, which is not its own address", described.Resource)
		}
		return described, nil
	}
	own := url.URL{Scheme: server.Scheme, Host: server.Host, Path: server.Path, RawPath: server.RawPath}
	return oauthex.ProtectedResourceMetadata{Resource: own.String()}, context.Cause(ctx)
}

func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	if err != nil {
		return false
	}
	host := func(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Host), ":443") }
	return u.Scheme == server.Scheme && host(u) == host(server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// describeIssuer gives nil if the authorization server has no description.
func (a *Account) describeIssuer(ctx context.Context, issuer string) (described *oauthex.AuthServerMeta, err error) {
	o := a.def.OAuth
	if o.MetadataURL != "" {
		err = getJSON(ctx, o.MetadataURL, &described)
	} else {
		described, err = auth.GetAuthServerMetadata(ctx, issuer, newClient(encrypted{}))
	}
	if o.TokenURL == "" {
		return described, err
	}
	// Endpoints are put in the config for a server whose description is missing or unusable.
	if err != nil || described == nil {
		described = &oauthex.AuthServerMeta{Issuer: cmp.Or(o.Issuer, issuer)}
	}
	described.TokenEndpoint, described.AuthorizationEndpoint = o.TokenURL, cmp.Or(o.AuthorizationURL, described.AuthorizationEndpoint)
	return described, nil
}

// describeOrigin is for the oldest revision with OAuth. There a server names no issuer beforehand,
// so its description may give any on the same origin. It gives nil if there is no such description.
func describeOrigin(ctx context.Context, origin string) *oauthex.AuthServerMeta {
	var described oauthex.AuthServerMeta
	if getJSON(ctx, origin+"/.well-known/oauth-authorization-server", &described) != nil {
		return nil
	}
	issuer, err := url.Parse(described.Issuer)
	if err != nil || !covers(origin, issuer) || len(described.CodeChallengeMethodsSupported) == 0 {
		return nil
	}
	return &described
}

func getJSON(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := newClient(encrypted{}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%.200q answered %d", address, resp.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocument)).Decode(into); err != nil {
		return errors.Join(fmt.Errorf("%.200q is not a JSON document of up to %d MiB", address, maxDocument>>20), err)
	}
	return nil
}

// newLogin fills in all of a login but the client and its tokens. If the config has scopes, no others are
// asked for. Otherwise the scopes are those that the server asks for now and has asked for before.
func (a *Account) newLogin(from authority, c Challenge, old login) (l login, err error) {
	l = login{
		Name: a.def.Name, URL: a.def.URL, Scopes: a.def.OAuth.Scopes,
		Issuer: from.Issuer, Resource: from.resource.Resource, TokenURL: from.TokenEndpoint, RevocationURL: from.RevocationEndpoint,
	}
	if old.Issuer != "" && !sameIssuer(old.Issuer, from.Issuer) {
		if id := a.def.OAuth.ClientID; id != "" && id == old.ClientID {
			return l, fmt.Errorf("its authorization server has changed from %.200q to %.200q, which does not get the old one's client; if that is right, run 'belay mcp logout' first",
				old.Issuer, from.Issuer)
		}
		old.Scopes = nil
	}
	if len(l.Scopes) == 0 {
		asked := c.Scopes
		if len(asked) == 0 {
			asked = from.resource.ScopesSupported
		}
		l.Scopes = union(asked, old.Scopes, old.Wanted)
	}
	if a.def.OAuth.DPoP || from.resource.DPOPBoundAccessTokensRequired {
		l.Key, err = newProofKey()
	}
	return l, err
}
