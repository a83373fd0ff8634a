package assemble

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// lendKeys gives an agent placeholders for the keys in its table and, if it is a preset, for those that its model needs.
func (h hosted) lendKeys() error {
	if err := h.lendTableKeys(); err != nil || !h.e.Profile.Known() {
		return err
	}
	for _, k := range h.presetKeys() {
		source := keyrelay.Fixed(strings.TrimSpace(k.value))
		if k.printed {
			source = func(ctx context.Context, refused string) (string, error) {
				return h.models.printedKey(ctx, h.cfg, k.vendor, refused)
			}
		} else if strings.TrimSpace(k.value) == "" || h.home.isServed(h.s) && !k.requests && isLogin(k.variable, k.value) {
			continue
		}
		placeholder, err := h.lendKey(k.vendor, k.variable, source)
		if err != nil {
			return err
		}
		h.e.Keys = append(h.e.Keys, k.variable+"="+placeholder)
		if !slices.Contains(h.e.Profile.Tokens, k.variable) {
			h.e.Choice.KeyVariable = k.variable
		}
	}
	return nil
}

// presetKey is a key that a preset may use, and the variable in which it expects that key.
type presetKey struct {
	vendor          config.Vendor
	variable, value string
	requests        bool // It came with a request, and is not the operator's.
	printed         bool // The vendor's key command gives it, in place of the value.
}

// presetKeys gives the key of the session's provider or, if belay knows none, of each that the preset could choose.
func (h hosted) presetKeys() (keys []presetKey) {
	operators := !h.o.Endpoint.Foreign && h.o.AgentFiles == nil // A request's files could send a key anywhere.
	inherited := h.e.Profile.Keys
	if vendor, err := h.cfg.Vendor(h.e.Choice.Provider + "/"); h.e.Choice.API != "" && err == nil {
		variable := cmp.Or(append(slices.Clip(vendor.Keys), "BELAY_AGENT_KEY")...)
		if h.o.Endpoint.Key != "" && cmp.Or(h.o.Endpoint.Provider, vendor.Name) == vendor.Name {
			return []presetKey{{vendor: vendor, variable: variable, value: h.o.Endpoint.Key, requests: true}}
		}
		given := h.home.Keys[vendor.Name]
		printed := given == "" && vendor.KeyCommand.Script != ""
		keys = append(keys, presetKey{vendor: vendor, variable: variable, value: cmp.Or(given, vendor.Key(h.home.Env)), printed: printed})
		inherited = slices.DeleteFunc(slices.Clone(h.e.Profile.Tokens), func(name string) bool { return !slices.Contains(vendor.Tokens, name) })
	}
	for _, variable := range inherited {
		vendor, key := h.home.keyIn(h.cfg, variable, h.home.Env.Get(variable))
		keys = append(keys, presetKey{vendor: vendor, variable: variable, value: key})
	}
	if !operators {
		return nil
	}
	return keys
}

// lendKey gives the placeholder for a vendor's key that an agent finds in a variable, and tells the agent where to send it.
func (h hosted) lendKey(vendor config.Vendor, variable string, key keyrelay.Source) (placeholder string, err error) {
	endpoint := h.endpoint(vendor, variable)
	if placeholder, err = h.e.KeyRelay.Lend(endpoint, key); err != nil {
		return "", fmt.Errorf("%w agent: %s cannot use the key in %s: %w", session.ErrInvalid, h.e.Profile.Name, variable, err)
	}
	if h.e.Choice.Endpoints == nil {
		h.e.Choice.Endpoints = map[string]string{}
	}
	h.e.Choice.Endpoints[strings.TrimSuffix(vendor.Name, "-responses")] = endpoint
	if !h.e.Profile.Known() {
		h.e.Keys = append(h.e.Keys, baseURLVariable(vendor, variable)+"="+sdkBaseURL(vendor, endpoint))
	}
	return placeholder, nil
}

// endpoint is where an agent would send the key in a variable. Its table wins over the session, as it does at its launch.
func (h hosted) endpoint(vendor config.Vendor, variable string) string {
	p, baseVariable := h.e.Profile, baseURLVariable(vendor, variable)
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
	if strings.TrimSuffix(h.e.Choice.Provider, "-responses") == strings.TrimSuffix(vendor.Name, "-responses") {
		candidates = append(candidates, h.e.Choice.BaseURL)
	}
	own := cmp.Or(map[string]string{"anthropic": anthropic.BaseURL, "gemini": gemini.BaseURL}[vendor.API], openai.BaseURL)
	candidates = append(candidates, vendor.BaseURL, strings.TrimSpace(h.home.Env.Get(baseVariable)), own)
	return candidates[slices.IndexFunc(candidates, func(text string) bool { return strings.Contains(text, "://") })]
}

func namesEndpoint(variable string) bool {
	return slices.ContainsFunc([]string{"_BASE_URL", "_API_URL", "_API_BASE", "_HOST", "_ENDPOINT"}, func(end string) bool { return strings.HasSuffix(variable, end) })
}

// baseURLVariable names the variable in which the vendors' SDKs expect the endpoint that goes with a key.
func baseURLVariable(vendor config.Vendor, keyVariable string) string {
	switch family, usual := strings.CutSuffix(keyVariable, "_API_KEY"); {
	case vendor.API == "gemini":
		return "GOOGLE_GEMINI_BASE_URL"
	case usual:
		return family + "_BASE_URL"
	case vendor.API == "anthropic":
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
func (h hosted) lendTableKeys() error {
	for _, variable := range slices.Sorted(maps.Keys(h.e.Profile.Env)) {
		value := h.e.Profile.Env[variable]
		vendor, key := h.home.keyIn(h.cfg, variable, value)
		if key == "" {
			continue
		}
		placeholder, err := h.lendKey(vendor, variable, keyrelay.Fixed(key))
		if err != nil {
			return err
		}
		if slices.Contains(h.e.Profile.Keys, variable) {
			h.e.Choice.KeyVariable = variable
		}
		h.e.Profile.Env[variable] = strings.ReplaceAll(value, key, placeholder)
	}
	return nil
}

// keyIn finds a provider's key in a variable, or gives "".
func (h *Home) keyIn(cfg *config.Config, variable, value string) (config.Vendor, string) {
	const shortest = 12 // A shorter key is a dummy, such as "x", that any value might hold.
	vendors := cfg.Vendors()
	named := slices.IndexFunc(vendors, func(v config.Vendor) bool { return slices.Contains(slices.Concat(v.Keys, v.Tokens), variable) })
	if named >= 0 { // Several vendors may have the same key.
		vendors = append([]config.Vendor{vendors[named]}, vendors...)
	}
	for _, v := range vendors {
		for _, name := range slices.Concat(v.Keys, v.Tokens) {
			if key := strings.TrimSpace(h.Env.Get(name)); len(key) >= shortest && strings.Contains(value, key) {
				return v, key
			}
		}
	}
	if named < 0 {
		return config.Vendor{}, ""
	}
	return vendors[0], strings.TrimSpace(value)
}
