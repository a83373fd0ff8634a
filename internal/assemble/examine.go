package assemble

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// Choices is how a session's next turn would run, and what else a person could pick.
type Choices struct {
	session.Settings
	Window   int      // The model's window is 0 if it is not known.
	Models   []string // The session's own model is among these.
	Servers  []string // These are the config's MCP servers.
	Warnings []string
}

// Choices resolves a turn's settings, and refuses those with which none could begin. It stores nothing.
func (ms *Models) Choices(sofar session.Settings, flags settings.Layer) (Choices, error) {
	if err := flags.Check("setting"); err != nil {
		return Choices{}, err
	}
	cfg, next, err := ms.home.Choose(state.State{Settings: sofar}, flags)
	if err != nil {
		return Choices{}, err
	}
	s := next.Settings
	ch := Choices{Settings: s, Warnings: cfg.Warnings}
	for _, server := range cfg.Servers {
		if server.Off == "" {
			ch.Servers = append(ch.Servers, server.Name)
		}
	}
	if s.Agent != "" { // An agent has its own models and keys.
		return ch, nil
	}
	ch.Models = reachable(cfg, s)
	models, _, err := ms.choices(cfg, s, kit.Endpoint{})
	if err == nil {
		ch.Window = models[0].Window
	}
	return ch, err
}

// reachable lists the models that the person has named, and the catalogue's of each vendor whose key is here.
func reachable(cfg *config.Config, s session.Settings) []string {
	models := append([]string{s.Model}, s.Fallback...)
	keyed := cfg.Keyed()
	for _, e := range cfg.Catalog.All() {
		provider, _, _ := strings.Cut(e.Model, "/")
		otherServer := s.BaseURL != "" && strings.HasPrefix(provider, "openai") && strings.HasPrefix(s.Model, "openai")
		if hasKey, known := keyed[provider]; known && cfg.Catalog.Own(e.Model).Model != "" || hasKey && !otherServer {
			models = append(models, e.Model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// Examine says where a session's requests would go and which key they would carry. It runs a key command, and calls no model.
func (ms *Models) Examine(ctx context.Context, cfg *config.Config, s session.Settings) (string, error) {
	if s.Model == "" {
		return "", resolve.ErrNoModel
	}
	if _, _, err := ms.choices(cfg, s, kit.Endpoint{}); err != nil || strings.HasPrefix(s.Model, config.Custom+"/") {
		return "", err
	}
	r, err := ms.route(cfg, s, kit.Endpoint{}, s.Model)
	if err != nil {
		return "", err
	}
	source := r.access.KeyVariable
	if r.access.KeyCommand.Script != "" {
		source = "key_command"
		_, err = ms.printedKey(ctx, cfg, r.vendor, "")
	}
	place, _, _ := strings.Cut(r.BaseURL, "?") // A query may hold a key.
	return strings.TrimSpace(place + " (key: " + cmp.Or(source, "none") + ")"), err
}

// SandboxCheck is one promise of the sandbox, as it was just seen to hold or not.
type SandboxCheck = local.Check

// Guard makes a sandbox that is no session's, and the policy that a turn with some settings would have beside it. The caller closes the sandbox.
func (a Assembler) Guard(cfg *config.Config, s session.Settings, watched bool) (*local.Sandbox, policy.Policy, error) {
	var watch sandbox.Watcher
	if watched {
		watch = indifferent{}
	}
	return a.build("", cfg, s).guard("", watch)
}

// indifferent has commands watched as a session's are, and saves nothing.
type indifferent struct{}

func (indifferent) Before(sandbox.Write) error { return nil }
func (indifferent) Covers(string) bool         { return false }

// Judge gives the verdict that a turn with some settings would. It may start the sandbox's helper, but runs nothing.
func (a Assembler) Judge(cfg *config.Config, s session.Settings, r policy.Request) (policy.Verdict, error) {
	box, rules, err := a.Guard(cfg, s, !cfg.NoWatch && !s.NoCheckpoints)
	if err != nil {
		return policy.Verdict{}, err
	}
	defer box.Close()
	if def, _ := remoteSandbox(cfg, s); def != nil { // The settings have been checked.
		rules.Confined, rules.Watched, rules.Enforcer = def.Isolated, nil, nil
	} else if s.NoCheckpoints && rules.Mode == policy.ModeAuto {
		rules = rules.WithoutUndo()
	}
	return rules.Judge(r), nil
}
