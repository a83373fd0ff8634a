package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/belay/belay/model"
)

func opencode() Profile {
	return Profile{
		Name: "opencode", Command: []string{"opencode", "acp"}, Asks: []string{Changes, Commands, Reads},
		Hosts: append(providerHosts(), "opencode.ai"),
		State: []string{
			"${XDG_DATA_HOME:-~/.local/share}/opencode", "${XDG_STATE_HOME:-~/.local/state}/opencode",
			"${XDG_CACHE_HOME:-~/.cache}/opencode", "${XDG_CONFIG_HOME:-~/.config}/opencode",
		},
		Preset: Preset{
			Install: "npm install -g opencode-ai", Keys: providerKeys(),
			ReadsInstructions: true, launch: launchOpencode, Dialect: Dialect{LateInput: true, Totals: opencodeTotals},
		},
	}
}

func launchOpencode(l *Launch, c Choice) {
	// A project's config can change the rules of any agent whose name it knows. A subagent's request would never reach belay.
	name := "belay-" + strings.ToLower(rand.Text()[:8])
	config := object{
		"share": "disabled", "default_agent": name,
		"snapshot": false, // belay has its own undo, and the sandbox guards the repository that opencode would make for this.
		"agent": object{
			"title": object{"disable": true},
			name:    object{"mode": "primary", "permission": object{"*": "ask", "task": "deny", "question": "deny"}},
		},
		"experimental": object{"mcp_timeout": callLimit.Milliseconds(), "continue_loop_on_deny": true},
	}
	l.Mode = name
	if c.ID != "" {
		config["model"], l.Model = c.qualified(), c.qualified()
	}
	providers := object{}
	config["provider"] = providers
	for provider, endpoint := range c.builtInEndpoints() {
		options := object{"baseURL": endpoint}
		switch provider {
		case "anthropic":
			options["baseURL"] = withoutVersion(endpoint, "/v1") + "/v1"
		case "google": // Google's SDK reads another variable.
			options["apiKey"] = "{env:GEMINI_API_KEY}"
		}
		providers[provider] = object{"options": options}
	}
	if c.BaseURL != "" {
		options := object{"baseURL": c.BaseURL, "apiKey": "{env:" + c.KeyVariable + "}"}
		if c.API == "anthropic" {
			options["baseURL"] = withoutVersion(c.BaseURL, "/v1") + "/v1"
		}
		adapter := map[string]string{"anthropic": "anthropic", "gemini": "google", "openai-responses": "openai"}[c.API]
		providers[Server] = object{
			"npm": "@ai-sdk/" + cmp.Or(adapter, "openai-compatible"), "options": options,
			"models": object{c.ID: object{
				"limit":      object{"context": cmp.Or(c.Window, usualWindow), "output": usualOutput},
				"modalities": object{"input": []string{"text", "image"}, "output": []string{"text"}},
			}},
		}
	}
	maps.Copy(l.Env, map[string]string{
		"OPENCODE_CONFIG_CONTENT": string(raw(config)), "OPENCODE_PURE": "1", "npm_config_offline": "true",
		"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
	})
}

// These stand in for the limits of a model that the catalogue lacks.
const usualWindow, usualOutput = 128_000, 16_384

// opencodeTotals asks opencode's database, since over ACP opencode reports only the last request of a prompt.
func opencodeTotals(command []string, id string) ([]string, func([]byte) (model.Usage, error)) {
	query := "select * from session where id = '" + strings.ReplaceAll(id, "'", "''") + "'"
	return []string{command[0], "db", "--format", "json", query}, func(printed []byte) (model.Usage, error) {
		var rows []struct {
			Cost       float64
			Input      int64 `json:"tokens_input"`
			Output     int64 `json:"tokens_output"`
			Reasoning  int64 `json:"tokens_reasoning"`
			CacheRead  int64 `json:"tokens_cache_read"`
			CacheWrite int64 `json:"tokens_cache_write"`
		}
		if err := json.Unmarshal(printed, &rows); err != nil || len(rows) != 1 {
			return model.Usage{}, cmp.Or(err, errors.New("its database does not have the session"))
		}
		r := rows[0]
		return model.Usage{Input: r.Input, Output: r.Output + r.Reasoning, CacheRead: r.CacheRead, CacheWrite: r.CacheWrite, Cost: known(r.Cost)}, nil
	}
}
