package agent

import (
	"cmp"
	"maps"
	"strings"
	"time"
)

func gemini() Profile {
	return Profile{
		Name: "gemini", Command: []string{"gemini", "--acp"}, Asks: []string{Changes}, // Gemini CLI runs ls, cat and the like unasked.
		Hosts: []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"}, State: []string{"${GEMINI_CLI_HOME:-~}/.gemini"},
		Wait: 9 * time.Minute, // Gemini CLI gives up on one of belay's tools after ten minutes.
		Preset: Preset{
			Install: "npm install -g @google/gemini-cli", Speaks: []string{"gemini"}, Keys: []string{"GEMINI_API_KEY"},
			launch: launchGemini, Dialect: Dialect{NoFiles: true, UsedIsSpent: true, Mend: mendGemini},
		},
	}
}

func launchGemini(l *Launch, c Choice) {
	// An administrator's policy beats the user's and a project's.
	l.Files["ask.toml"] = "[[rule]]\ntoolName = \"*\"\ndecision = \"ask_user\"\npriority = 999\n"
	l.Args = []string{"--approval-mode", "default", "--admin-policy", c.Scratch + "/ask.toml"}
	if c.ID != "" {
		l.Args = append(l.Args, "--model", c.ID)
	}
	if endpoint := cmp.Or(c.BaseURL, c.Endpoints["gemini"]); endpoint != "" {
		l.Env["GOOGLE_GEMINI_BASE_URL"] = withoutVersion(endpoint, "/v1beta")
	}
	maps.Copy(l.Env, map[string]string{
		"GEMINI_CLI_TRUST_WORKSPACE": "true", // Without this, Gemini CLI drops belay's tools.
		"GEMINI_CLI_NO_RELAUNCH":     "true", "GEMINI_SANDBOX": "false",
	})
}

// mendGemini makes up for the arguments that Gemini CLI never sends. The tool's name begins the call's ID.
func mendGemini(r *Report) {
	r.Name, _, _ = strings.Cut(r.ID, "__")
	if r.Name == "write_todos" {
		r.Kind = "think"
	}
	if r.Kind != "execute" || len(r.Content) == 0 {
		return
	}
	if text := r.Content[0].Content.Text; r.ended() {
		lines := strings.Split(text, "\n")
		for i := range lines {
			lines[i] = strings.TrimRight(lines[i], " ") // The lines are padded to a terminal's width.
		}
		r.Content[0].Content.Text = strings.Join(lines, "\n")
	} else if place, elsewhere := strings.CutPrefix(text, "[in "); elsewhere {
		dir, _, _ := strings.Cut(place, "]")
		r.Input = raw(object{"cwd": dir})
	}
}
