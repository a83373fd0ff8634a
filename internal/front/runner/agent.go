package runner

import (
	"cmp"
	"errors"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// agent names the external agent that a request wants, if any, and the model that stands for the server's when the request's is read.
func (q *request) agent(server session.Settings, env config.Env) (name, model string) {
	switch backend := cmp.Or(q.Backend, env.Get("AGENT_BACKEND")); {
	case q.Harness == "claude" || q.Harness == "codex":
		name = q.Harness
	case backend == "rivet" || backend == "sandbox-agent":
		name = "pi"
	default:
		name = server.Agent
	}
	if provider := map[string]string{"claude": "anthropic/", "codex": "openai/"}[name]; provider != "" && !config.SameProvider(provider, server.Model) {
		return name, provider
	}
	return name, server.Model
}

// equipAgent fits a kit to the engine. An agent has tools of its own, and finds its files in its home.
func (q *request) equipAgent(name string, k *kit.Kit) error {
	if name != "" {
		k.Builtins = nil
	} else if len(q.HarnessFiles) > 0 {
		return errors.New("harnessFiles is not supported: belay's own loop reads none")
	}
	for _, f := range q.HarnessFiles {
		if k.AgentFiles == nil {
			k.AgentFiles = map[string]string{}
		}
		k.AgentFiles[f.Path] = f.Content
	}
	return nil
}
