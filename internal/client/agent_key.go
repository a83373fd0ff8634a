package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// newKeyRelay makes a relay that goes through the person's proxy.
func (c *Client) newKeyRelay() *keyrelay.Relay {
	return &keyrelay.Relay{Proxy: outbound.ProxyIn(c.env.Get)}
}

// lendKeys gives an agent placeholders for the keys in its table and, if it is a preset, for those that its model needs.
func (c *Client) lendKeys(e *acp.Engine, cfg *config.Config, s session.Settings, o outfit) error {
	if err := c.lendTableKeys(e, cfg); err != nil || !e.Profile.Known() {
		return err
	}
	for _, k := range c.presetKeys(e, cfg, o) {
		source := keyrelay.Fixed(strings.TrimSpace(k.value))
		if k.printed {
			source = func(ctx context.Context, refused string) (string, error) {
				return c.printedKey(ctx, cfg, k.vendor, refused)
			}
		} else if strings.TrimSpace(k.value) == "" || c.isServed(s) && !k.requests && isLogin(k.variable, k.value) {
			continue
		}
		placeholder, err := c.lendKey(e, k.vendor, k.variable, source)
		if err != nil {
			return err
		}
		e.Keys = append(e.Keys, k.variable+"="+placeholder)
		if !slices.Contains(e.Profile.Tokens, k.variable) {
			e.Choice.KeyVariable = k.variable
		}
	}
	return nil
}

// presetKey is a key that a preset may use, and the variable in which it looks for that.
type presetKey struct {
	vendor          config.Vendor
	variable, value string
	requests        bool // It came with a request, and is not the operator's.
	printed         bool // The vendor's key command gives it, in place of the value.
}

// presetKeys gives the key of the session's provider or, if belay knows none, of each that the preset could choose.
func (c *Client) presetKeys(e *acp.Engine, cfg *config.Config, o outfit) (keys []presetKey) {
	operators := !o.Endpoint.Foreign && o.AgentFiles == nil // a request's files could send a key anywhere
	inherited := e.Profile.Keys
	if vendor, err := cfg.Vendor(e.Choice.Provider + "/"); e.Choice.API != "" && err == nil {
		variable := cmp.Or(append(slices.Clip(vendor.Keys), "BELAY_AGENT_KEY")...)
		if o.Endpoint.Key != "" && cmp.Or(o.Endpoint.Provider, vendor.Name) == vendor.Name {
			return []presetKey{{vendor: vendor, variable: variable, value: o.Endpoint.Key, requests: true}}
		}
		given := c.opts.Keys[vendor.Name]
		printed := given == "" && vendor.KeyCommand.Script != ""
		keys = append(keys, presetKey{vendor: vendor, variable: variable, value: cmp.Or(given, vendor.Key(c.env)), printed: printed})
		inherited = slices.DeleteFunc(slices.Clone(e.Profile.Tokens), func(name string) bool { return !slices.Contains(vendor.Tokens, name) })
	}
	for _, variable := range inherited {
		vendor, key := c.keyIn(cfg, variable, c.env.Get(variable))
		keys = append(keys, presetKey{vendor: vendor, variable: variable, value: key})
	}
	if !operators {
		return nil
	}
	return keys
}

// lendKey gives the placeholder for a vendor's key that an agent finds in a variable, and tells the agent where to send it.
func (c *Client) lendKey(e *acp.Engine, vendor config.Vendor, variable string, key keyrelay.Source) (placeholder string, err error) {
	endpoint := c.agentEndpoint(e, vendor, variable)
	if placeholder, err = e.KeyRelay.Lend(endpoint, key); err != nil {
		return "", fmt.Errorf("%w agent: %s cannot use the key in %s: %w", session.ErrInvalid, e.Profile.Name, variable, err)
	}
	if e.Choice.Endpoints == nil {
		e.Choice.Endpoints = map[string]string{}
	}
	e.Choice.Endpoints[strings.TrimSuffix(vendor.Name, "-responses")] = endpoint
	if !e.Profile.Known() {
		e.Keys = append(e.Keys, baseURLVariable(vendor, variable)+"="+sdkBaseURL(vendor, endpoint))
	}
	return placeholder, nil
}

