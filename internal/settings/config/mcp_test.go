package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/settings/config"
)

func loadServers(t *testing.T, text string, env ...string) (*config.Config, error) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "mcp.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Paths{Home: home, Config: home}, env, t.TempDir())
}

func TestServersAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"mcpServers\": {\n\"a\": {\"command\": \"run\", \"args\": [\"80\"], \"env\": {\"DEBUG\": \"true\"}}}}\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, wide, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		`{"inputs": [], "servers": {"a": {"type": "stdio", "command": "run", /* port */ "args": [80,], "env": {"DEBUG": true},},}} // end`,
		`{"a": {"command": "run", "args": ["${PORT:-80}"], "env": {"DEBUG": "${env:D}"}, "timeout": 60, "autoApprove": ["x"]}}`,
	} {
		cfg, err := loadServers(t, text, "D=true")
		if err != nil || len(cfg.Servers) != 1 {
			t.Fatalf("%q: %v", text, err)
		}
		if s := cfg.Servers[0]; fmt.Sprint(s.Name, s.Command, s.Env, cfg.Warnings) != "a[run 80] [DEBUG=true] []" {
			t.Errorf("%q gave %+v, %q", text, s, cfg.Warnings)
		}
	}
}

func TestServerMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"// none yet":                                     "[] <nil>",
		"{\n\"mcpServers\": {\n“a”: {}}}":                 "mcp.json:3: text must be in straight quotes",
		"{\"a\": {\n\"command\": \"C:\\Users\"}}":         "mcp.json:2: this text in quotes is not valid",
		`{"mcpServer": {"a": {"command": "x"}}}`:          "mcp.json:1: write it as",
		"{\n\"a\": {\"command\": \"x\", \"args\": \"\"}}": `mcp.json:2: the MCP server "a" is left out: args has a JSON string`,
		`{"a": {"command": "${MISSING}"}}`:                "the variable MISSING is not set",
		`{"a": {"url": "localhost:80"}}`:                  "must begin with http",
		`{"a": {"command": "x", "callTimeout": 5}}`:       `callTimeout: "5" is not a time`,
	} {
		var warnings []string
		cfg, err := loadServers(t, text)
		if err == nil {
			warnings = cfg.Warnings
		}
		if got := fmt.Sprint(warnings, err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestServerSecrets(t *testing.T) {
	cfg, err := loadServers(t, `{
		"a": {"command": "${HOME}/run", "args": ["${DATA}", "${MODE}", "${SITE}", "${DB}", "--api-key", "in-a-flag"], "env": {"MY_TOKEN": "in-the-file"}},
		"b": {"url": "http://localhost/?token=in-the-url", "headers": {"Authorization": "Bearer ${PAT}", "Accept-Language": "en-GB,en;q=0.9"}}}`,
		"HOME=/Volumes/Big/someone", "DATA=/srv/data/of/mine", "MODE=production", "SITE=https://example.com/api", "DB=postgres://u:p@db/app", "PAT=0123456789abcdef")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"0123456789abcdef", "in-a-flag", "in-the-file", "in-the-url", "postgres://u:p@db/app"}
	if got := slices.Compact(slices.Sorted(slices.Values(cfg.Secrets))); !slices.Equal(got, want) {
		t.Errorf("secrets %q, want %q", got, want)
	}
}
