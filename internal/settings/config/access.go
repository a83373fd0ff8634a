package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Only a cloud speaks these wire formats. The others are named as in [Vendor.API].
const (
	BedrockClaude = "bedrock-claude"
	VertexClaude  = "vertex-claude"
	VertexGemini  = "vertex-gemini"
)

// Access says where a model is, and how the person gets in. It is worked out at each
// turn and never stored, so that a key and its gateway come from the same environment.
type Access struct {
	Format   string // Format is the wire format.
	BaseURL  string // An empty URL stands for the adapter's own.
	Regional bool   // The endpoint keeps requests in one region, which costs more.

	Key         string
	KeyVariable string // Key came from this variable.
	KeyCommand  KeyCommand
	KeyAdvice   string // KeyAdvice says how to give a key, and is empty if the endpoint may need none.

	Headers map[string]string
	Account map[string]string // These further headers say whom the person's own key bills.

	cloud   string // This names the cloud, if the model is at one.
	isToken bool   // Key is a bearer's token.
}

// Access finds the way to a model of a vendor. A base URL, if one is given, wins over the vendor's own.
func (c *Config) Access(v Vendor, model, baseURL string) (Access, error) {
	return v.access(c.env, model, baseURL)
}

// ForeignAccess is like [Config.Access] for a base URL that a server's request has chosen, which gets nothing of the operator's.
func (v Vendor) ForeignAccess(model, baseURL string) (Access, error) {
	return Vendor{Name: v.Name, API: v.API}.access(nil, model, baseURL)
}

func (v Vendor) access(env Env, model, baseURL string) (a Access, err error) {
	if v.IsCloud() {
		a, err = v.cloudAccess(env, strings.TrimPrefix(model, v.Name+"/"), cmp.Or(baseURL, v.BaseURL))
	} else {
		a, err = v.plainAccess(env, baseURL)
	}
	if err != nil {
		return a, fmt.Errorf("%w model: %s: %w", session.ErrInvalid, model, err)
	}
	a.isToken = slices.Contains(v.Bearers, a.KeyVariable) || v.IsCloud() && strings.HasSuffix(a.KeyVariable, "_TOKEN")
	a.KeyCommand, a.Headers = v.KeyCommand, headerLines(env.Get(v.headersVariable))
	for name, value := range v.Headers {
		a.Headers[http.CanonicalHeaderKey(name)] = value
	}
	return a, nil
}

func (v Vendor) plainAccess(env Env, baseURL string) (Access, error) {
	gateway, err := env.baseURL(baseURL, v.urlVariable)
	if err != nil {
		return Access{}, err
	}
	a := Access{Format: v.API, BaseURL: cmp.Or(gateway, v.BaseURL)}
	host, variables := hostOf(a.BaseURL), slices.Concat(v.Keys, v.Bearers)
	switch {
	case v.Name == "ollama" && host != "ollama.com": // OLLAMA_API_KEY is for that service, and must not go to anyone's own server.
		variables = v.Keys
	case gateway != "" && host != "api.anthropic.com": // Where both are set, the token is the gateway's and the key is the vendor's.
		variables = slices.Concat(v.Bearers, v.Keys)
	}
	a.KeyVariable, a.Key = env.first(variables...)
	if v.NeedsKey && gateway == "" {
		a.KeyAdvice = "a key in " + v.Keys[0]
		if v.BaseURL == "" {
			a.KeyAdvice += ", or a base URL"
		}
	}
	if v.urlVariable == "OPENAI_BASE_URL" {
		a.Account = map[string]string{"OpenAI-Organization": env.value("OPENAI_ORG_ID"), "OpenAI-Project": env.value("OPENAI_PROJECT_ID")}
		maps.DeleteFunc(a.Account, func(_, value string) bool { return value == "" })
		a.Regional = strings.HasSuffix(host, ".api.openai.com")
	}
	return a, nil
}