// agentEndpoint is where an agent would send the key in a variable. Its table wins over the session, as it does at its launch.
func (c *Client) agentEndpoint(e *acp.Engine, vendor config.Vendor, variable string) string {
	p, baseVariable := e.Profile, baseURLVariable(vendor, variable)
	candidates := []string{p.Env[baseVariable]}
	family, _, _ := strings.Cut(variable, "_")
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if strings.HasPrefix(name, family+"_") && namesEndpoint(name) {
			candidates = append(candidates, p.Env[name])
		}
	}
	for i, word := range p.Command {
		flag, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(p.Command) {
			value = p.Command[i+1]
		}
		if strings.HasPrefix(flag, "-") && strings.Contains(strings.ToLower(flag), "base") {
			candidates = append(candidates, value)
		}
	}
	if strings.TrimSuffix(e.Choice.Provider, "-responses") == strings.TrimSuffix(vendor.Name, "-responses") {
		candidates = append(candidates, e.Choice.BaseURL)
	}
	own := cmp.Or(map[string]string{"anthropic": anthropic.BaseURL, "gemini": gemini.BaseURL}[vendor.API], openai.BaseURL)
	candidates = append(candidates, vendor.BaseURL, strings.TrimSpace(c.env.Get(baseVariable)), own)
	return candidates[slices.IndexFunc(candidates, func(text string) bool { return strings.Contains(text, "://") })]
}

func namesEndpoint(variable string) bool {
	return slices.ContainsFunc([]string{"_BASE_URL", "_API_URL", "_API_BASE", "_HOST", "_ENDPOINT"}, func(end string) bool { return strings.HasSuffix(variable, end) })
}

// baseURLVariable names the variable in which the vendors' SDKs look for the endpoint that goes with a key.
func baseURLVariable(vendor config.Vendor, keyVariable string) string {
	if vendor.API == "gemini" {
		return "GOOGLE_GEMINI_BASE_URL"
	} else if family, usual := strings.CutSuffix(keyVariable, "_API_KEY"); usual {
		return family + "_BASE_URL"
	} else if vendor.API == "anthropic" {
		return "ANTHROPIC_BASE_URL"
	}
	return "OPENAI_BASE_URL"
}

// sdkBaseURL leaves the version out for the SDKs that add it themselves.
func sdkBaseURL(vendor config.Vendor, endpoint string) string {
	version := map[string]string{"anthropic": "/v1", "gemini": "/v1beta"}[vendor.API]
	return strings.TrimSuffix(strings.TrimRight(endpoint, "/"), version)
}

// lendTableKeys replaces the providers' keys among the variables of an agent's table, whether its name or its value shows one.
func (c *Client) lendTableKeys(e *acp.Engine, cfg *config.Config) error {
	for _, variable := range slices.Sorted(maps.Keys(e.Profile.Env)) {
		value := e.Profile.Env[variable]
		vendor, key := c.keyIn(cfg, variable, value)
		if key == "" {
			continue
		}
		placeholder, err := c.lendKey(e, vendor, variable, keyrelay.Fixed(key))
		if err != nil {
			return err
		}
		if slices.Contains(e.Profile.Keys, variable) {
			e.Choice.KeyVariable = variable
		}
		e.Profile.Env[variable] = strings.ReplaceAll(value, key, placeholder)
	}
	return nil
}

// keyIn finds a provider's key in a variable, or gives "".
func (c *Client) keyIn(cfg *config.Config, variable, value string) (config.Vendor, string) {
	const shortest = 12 // A shorter key is a dummy, such as "x", that any value might hold.
	vendors := cfg.Vendors()
	named := slices.IndexFunc(vendors, func(v config.Vendor) bool { return slices.Contains(slices.Concat(v.Keys, v.Tokens), variable) })
	if named >= 0 { // Several vendors may have the same key.
		vendors = append([]config.Vendor{vendors[named]}, vendors...)
	}
	for _, v := range vendors {
		for _, name := range slices.Concat(v.Keys, v.Tokens) {
			if key := strings.TrimSpace(c.env.Get(name)); len(key) >= shortest && strings.Contains(value, key) {
				return v, key
			}
		}
	}
	if named < 0 {
		return config.Vendor{}, ""
	}
	return vendors[0], strings.TrimSpace(value)
}
