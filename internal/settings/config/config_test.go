package config

import (
	"errors"
	"fmt"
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

func TestWhereRequestsGo(t *testing.T) {
	type settings = session.Settings
	const (
		url   = "http://own.test/v1"
		local = "model = 'openai/own'\nbase_url = '" + url + "'\n"
	)
	for name, c := range map[string]struct {
		user, project string
		env           Env
		sofar, flags  settings
		model, url    string // the model's start, and its endpoint
		warning       string
	}{
		"an OpenAI key":       {env: Env{"ANTHROPIC_API_KEY=k", "OPENAI_API_KEY=k"}, model: "openai/"},
		"an Anthropic key":    {env: Env{"OPENAI_API_KEY= ", "ANTHROPIC_API_KEY=k"}, model: "anthropic/"},
		"a Google key":        {env: Env{"GOOGLE_API_KEY=k"}, model: "gemini/"},
		"an OpenRouter key":   {env: Env{"OPENROUTER_API_KEY=k"}, model: "openrouter/"},
		"a Windows env file":  {env: Env{"BELAY_MODEL=openai/m\r", "OPENAI_BASE_URL=" + url + "\r"}, model: "openai/m", url: url},
		"another model there": {user: local, flags: settings{Model: "openai/b"}, model: "openai/b", url: url},
		"another provider":    {user: local, flags: settings{Model: "anthropic/b"}, model: "anthropic/b"},

		"a session goes back to the configured server": {
			user: local, sofar: settings{Model: "anthropic/b"}, flags: settings{Model: "openai/own"}, model: "openai/own", url: url,
		},
		"a session keeps its vendor's endpoint": {
			user: "base_url = '" + url + "'", sofar: settings{Model: "anthropic/b"}, model: "anthropic/b",
		},

		"a project picks a model": {user: local, project: "model = 'openai/b'", model: "openai/b", url: url},
		"a project cannot pick among the user's keys": {
			project: "model = 'gemini/b'", env: Env{"OPENAI_API_KEY=k", "GEMINI_API_KEY=k"}, model: "openai/", warning: "model is ignored",
		},
		"a project cannot lengthen the deadline": {
			user: local + "approval_timeout = '1h'", project: "approval_timeout = '2h'", model: "openai/own", url: url, warning: "approval_timeout is ignored",
		},
		"a project cannot pick an endpoint": {
			user: local, project: "base_url = 'http://other.test'", model: "openai/own", url: url, warning: "base_url is ignored",
		},
		"a project cannot leave the user's server": {
			user: local, project: "model = 'anthropic/b'", model: "openai/own", url: url, warning: "model is ignored",
		},
		"a project cannot send another key to the user's server": {
			project: "model = 'anthropic/b'", env: Env{"OPENAI_API_KEY=k", "BELAY_BASE_URL=" + url},
			model: "openai/", url: url, warning: "model is ignored",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := load(t, c.user, c.project, c.env)
			if err != nil {
				t.Fatal(err)
			}
			got, err := cfg.Settings(c.sofar, c.flags)
			if err != nil || !strings.HasPrefix(got.Model, c.model) || got.BaseURL != c.url {
				t.Errorf("got %q at %q, %v; want %q at %q", got.Model, got.BaseURL, err, c.model, c.url)
			}
			if warned := strings.Join(cfg.Warnings, "\n"); !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
				t.Errorf("warnings: got %q, want %q", warned, c.warning)
			}
		})
	}
}

func TestAnErrorQuotesNoKey(t *testing.T) {
	const key = "pasted-0123456789-key"
	if _, err := load(t, "api_key = "+key, "", Env{"OPENAI_API_KEY=" + key}); !errors.Is(err, session.ErrInvalid) || strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
}

func TestASessionKeepsItsDenyRulesAndNotItsAllowRules(t *testing.T) {
	cfg, _ := load(t, "model = 'openai/m'", "", nil)
	s, err := cfg.Settings(session.Settings{Allow: []string{"a"}, Deny: []string{"b", "c"}}, session.Settings{Deny: []string{"c", "d"}})
	if err != nil || s.Allow != nil || strings.Join(s.Deny, "") != "bcd" {
		t.Errorf("got %+v, %v", s, err)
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

func TestAModelFileTakesNothingFromTheLastModel(t *testing.T) {
	cfg, err := load(t, `llama_args = ["-c", 4096]`, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	var s session.Settings
	for i, step := range []struct {
		flags session.Settings
		want  string
	}{
		{session.Settings{Model: "llama/x", BaseURL: "http://h", LlamaArgs: []string{"--lora", "a"}}, "http://h [-c 4096 --lora a]"},
		{session.Settings{}, "http://h [-c 4096 --lora a]"},
		{session.Settings{Model: "llama/other.gguf"}, " [-c 4096]"},
		{session.Settings{LlamaArgs: []string{"--bogus"}}, " [-c 4096 --bogus]"},
		{session.Settings{LlamaArgs: []string{""}}, " [-c 4096]"},
	} {
		if s, err = cfg.Settings(s, step.flags); err != nil || fmt.Sprint(s.BaseURL, " ", s.LlamaArgs) != step.want {
			t.Errorf("step %d: got %+v, %v", i, s, err)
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
