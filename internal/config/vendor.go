package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/session"
)

// Custom is the provider in the name of a model that a Go program supplies.
const Custom = "custom"

// Vendor is a provider: a built-in one, or an endpoint that the user has named.
type Vendor struct {
	Name     string
	API      string   // the name of the built-in provider whose wire format it speaks
	BaseURL  string   // if its adapter's own will not do
	Keys     []string // the variables that may hold its key
	Tokens   []string // the variables in which agents, and not belay, look for other credentials for it
	NeedsKey bool
	Headers  map[string]string
	Model    string // chosen when none is configured and it has a key
}

// vendors is in the order in which a default model is looked for.
var vendors = []Vendor{
	{Name: "openai", API: "openai", Keys: []string{"OPENAI_API_KEY"}, NeedsKey: true, Model: "gpt-5.6-sol"},
	{Name: "anthropic", API: "anthropic", Keys: []string{"ANTHROPIC_API_KEY"}, Tokens: []string{"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}, NeedsKey: true, Model: "claude-sonnet-4-6"},
	{Name: "gemini", API: "gemini", Keys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, NeedsKey: true, Model: "gemini-3.1-pro-preview-customtools"},
	{Name: "openrouter", API: "openai", BaseURL: "https://openrouter.ai/api/v1", Keys: []string{"OPENROUTER_API_KEY"}, NeedsKey: true, Model: "anthropic/claude-sonnet-4.6"},
	{Name: "openai-responses", API: "openai-responses", Keys: []string{"OPENAI_API_KEY"}, NeedsKey: true},
	{Name: "ollama", API: "openai", BaseURL: "http://127.0.0.1:11434/v1"},
	{Name: "llama", API: "llama", Keys: []string{"LLAMA_API_KEY"}},
}

// Vendor returns the vendor of a model named PROVIDER/ID.
func (c *Config) Vendor(model string) (Vendor, error) {
	if e, ok := c.endpoints[providerOf(model)]; ok {
		return e.vendor(providerOf(model), c.env)
	}
	if err := c.checkProvider(model); err != nil {
		return Vendor{}, fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	v, _ := builtIn(providerOf(model))
	return v, nil
}

// Vendors lists the built-in vendors and then the user's, less any whose headers cannot be filled in.
func (c *Config) Vendors() []Vendor {
	all := slices.Clone(vendors)
	for _, name := range slices.Sorted(maps.Keys(c.endpoints)) {
		if v, err := c.endpoints[name].vendor(name, c.env); err == nil {
			all = append(all, v)
		}
	}
	return all
}

func builtIn(name string) (Vendor, bool) {
	i := slices.IndexFunc(vendors, func(v Vendor) bool { return v.Name == name })
	return vendors[max(i, 0)], i >= 0
}

// SameProvider reports whether two models have one provider.
func SameProvider(a, b string) bool { return providerOf(a) == providerOf(b) }

// LoadsFile reports whether a model's name is that of a file or a download for llama.cpp.
func LoadsFile(model string) bool {
	return strings.HasPrefix(model, "llama/hf:") || providerOf(model) == "llama" && strings.HasSuffix(model, ".gguf")
}

func providerOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}

// Key returns the vendor's key in an environment, or "".
func (v Vendor) Key(env Env) string {
	for _, name := range v.Keys {
		if key := strings.TrimSpace(env.Get(name)); key != "" {
			return key
		}
	}
	return ""
}
