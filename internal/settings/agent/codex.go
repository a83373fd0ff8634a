package agent

import (
	"cmp"
	_ "embed"
	"maps"
	"strings"
)

//go:embed codex.cjs
var codexFilter string

func codex() Profile {
	return Profile{
		Name: "codex", Command: []string{"codex-acp"}, Asks: []string{Changes, Commands},
		Hosts: []string{"api.openai.com", "auth.openai.com", "chatgpt.com"}, State: []string{"${CODEX_HOME:-~/.codex}"},
		Preset: Preset{
			Install: "npm install -g @agentclientprotocol/codex-acp", Speaks: []string{"openai", "openai-responses"},
			Keys:     []string{"OPENAI_API_KEY"},
			OwnRules: [2]string{"${CODEX_HOME:-~/.codex}/rules", ".codex/rules"}, ReadsInstructions: true, launch: launchCodex,
			Dialect: Dialect{Aside: func(u Update) (Aside, bool) {
				return Aside{}, u.MessageID == "" && strings.HasPrefix(u.Text(), "Warning: ")
			}},
		},
	}
}

// launchCodex takes the mode with no sandbox, since Codex's sandbox cannot start inside belay's, and has a filter make that mode ask.
func launchCodex(l *Launch, c Choice) {
	config := object{
		"check_for_update_on_startup": false, "analytics": object{"enabled": false}, "features": object{"plugins": false, "apps": false},
		"web_search": "disabled", "tools": object{"update_plan": object{"enabled": true}},
	}
	if c.ID != "" {
		config["model"] = c.ID
	}
	if endpoint := cmp.Or(c.BaseURL, c.Endpoints["openai"]); endpoint != "" {
		provider := object{"name": Server, "base_url": endpoint, "wire_api": "responses"}
		if c.KeyVariable != "" {
			provider["env_key"] = c.KeyVariable
		}
		config["model_provider"], config["model_providers"] = Server, object{Server: provider}
		l.Env["MODEL_PROVIDER"] = Server
	}
	l.HasTools = c.Tools != nil
	if l.HasTools { // Only Codex's config can lengthen the timeout of tools.
		config["mcp_servers"] = object{Server: object{
			"command": c.Tools[0], "args": c.Tools[1:], "tool_timeout_sec": callLimit.Seconds(), "default_tools_approval_mode": "approve",
		}}
	}
	if c.KeyVariable != "" {
		l.Env["DEFAULT_AUTH_REQUEST"] = `{"methodId":"api-key"}`
	}
	l.Files["codex.cjs"] = codexFilter
	maps.Copy(l.Env, map[string]string{
		"CODEX_PATH": c.Scratch + "/codex.cjs", "CODEX_CONFIG": string(raw(config)), "INITIAL_AGENT_MODE": "agent-full-access",
		"CODEX_ACP_PROMPT_SUGGESTIONS": "false", "NO_BROWSER": "1",
	})
}
