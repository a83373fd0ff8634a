package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Custom is the provider in the name of a model that a Go program supplies.
const Custom = "custom"

// Vendor is a provider: a built-in one, or an endpoint that the user has named.
type Vendor struct {
	Name     string
	API      string   // API names the built-in provider whose wire format the vendor speaks.
	BaseURL  string   // BaseURL is set if the adapter's own URL will not do.
	Keys     []string // These variables may hold the vendor's key.
	Bearers  []string // These variables may hold a token, which replaces a key and is sent as a bearer token.
	Tokens   []string // Agents read other credentials for the vendor from these variables.
	NeedsKey bool
	Headers  map[string]string
	Model    string // Model is chosen when no model is configured and the vendor has a key.

	// KeyCommand prints the vendor's key, if the person's config says so.
	KeyCommand KeyCommand

	urlVariable     string // This variable may name a gateway, as in the vendor's SDKs.
	headersVariable string // This variable may hold headers, one to a line, as in the vendor's SDKs.
	region, project string // The person's config gives these for a cloud.
	ownKey          bool   // The person's config says where the key is.
	named           bool   // The person defined the vendor, so it gets no key or gateway of a built-in provider.
}

// vendors is in the order in which a default model is looked for.
var vendors = []Vendor{
	{
		Name: "openai", API: "openai", Model: "gpt-6.2-sol", NeedsKey: true, Keys: []string{"OPENAI_API_KEY"},
		urlVariable: "OPENAI_BASE_URL", headersVariable: "OPENAI_CUSTOM_HEADERS",
	},
	{
		Name: "anthropic", API: "anthropic", Model: "claude-sonnet-5-5", NeedsKey: true, Keys: []string{"ANTHROPIC_API_KEY"},
		Bearers: []string{"ANTHROPIC_AUTH_TOKEN"}, Tokens: []string{"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
		urlVariable: "ANTHROPIC_BASE_URL", headersVariable: "ANTHROPIC_CUSTOM_HEADERS",
	},
	{ // A free key has no quota for the larger models.
		Name: "gemini", API: "gemini", Model: "gemini-3.8-flash", NeedsKey: true, Keys: []string{"GEMINI_API_KEY", googleKey},
		urlVariable: "GOOGLE_GEMINI_BASE_URL",
	},
	{
		Name: "openrouter", API: "openai", Model: "anthropic/claude-sonnet-5.5", NeedsKey: true, Keys: []string{"OPENROUTER_API_KEY"},
		BaseURL: "https://openrouter.ai/api/v1", urlVariable: "OPENROUTER_BASE_URL",
	},
	{
		Name: "openai-responses", API: "openai-responses", NeedsKey: true, Keys: []string{"OPENAI_API_KEY"},
		urlVariable: "OPENAI_BASE_URL", headersVariable: "OPENAI_CUSTOM_HEADERS",
	},
	{Name: "ollama", API: "openai", Bearers: []string{"OLLAMA_API_KEY"}},
	{Name: "llama", API: "llama", Keys: []string{"LLAMA_API_KEY"}},
	{
		Name: azure, API: azure, Model: "gpt-6.2-sol", NeedsKey: true,
		Keys: []string{"AZURE_OPENAI_API_KEY", foundryKey}, Bearers: []string{"AZURE_OPENAI_AD_TOKEN"},
	},
	{Name: bedrock, API: bedrock, Model: "global.anthropic.claude-sonnet-5-5", NeedsKey: true, Keys: []string{"AWS_BEARER_TOKEN_BEDROCK"}},
	{
		Name: vertex, API: vertex, Model: "gemini-4-carbon", NeedsKey: true,
		Keys: []string{"GOOGLE_CLOUD_API_KEY", "GOOGLE_VERTEX_API_KEY", googleKey}, Bearers: []string{"CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"},
	},
}

// Vendor returns the vendor of a model named PROVIDER/ID.
func (c *Config) Vendor(model string) (Vendor, error) {
	if err := c.checkProviders(model); err != nil {
		return Vendor{}, fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	name := settings.Provider(model)
	e, configured := c.endpoints[name]
	if !configured && name == "openai-responses" {
		e = c.endpoints["openai"]
	}
	v, _ := builtIn(name)
	if e.named {
		v = Vendor{Name: name, API: cmp.Or(e.API, "openai"), named: true}
		v.NeedsKey = v.IsCloud()
	}
	switch name {
	case "ollama":
		v.BaseURL = OllamaURL(c.env)
	case "openrouter": // An agent is given this URL too, and must not go round the gateway.
		v.BaseURL = cmp.Or(c.env.value(v.urlVariable), v.BaseURL)
	}
	return e.adjust(v, c.env)
}

// Vendors lists the vendors whose keys can be lent to an agent, which those of the clouds cannot.
func (c *Config) Vendors() []Vendor { return slices.DeleteFunc(c.allVendors(), Vendor.IsCloud) }

// allVendors lists the built-in vendors and then the user's, less any whose headers cannot be filled in.
func (c *Config) allVendors() (all []Vendor) {
	for _, name := range c.providers() {
		if v, err := c.Vendor(name + "/"); err == nil {
			all = append(all, v)
		}
	}
	return all
}

// providers names the built-in providers and then the user's.
func (c *Config) providers() (names []string) {
	for _, v := range vendors {
		names = append(names, v.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.endpoints)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func builtIn(name string) (Vendor, bool) {
	i := slices.IndexFunc(vendors, func(v Vendor) bool { return v.Name == name })
	return vendors[max(i, 0)], i >= 0
}

// keyVariables lists the variables that hold only a provider's key. Google's tokens
// are not among them, since the person's hooks and key commands need those too.
func keyVariables() (names []string) {
	for _, v := range vendors {
		names = append(names, v.Keys...)
		if v.Name != vertex {
			names = append(names, v.Bearers...)
		}
	}
	return names
}

// SameProvider reports whether two models have one provider.
func SameProvider(a, b string) bool { return settings.Provider(a) == settings.Provider(b) }

// LoadsFile reports whether a model's name is that of a file or a download for llama.cpp.
func LoadsFile(model string) bool {
	return strings.HasPrefix(model, "llama/hf:") || settings.Provider(model) == "llama" && strings.HasSuffix(model, ".gguf")
}

// Key returns the vendor's key in an environment, or "".
func (v Vendor) Key(env Env) string { return env.value(v.Keys...) }

// OllamaURL gives the base URL of Chat Completions at the server that OLLAMA_HOST names.
// It reads the variable as Ollama does: any of the scheme, host, port and path may be left out.
func OllamaURL(env Env) string {
	value := strings.Trim(env.Get("OLLAMA_HOST"), "\"' \t\r\n")
	scheme, rest, hasScheme := strings.Cut(value, "://")
	usualPort := ""
	switch {
	case value == "ollama.com":
		scheme, rest = "https", value
	case !hasScheme:
		scheme, rest, usualPort = "http", value, "11434"
	}
	address, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	// The same variable tells the server where to listen, so it often names every address.
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	address = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(port, usualPort)), ":")
	path = strings.TrimRight("/"+path, "/")
	return scheme + "://" + address + strings.TrimSuffix(strings.TrimSuffix(path, "/v1"), "/api") + "/v1"
}
