package assemble

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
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
	requests        bool // requests came with a request, and is not the operator's.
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

// isLogin knows the token of a subscription, which is for one person's own use.
func isLogin(variable, value string) bool {
	return strings.Contains(variable, "OAUTH") || strings.Contains(value, "sk-ant-oat")
}

// needKey refuses a server's request for a preset that could use nothing but a login.
func needKey(e *acp.Engine) error {
	p, hasCredential := e.Profile, false
	for variable, value := range p.Env {
		hasCredential = hasCredential || redact.IsCredential(variable, value)
	}
	if !p.Known() || !e.KeyRelay.Idle() || e.Choice.BaseURL != "" || hasCredential || len(e.Home) > 0 {
		return nil
	}
	return fmt.Errorf("%w agent: on a server %s needs an API key, such as %s, since requests never use the operator's login", session.ErrInvalid, p.Name, p.Keys[0])
}

// withholdSecrets keeps the operator's out of an agent's environment, since it would send them to
// whatever endpoint it is given. They are in its table, or have been passed on to commands.
func (h hosted) withholdSecrets() {
	const shortest = 8 // A shorter secret, such as "1", would be found in most values.
	secrets := slices.Concat(h.cfg.Secrets, h.home.Env.Secrets(), redact.FromEnv(h.home.Env))
	maps.DeleteFunc(h.e.Profile.Env, func(variable, value string) bool {
		holds := func(secret string) bool { return len(secret) >= shortest && strings.Contains(value, secret) }
		return redact.IsCredential(variable, value) || slices.ContainsFunc(secrets, holds)
	})
	for _, variable := range h.env().passed() {
		h.e.Keys = append(h.e.Keys, variable+"=")
	}
}

// othersLogins lists the folders of the agents in config.toml, other than the session's own. The presets' are
// among [sandbox.Credentials]. A folder that is not one agent's alone, such as ~/.cache, is left out.
func (b build) othersLogins() (folders []string) {
	shared := []string{b.s.Dir, "/tmp", "/usr/bin", b.home.Env.Get("TMPDIR")}
	for _, name := range []string{".cache", ".config", ".local/share", ".local/state", ".local/bin", ".npm"} {
		shared = append(shared, filepath.Join(b.home.Env.Get("HOME"), name))
	}
	own := b.cfg.AgentFolders(b.s.Agent)
	for _, name := range b.cfg.CustomAgents() {
		for _, folder := range b.cfg.AgentFolders(name) {
			isShared := slices.ContainsFunc(shared, func(other string) bool { return sandbox.Holds(folder, other) })
			if !isShared && !sandbox.Holds(b.s.Dir, folder) && !overlaps(folder, own) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func overlaps(folder string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return sandbox.Holds(folder, other) || sandbox.Holds(other, folder) })
}

// withholdLogins keeps the operator's logins from an agent that works for a server's request.
func (h hosted) withholdLogins() {
	maps.DeleteFunc(h.e.Profile.Env, isLogin)
	if h.e.Home != nil || h.e.Remote {
		return
	}
	// An agent keeps the folders that the operator has listed for it, unless a preset has its login there.
	for _, name := range agent.Names() {
		logins := h.cfg.MovableFolders(name)
		h.e.Profile.Folders = slices.DeleteFunc(h.e.Profile.Folders, func(folder string) bool { return overlaps(folder, logins) })
	}
	if !h.e.Profile.Known() {
		return
	}
	if dir := h.home.agentState(h.id); dir != "" && os.MkdirAll(filepath.Dir(dir), 0o700) == nil {
		moveState(&h.e.Profile, filepath.Join(dir, h.e.Profile.Name))
	} else { // The agent can do without, since it is given the history as text when it cannot load its own.
		h.e.Home = map[string]string{}
	}
}

// moveState points each variable that says where a preset keeps its state at a new folder.
func moveState(p *agent.Profile, dir string) {
	if p.Env == nil {
		p.Env = map[string]string{}
	}
	for _, folder := range agent.Find(p.Name, p.Command).State {
		if variable, movable := agent.StateVariable(folder); movable {
			p.Env[variable] = filepath.Join(dir, strings.ToLower(variable))
			p.Folders = append(p.Folders, p.Env[variable])
		}
	}
	if p.OwnRules[0] != "" {
		p.OwnRules[0] = filepath.Join(p.Folders[len(p.Folders)-1], filepath.Base(p.OwnRules[0]))
	}
}

// agentState is where a served session's agents keep their state, or "" if there is no place. It cannot be in belay's home, which no command may see.
func (h *Home) agentState(id string) string {
	base := h.Env.Get("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(h.Env.Get("HOME"), ".local/state")
	}
	if !filepath.IsAbs(base) || !h.mayShow(base) {
		return ""
	}
	return filepath.Join(base, sandbox.AgentStates, store.Hash([]byte(h.Paths.Home + "\x00" + id))[:16])
}
