//go:build real

package real_test

import (
	"strings"
	"testing"
)

// TestAgentsHoldNoKey gives no --base-url, so each agent uses its own support for the provider.
// The variable that the provider's SDK reads is all that leads the relay to the mock.
func TestAgentsHoldNoKey(t *testing.T) {
	for _, c := range []struct{ engine, model, variable, path string }{
		{"claude", "", "ANTHROPIC_API_KEY", "/v1/messages"},
		{"claude", "", "CLAUDE_CODE_OAUTH_TOKEN", "/v1/messages"},
		{"codex", "", "OPENAI_API_KEY", "/v1/responses"},
		{"gemini", "gemini/gemini-2.5-pro", "GEMINI_API_KEY", "/v1beta/models/"},
		{"opencode", "anthropic/claude-sonnet-4-6", "ANTHROPIC_API_KEY", "/v1/messages"},
		{"opencode", "gemini/gemini-2.5-pro", "GEMINI_API_KEY", "/v1beta/models/"},
		{"pi", "gemini/gemini-2.5-pro", "GEMINI_API_KEY", "/v1beta/models/"},
		{"pi", "", "ANTHROPIC_API_KEY", "/v1/messages"},
	} {
		t.Run(c.engine+" "+c.variable, func(t *testing.T) {
			s := newStage(t, engineNamed(c.engine))
			s.env = append(s.env, "OPENAI_API_KEY=", "ANTHROPIC_API_KEY=", "GEMINI_API_KEY=", c.variable+"="+apiKey,
				"OPENAI_BASE_URL="+s.mock.origin+"/v1", "ANTHROPIC_BASE_URL="+s.mock.origin, "GOOGLE_GEMINI_BASE_URL="+s.mock.origin)
			if s.flags = nil; c.model != "" {
				s.flags = []string{"--model", c.model}
			}
			s.mock.script(s.shell("{ env; cat /proc/$PPID/environ; } >seen; echo $((6 * 7))-pots"), cue{text: "So many."})
			s.run(0, "--approve", "all", "Count the pots.")
			same(t, "the path", strings.HasPrefix(s.mock.request(0), c.path), true)
			shows(t, s.mock.request(-1), apiKey, "42-pots")
			mentions(t, s.file("seen"), "PATH=", "!"+apiKey)
		})
	}
}
