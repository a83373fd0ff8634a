package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// endpoint is a table such as [providers.acme], whose models are named acme/ID, or one that adjusts a built-in provider.
type endpoint struct {
	API        string            `toml:"api"`
	BaseURL    string            `toml:"base_url"`
	KeyEnv     string            `toml:"key_env"`
	KeyCommand string            `toml:"key_command"`
	KeyTimeout string            `toml:"key_timeout"`
	Headers    map[string]string `toml:"headers"` // The values may hold ${VARIABLE}.
	Region     string            `toml:"region"`
	Project    string            `toml:"project"`

	named      bool // The table defines a new provider, and does not adjust a built-in provider.
	keyTimeout time.Duration
}

// KeyCommand is a shell command that prints a provider's key.
type KeyCommand struct {
	Script  string // Script is empty if there is no command.
	Timeout time.Duration
}

const defaultKeyTimeout = time.Minute

const endpointForm = `write a table like [providers.NAME], with a base_url and any of api, key_env, key_command = "COMMAND", ` +
	`key_timeout, region, project and headers = { "NAME" = "VALUE" }`

func (f *file) setEndpoint(name string, table any) error {
	var e endpoint
	if err := decodeTable(table, &e, endpointForm); err != nil {
		return err
	}
	_, taken := builtIn(name)
	e.named = !taken || isCloud(name) && e.replacesCloud(name)
	switch hasPlace := e.BaseURL != "" || e.API == bedrock || e.API == vertex; {
	case e.named && !hasPlace:
		return errors.New(endpointForm)
	case name == Custom || name == "" || strings.ContainsAny(name, "/ "):
		return fmt.Errorf("a provider cannot be named %q: the name is belay's own, or has a slash or a space", name)
	case taken && !isCloud(name) && e.BaseURL+e.API != "":
		return fmt.Errorf("a provider cannot be named %q: the name is belay's own, so its table takes no base_url or api", name)
	}
	if err := setDuration(&e.keyTimeout, e.KeyTimeout); err != nil {
		return fmt.Errorf("key_timeout: %w", err)
	}
	f.endpoints[name] = e
	return e.check(cmp.Or(e.API, name))
}

// replacesCloud reports whether a table with a cloud's name describes a plain
// server, as such tables did before the clouds were built in.
func (e endpoint) replacesCloud(name string) bool {
	if e.API != "" {
		return e.API != name
	}
	hasCloudSettings := e.KeyCommand+e.Region+e.Project != ""
	return e.BaseURL != "" && !hasCloudSettings && !isCloudRoot(e.BaseURL)
}

func (e endpoint) check(api string) error {
	switch {
	case e.KeyEnv != "" && !isVariableName(e.KeyEnv):
		return errors.New(`key_env is the name of a variable, such as "ACME_API_KEY", and not the key`)
	case e.KeyEnv != "" && e.KeyCommand != "":
		return errors.New("give key_env or key_command, and not both")
	case e.Region != "" && api != bedrock && api != vertex, e.Project != "" && api != vertex:
		return errors.New("only bedrock and vertex take a region, and only vertex a project")
	}
	apis := []string{"openai", "openai-responses", "anthropic", "gemini", "llama", azure, bedrock, vertex}
	return cmp.Or(settings.CheckBaseURL(e.BaseURL), settings.OneOf("api", e.API, apis))
}

// HasOwnURL reports whether a table says where a model's provider is. The base_url above the tables then does not apply.
func (c *Config) HasOwnURL(model string) bool {
	e := c.endpoints[settings.Provider(model)]
	return e.named || e.BaseURL != ""
}

// adjust lays the table over a vendor.
func (e endpoint) adjust(v Vendor, env Env) (Vendor, error) {
	v.BaseURL, v.region, v.project = cmp.Or(e.BaseURL, v.BaseURL), e.Region, e.Project
	if e.KeyEnv != "" {
		v.Keys, v.Bearers, v.NeedsKey, v.ownKey = []string{e.KeyEnv}, nil, true, true
	}
	if e.KeyCommand != "" {
		v.KeyCommand, v.ownKey = KeyCommand{e.KeyCommand, cmp.Or(e.keyTimeout, defaultKeyTimeout)}, true
	}
	v.Headers = map[string]string{}
	for header, value := range e.Headers {
		var err error
		if v.Headers[header], _, err = env.Expand(value); err != nil {
			return v, fmt.Errorf("%w config: the header %s of provider %s: %w", session.ErrInvalid, header, v.Name, err)
		}
	}
	return v, nil
}

// secrets gives the key, what the headers take from variables, and any header that is named like a secret.
func (e endpoint) secrets(env Env) []string {
	values := []string{env.value(e.KeyEnv)}
	for header, value := range e.Headers {
		value, used, _ := env.Expand(value) // A missing variable matters only to a session that uses the endpoint.
		values = slices.Concat(values, used, redact.FromHeader(header, value))
	}
	return values
}

// checkProviders refuses a model whose provider is neither built in nor configured.
func (c *Config) checkProviders(models ...string) error {
	names := c.providers()
	for _, model := range models {
		if name := settings.Provider(model); model != "" && name != Custom && !slices.Contains(names, name) {
			ownFirst := slices.Concat(names[len(vendors):], names[:len(vendors)])
			return fmt.Errorf("model %q is not PROVIDER/ID with a provider among %s", model, strings.Join(ownFirst, ", "))
		}
	}
	return nil
}
