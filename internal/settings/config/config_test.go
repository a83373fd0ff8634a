package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/session"
)

func load(t *testing.T, user, project string, env Env) (*Config, error) {
	t.Helper()
	home, dir := t.TempDir(), t.TempDir()
	err := errors.Join(
		os.WriteFile(filepath.Join(home, "config.toml"), []byte(user), 0o600),
		os.Mkdir(filepath.Join(dir, ".belay"), 0o700),
		os.WriteFile(filepath.Join(dir, ".belay", "config.toml"), []byte(project), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return Load(Paths{home, home}, env, dir)
}

func TestAnErrorQuotesNoKey(t *testing.T) {
	const key = "pasted-0123456789-key"
	if _, err := load(t, "api_key = "+key, "", Env{"OPENAI_API_KEY=" + key}); !errors.Is(err, session.ErrInvalid) || strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
}

func TestAWrongValueIsNamedWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		`mdoel = "openai/m"`:          `unknown key "mdoel"`,
		`[provider]`:                  `unknown key "provider"`,
		`model = "gpt-5"`:             "PROVIDER/ID",
		`model = openai/m`:            "quotes",
		`model = “openai/m”`:          "quotes",
		"retries =\u00a02":            "no-break space",
		`approve = "yes"`:             "one of all, auto, ask, none",
		`approve = ""`:                "empty",
		`approve = true`:              "one of all, auto, ask, none",
		`approve = ["ask"]`:           "single value",
		`[model]`:                     "single value",
		`model = {name = "openai/m"}`: "single value",
		`base_url = "localhost:8080"`: "like http://",
		`retries = -1`:                "whole number",
		`context_window = 1.5`:        "whole number",
		`silence_timeout = 90`:        `"90s"`,
		`undo_budget = 20`:            `"20GiB"`,
		`undo_budget = "1,5 GB"`:      `"20GiB"`,
	} {
		_, err := load(t, "# settings\n"+line+"\n", "", nil)
		if !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), "config.toml:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 2 and %q", line, err, want)
		}
	}
}

func TestAZeroInAProjectsFileIsAValue(t *testing.T) {
	const user = "model = 'openai/m'\nfallback = ['openai/b']\nmax_output_tokens = 9\ncontext_window = 9\nwatch = false\n"
	cfg, err := load(t, user, "fallback = []\nmax_output_tokens = 0\ncontext_window = 0\nretries = 0\nwatch = true\ncheckpoints = true", nil)
	if err != nil {
		t.Fatal(err)
	}
	if d := cfg.Defaults; len(d.Fallback)+d.MaxOutput+d.ContextWindow+cfg.Retries != 0 || cfg.TaskDepth != 2 {
		t.Errorf("got %+v", d)
	}
	if !cfg.NoWatch || len(cfg.Warnings) != 1 || !strings.Contains(cfg.Warnings[0], "watch is ignored") {
		t.Errorf("only the user may turn watching back on: got %v and %q", cfg.NoWatch, cfg.Warnings)
	}
}
