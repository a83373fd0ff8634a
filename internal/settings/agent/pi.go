package agent

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"strings"

	"github.com/belay/belay/model"
)

//go:embed pi.mjs
var piExtension string

func pi() Profile {
	return Profile{
		Name: "pi", Command: []string{"pi-acp"}, Asks: []string{Changes, Commands, Reads},
		Hosts: providerHosts(), State: []string{"${PI_CODING_AGENT_DIR:-~/.pi/agent}", "~/.pi/pi-acp"},
		Preset: Preset{
			Install: "npm install -g pi-acp @earendil-works/pi-coding-agent", Needs: []string{"pi"}, Keys: providerKeys(),
			ReadsInstructions: true, launch: launchPi,
			Dialect: Dialect{LateInput: true, Aside: piAside, Mend: mendPi},
		},
	}
}

// launchPi loads an extension, without which pi never asks, takes no tools and reports neither usage nor errors.
func launchPi(l *Launch, c Choice) {
	endpoints := c.builtInEndpoints()
	if endpoint := endpoints["anthropic"]; endpoint != "" {
		endpoints["anthropic"] = withoutVersion(endpoint, "/v1")
	}
	own := object{"endpoints": endpoints}
	if c.ID != "" {
		l.Model = c.qualified()
	}
	if c.Tools != nil {
		own["server"] = object{"command": c.Tools[0], "args": c.Tools[1:], "exposure": "direct", "timeout": callLimit.Seconds()}
	}
	if c.BaseURL != "" {
		api := map[string]string{"anthropic": "anthropic-messages", "gemini": "google-generative-ai", "openai-responses": "openai-responses"}[c.API]
		provider := object{"baseUrl": c.BaseURL, "api": cmp.Or(api, "openai-completions"), "apiKey": "none", "models": []object{{
			"id": c.ID, "name": c.ID, "input": []string{"text", "image"}, "reasoning": c.Thinks, "contextWindow": cmp.Or(c.Window, usualWindow),
			"maxTokens": usualOutput, "cost": object{"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
		}}}
		if c.API == "anthropic" {
			provider["baseUrl"] = withoutVersion(c.BaseURL, "/v1")
		}
		own["provider"] = provider
		if c.KeyVariable != "" {
			provider["apiKey"] = "$" + c.KeyVariable
		}
	}
	l.Files["pi.mjs"], l.Files["pi"] = piExtension, "#!/bin/sh\nexec pi -e \"$0.mjs\" ${BELAY_PI_MODEL:+--model \"$BELAY_PI_MODEL\"} \"$@\"\n"
	maps.Copy(l.Env, map[string]string{
		"PI_ACP_PI_COMMAND": c.Scratch + "/pi", "BELAY_PI": string(raw(own)), "BELAY_PI_MODEL": l.Model,
		"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "npm_config_offline": "true",
	})
}

func piAside(u Update) (Aside, bool) {
	var said struct {
		Error string
		Usage struct {
			Input, Output, CacheRead, CacheWrite int64
			Cost                                 struct{ Total float64 }
		}
	}
	if u.Meta.PiAcp.Notify == nil {
		return Aside{}, false
	}
	if text, ours := strings.CutPrefix(u.Text(), "belay:"); !ours || json.Unmarshal([]byte(text), &said) != nil {
		return Aside{}, true
	}
	spent := said.Usage
	return Aside{model.Usage{
		Input: spent.Input, Output: spent.Output, CacheRead: spent.CacheRead, CacheWrite: spent.CacheWrite, Cost: known(spent.Cost.Total),
	}, said.Error}, true
}

// mendPi turns the extension's question into a request for the call that it is about.
func mendPi(r *Report) {
	var question struct{ Message string }
	var call struct {
		ID    string
		Input json.RawMessage
	}
	if !strings.HasPrefix(r.ID, "pi-ui-") || json.Unmarshal(r.Input, &question) != nil || json.Unmarshal([]byte(question.Message), &call) != nil || call.ID == "" {
		return
	}
	var file struct {
		Path    string
		Content *string
		Edits   []Content
	}
	_ = json.Unmarshal(call.Input, &file) // Other tools' arguments have other shapes.
	*r = Report{ID: call.ID, Name: r.Title, Input: call.Input}
	// Policy goes by the kind, and pi's own report of that may come after the question.
	r.Kind = map[string]string{"bash": "execute", "read": "read", "write": "edit", "edit": "edit"}[r.Name]
	if r.Name == "write" && file.Content != nil {
		file.Edits = []Content{{NewText: *file.Content}}
	}
	for _, edit := range file.Edits {
		edit.Type, edit.Path = "diff", file.Path
		r.Content = append(r.Content, edit)
	}
}
