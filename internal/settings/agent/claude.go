package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/belay/belay/model"
)

func claude() Profile {
	return Profile{
		Name: "claude", Command: []string{"claude-agent-acp"}, Asks: []string{Changes, Commands, Reads},
		Hosts: []string{"api.anthropic.com", "platform.claude.com"}, State: []string{"${CLAUDE_CONFIG_DIR:-~/.claude}"},
		Preset: Preset{
			Install: "npm install -g @agentclientprotocol/claude-agent-acp", Speaks: []string{"anthropic"},
			Keys: []string{"ANTHROPIC_API_KEY"}, Tokens: []string{"ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
			launch: launchClaude, Dialect: Dialect{Usage: claudeUsage, Aside: claudeAside},
		},
	}
}

func launchClaude(l *Launch, c Choice) {
	maps.Copy(l.Env, map[string]string{
		"CLAUDE_CONFIG_DIR":                        "~/.claude", // Without this, Claude Code also writes a file at the top of the home.
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"CLAUDE_CODE_MAX_RETRIES":                  "4",
		"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT":        "0",
		"DISABLE_AUTOUPDATER":                      "1",
		"ENABLE_TOOL_SEARCH":                       "false", // Tool search would hide belay's tools.
		"MCP_TOOL_TIMEOUT":                         fmt.Sprint(callLimit.Milliseconds()),
	})
	if c.ID != "" {
		l.Env["ANTHROPIC_MODEL"] = c.ID
	}
	if endpoint := cmp.Or(c.BaseURL, c.Endpoints["anthropic"]); endpoint != "" {
		l.Env["ANTHROPIC_BASE_URL"] = withoutVersion(endpoint, "/v1")
	}
	l.Mode = "default" // Claude Code would start in the user's mode, or in a mode where a model approves calls.
	// An ask rule beats every allow rule of the user's or a project's. Their hooks would run unasked.
	l.Meta = object{"claudeCode": object{"options": object{
		"promptSuggestions": false, "allowDangerouslySkipPermissions": false,
		"settings": object{
			"permissions": object{"ask": []string{"*"}, "defaultMode": "default"},
			"sandbox":     object{"enabled": false}, "disableAllHooks": true, "skipWebFetchPreflight": true,
		},
	}}}
}

// claudeAside recognises a subagent's words, and notices.
func claudeAside(u Update) (Aside, bool) {
	return Aside{}, u.Meta.ClaudeCode.ParentToolUseID != "" || u.Meta.ClaudeCode.Kind == "informational"
}

func withoutVersion(baseURL, version string) string {
	return strings.TrimSuffix(strings.TrimRight(baseURL, "/"), version)
}

// claudeUsage sums the figures by model, since the usual figures leave out subagents.
func claudeUsage(result json.RawMessage) (u model.Usage) {
	var r struct {
		Meta struct {
			Quota struct {
				Models []struct {
					Count struct{ InputTokens, OutputTokens, CachedInputTokens, CachedWriteTokens int64 } `json:"token_count"`
				} `json:"model_usage"`
			}
		} `json:"_meta"`
	}
	if json.Unmarshal(result, &r) != nil || len(r.Meta.Quota.Models) == 0 {
		return ResultUsage(result)
	}
	for _, m := range r.Meta.Quota.Models {
		u = u.Plus(model.Usage{Input: m.Count.InputTokens, Output: m.Count.OutputTokens, CacheRead: m.Count.CachedInputTokens, CacheWrite: m.Count.CachedWriteTokens})
	}
	return u
}
