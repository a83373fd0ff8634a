package mcpauth

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// maxScopes bounds what a server can have belay remember and ask for.
const maxScopes = 200

// Challenge is what a server asks for when it refuses a request's credentials.
type Challenge struct {
	LacksScope bool // the token is good, but not for this request
	Scopes     []string

	metadataURL string
}

// ChallengeOf reports whether signing in could change a response.
func ChallengeOf(resp *http.Response) (c Challenge, refused bool) {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return c, false
	}
	offers, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // discovery can do without them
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