// baseURL returns the URL that was chosen, or else the URL in the first of some variables, or "".
func (e Env) baseURL(chosen string, variables ...string) (string, error) {
	if chosen != "" {
		return chosen, nil
	}
	name, value := e.first(variables...)
	if err := settings.CheckBaseURL(value); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

func hostOf(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// headerLines reads headers as the vendors' SDKs do: one to a line, as NAME: VALUE.
func headerLines(text string) map[string]string {
	headers := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers[http.CanonicalHeaderKey(strings.TrimSpace(name))] = strings.TrimSpace(value)
		}
	}
	return headers
}

// headerSecrets gives the credentials in the variables that hold a vendor's headers.
func (e Env) headerSecrets() (values []string) {
	for _, v := range vendors {
		for name, value := range headerLines(e.Get(v.headersVariable)) {
			// Gateways name theirs freely, as in Helicone-Auth and Ocp-Apim-Subscription-Key.
			if strings.Contains(name, "Auth") || strings.HasSuffix(name, "Key") {
				name = "Authorization"
			}
			values = append(values, redact.FromHeader(name, value)...)
		}
	}
	return values
}

// KeyHeaders names the headers in which a key goes, or none if the key goes in the wire format's usual header.
// printed says that the key came from a command, which may give a lasting key as well as a token.
func (a Access) KeyHeaders(key string, printed bool) []string {
	isToken := key == a.Key && a.isToken
	looksLikeToken := strings.HasPrefix(key, "eyJ") || strings.HasPrefix(key, "ya29.") // These begin a JWT and a Google access token.
	switch {
	case isToken, a.cloud != "" && looksLikeToken, a.cloud != "" && printed && !looksLikeCloudKey(key), a.Format == "gemini" && printed && looksLikeToken:
		return []string{"Authorization"}
	case a.cloud == azure && a.Format != "anthropic":
		return []string{"Api-Key"}
	case a.cloud == "" && a.Format == "anthropic" && printed: // Anthropic reads the first, and most gateways the second.
		return []string{"X-Api-Key", "Authorization"}
	}
	return nil
}

// looksLikeCloudKey knows the API keys of Google and of Azure.
func looksLikeCloudKey(key string) bool {
	isAzures := (len(key) == 32 || len(key) == 84) && !strings.ContainsAny(key, ".-_")
	return isAzures || strings.HasPrefix(key, "AIza") || strings.HasPrefix(key, "AQ.")
}

// Keyed says, for each provider, whether the person has given it a key, so that its models can be offered.
func (c *Config) Keyed() map[string]bool {
	keyed := map[string]bool{}
	for _, v := range c.allVendors() {
		keyed[v.Name] = c.hasKey(v)
	}
	return keyed
}

func (c *Config) hasKey(v Vendor) bool {
	a, err := c.Access(v, v.Name+"/"+v.Model, "")
	if v.Name == vertex && !v.ownKey && a.KeyVariable == googleKey && !c.env.prefersVertex() {
		return false // That key is for the Gemini API.
	}
	return err == nil && (a.Key != "" || a.KeyCommand.Script != "")
}

// OpenAIBaseURL returns the URL in OPENAI_BASE_URL, or "".
func (c *Config) OpenAIBaseURL() (string, error) {
	name, value := c.env.first("OPENAI_BASE_URL")
	return value, settings.Of(session.Settings{BaseURL: value}).Check(name)
}

// Model returns the model that a layer sets, or else the default of the first vendor that has a key, or "".
func (c *Config) Model(l settings.Layer) string {
	if l.Model != "" {
		return l.Model
	}
	for _, listed := range vendors {
		v, err := c.Vendor(listed.Name + "/")
		if err != nil || v.Model == "" {
			continue
		}
		// Only openai/ stands for any server: no other vendor's key goes to a base URL by default.
		if l.BaseURL != "" && v.Name != "openai" || v.Name == "gemini" && c.movedToVertex() {
			continue
		}
		// With a key and a gateway that is miswritten, it is the gateway that the person must hear of.
		if c.hasKey(v) || !v.IsCloud() && v.Key(c.env) != "" {
			return v.Name + "/" + v.Model
		}
	}
	return ""
}

func (c *Config) movedToVertex() bool {
	v, err := c.Vendor(vertex + "/")
	return c.env.prefersVertex() && err == nil && c.hasKey(v)
}
