package mcptest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Guard protects a server at /mcp with OAuth, and is its authorization server too. It authorizes everyone at once.
// Each refresh token works only once, and a second use ends the sign-in. Set the fields before the guard serves.
type Guard struct {
	Server    http.Handler
	ExpiresIn int    // ExpiresIn is a token's life in seconds. With 0, tokens state none.
	Resource  string // Resource is the address that the guard claims, if not its own.
	Bare      bool   // A bare guard has no metadata, takes no registrations, and has its endpoints under /own.

	mu              sync.Mutex
	issued          int
	access, refresh string
	asked           url.Values // asked holds the query of the last authorization.
	isDown          bool
	log             []string
}

// Log gives a line for each registration, authorization, token and revocation.
func (g *Guard) Log() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return strings.Join(g.log, "\n")
}

// Expire ends the access token. If both is set, it ends the refresh token too.
func (g *Guard) Expire(both bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.access = ""; both {
		g.refresh = ""
	}
}

// SetDown makes the token endpoint fail, or work again.
func (g *Guard) SetDown(isDown bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isDown = isDown
}

// Require reports whether the token has a scope, and otherwise refuses the request.
func (g *Guard) Require(w http.ResponseWriter, scope string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(strings.Fields(g.asked.Get("scope")), scope) {
		return true
	}
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, scope))
	w.WriteHeader(http.StatusForbidden)
	return false
}

// ServeHTTP implements [http.Handler].
func (g *Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.admit(w, r) {
		g.Server.ServeHTTP(w, r)
	}
}

// admit lets through a request for the server that has a good token, and answers every other itself.
func (g *Guard) admit(w http.ResponseWriter, r *http.Request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	base, path := "http://"+r.Host, r.URL.Path
	if path == "/mcp" {
		if g.access != "" && r.Header.Get("Authorization") == "Bearer "+g.access {
			return true
		}
		w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	if g.Bare {
		_, path, _ = strings.Cut(path, "/own")
	}
	switch path {
	case "/.well-known/oauth-protected-resource/mcp":
		resource := base + "/mcp"
		if g.Resource != "" {
			resource = g.Resource
		}
		reply(w, http.StatusOK, object{"resource": resource, "authorization_servers": []string{base}})
	case "/.well-known/oauth-authorization-server":
		reply(w, http.StatusOK, object{
			"issuer": base, "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token", "registration_endpoint": base + "/register",
			"revocation_endpoint": base + "/revoke", "code_challenge_methods_supported": []string{"S256"},
		})
	case "/register":
		g.log = append(g.log, "register")
		reply(w, http.StatusCreated, object{"client_id": "registered", "token_endpoint_auth_method": "none"})
	case "/authorize":
		g.asked = r.URL.Query()
		scopes := strings.Fields(g.asked.Get("scope"))
		slices.Sort(scopes) // Their order has no meaning, and the SDK's client takes it from a map.
		g.log = append(g.log, fmt.Sprintf("authorize %s for %s", g.asked.Get("client_id"), strings.Join(scopes, " ")))
		http.Redirect(w, r, g.asked.Get("redirect_uri")+"?code=the-code&state="+g.asked.Get("state"), http.StatusFound)
	case "/token":
		g.token(w, r)
	case "/revoke":
		g.log = append(g.log, "revoke "+r.PostFormValue("token"))
	default:
		http.NotFound(w, r)
	}
	return false
}

func (g *Guard) token(w http.ResponseWriter, r *http.Request) {
	if g.isDown {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	grant, proof := r.PostFormValue("grant_type"), sha256.Sum256([]byte(r.PostFormValue("code_verifier")))
	_, secret, _ := r.BasicAuth()
	isGood := map[string]bool{
		"authorization_code": base64.RawURLEncoding.EncodeToString(proof[:]) == g.asked.Get("code_challenge"),
		"refresh_token":      g.refresh != "" && r.PostFormValue("refresh_token") == g.refresh,
		"client_credentials": secret == "the-secret-of-the-client",
	}[grant]
	if !isGood || r.PostFormValue("resource") != "http://"+r.Host+"/mcp" {
		g.access, g.refresh, g.log = "", "", append(g.log, "refuse "+grant)
		reply(w, http.StatusBadRequest, object{"error": "invalid_grant"})
		return
	}
	g.issued++
	g.access, g.refresh, g.log = fmt.Sprintf("%d-is-the-access-word", g.issued), fmt.Sprintf("%d-renews-that-one", g.issued), append(g.log, grant)
	reply(w, http.StatusOK, object{"access_token": g.access, "refresh_token": g.refresh, "token_type": "bearer", "expires_in": g.ExpiresIn})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client reports a body that is cut short.
}
