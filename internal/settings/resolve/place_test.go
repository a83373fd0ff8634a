package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

func load(t *testing.T, user, project string, env config.Env) (*config.Config, error) {
	t.Helper()
	home, dir := t.TempDir(), t.TempDir()
	err := errors.Join(
		os.WriteFile(filepath.Join(home, "config.toml"), []byte(user), 0o600),
		os.Mkdir(filepath.Join(dir, ".belay"), 0o700),
		os.WriteFile(filepath.Join(dir, ".belay", "config.toml"), []byte(project), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Paths{Home: home, Config: home}, env, dir)
}

// next gives the settings of a run that no server has.
func next(cfg *config.Config, sofar, flags session.Settings) (session.Settings, error) {
	got, err := Resolver{Config: cfg, CanConfine: confines}.Prompt(state.State{Settings: sofar}, settings.Of(flags))
	return got.Settings, err
}

func TestWhereRequestsGo(t *testing.T) {
	type settings = session.Settings
	const (
		url   = "http://own.test/v1"
		local = "model = 'openai/own'\nbase_url = '" + url + "'\n"
	)
	for name, c := range map[string]struct {
		user, project string
		env           config.Env
		sofar, flags  settings
		model, url    string // the model's start, and its endpoint
		warning       string
	}{
		"an OpenAI key":       {env: config.Env{"ANTHROPIC_API_KEY=k", "OPENAI_API_KEY=k"}, model: "openai/"},
		"an Anthropic key":    {env: config.Env{"OPENAI_API_KEY= ", "ANTHROPIC_API_KEY=k"}, model: "anthropic/"},
		"a Google key":        {env: config.Env{"GOOGLE_API_KEY=k"}, model: "gemini/"},
		"an OpenRouter key":   {env: config.Env{"OPENROUTER_API_KEY=k"}, model: "openrouter/"},
		"a Windows env file":  {env: config.Env{"BELAY_MODEL=openai/m\r", "OPENAI_BASE_URL=" + url + "\r"}, model: "openai/m", url: url},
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
			project: "model = 'gemini/b'", env: config.Env{"OPENAI_API_KEY=k", "GEMINI_API_KEY=k"}, model: "openai/", warning: "model is ignored",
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
			project: "model = 'anthropic/b'", env: config.Env{"OPENAI_API_KEY=k", "BELAY_BASE_URL=" + url},
			model: "openai/", url: url, warning: "model is ignored",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := load(t, c.user, c.project, c.env)
			if err != nil {
				t.Fatal(err)
			}
			got, err := next(cfg, c.sofar, c.flags)
			if err != nil || !strings.HasPrefix(got.Model, c.model) || got.BaseURL != c.url {
				t.Errorf("got %q at %q, %v; want %q at %q", got.Model, got.BaseURL, err, c.model, c.url)
			}
			if warned := strings.Join(cfg.Warnings, "\n"); !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
				t.Errorf("warnings: got %q, want %q", warned, c.warning)
			}
		})
	}
}

func TestASessionKeepsItsDenyRulesAndNotItsAllowRules(t *testing.T) {
	cfg, _ := load(t, "model = 'openai/m'", "", nil)
	s, err := next(cfg, session.Settings{Allow: []string{"a"}, Deny: []string{"b", "c"}}, session.Settings{Deny: []string{"c", "d"}})
	if err != nil || s.Allow != nil || strings.Join(s.Deny, "") != "bcd" {
		t.Errorf("got %+v, %v", s, err)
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
	} {
		if s, err = next(cfg, s, step.flags); err != nil || fmt.Sprint(s.BaseURL, " ", s.LlamaArgs) != step.want {
			t.Errorf("step %d: got %+v, %v", i, s, err)
		}
	}
}

const twoDaemons = `
[sandboxes.vm]
url = "https://vm.test"
token = "${VM_TOKEN}"
isolated = true
[sandboxes.desk]
url = "http://desk.test:2468"
`

func sandboxEnv() config.Env {
	return config.Env{"OPENAI_API_KEY=k", "VM_TOKEN=a-token-of-the-vm", "DAYTONA_API_KEY=a-key-for-daytona"}
}

func confines() error { return nil }

func TestWhereCommandsRun(t *testing.T) {
	type settings = session.Settings
	for name, c := range map[string]struct {
		user, project string
		sofar, flags  settings
		want          string // the sandbox and the mode, or part of the error
	}{
		"isolated":                 {flags: settings{Sandbox: "vm"}, want: "vm auto"},
		"not isolated":             {flags: settings{Sandbox: "desk", Approve: "auto"}, want: "desk ask"},
		"built in":                 {flags: settings{Sandbox: "daytona"}, want: "daytona auto"},
		"a session stays":          {sofar: settings{Sandbox: "vm"}, want: "vm auto"},
		"none is not kept":         {user: "sandbox = 'vm'", sofar: settings{Sandbox: "none"}, want: "vm auto"},
		"a project cannot send":    {project: "sandbox = 'daytona'", want: "os auto"},
		"nor bring home":           {user: "sandbox = 'vm'", project: "sandbox = 'os'", want: "vm auto"},
		"nor name one":             {project: "sandbox = 'x'\n[sandboxes.x]\nurl = 'http://x.test'", flags: settings{Sandbox: "x"}, want: "one of none, os, daytona, desk, vm"},
		"unknown":                  {user: "sandbox = 'x'", want: "config.toml:1: sandbox is"},
		"no checkpoints":           {flags: settings{Sandbox: "vm", NoCheckpoints: true}, want: "needs checkpoints"},
		"a daemon or Daytona":      {user: "[sandboxes.x]\nurl = 'http://x.test'\nimage = 'i'", want: "write a table like"},
		"an image is only a name":  {user: "[sandboxes.x]\nimage = \"i\\nRUN x\"", want: "must be a name"},
		"a missing token":          {user: "[sandboxes.x]\nurl = 'http://x.test'\ntoken = '${X}'", flags: settings{Sandbox: "x"}, want: "X is not set"},
		"belay's own name is kept": {user: "[sandboxes.os]\nurl = 'http://x.test'", want: "cannot be named"},
	} {
		var s settings
		cfg, err := load(t, c.user+twoDaemons, c.project, sandboxEnv())
		if err == nil {
			s, err = next(cfg, c.sofar, c.flags)
		}
		if got := s.Sandbox + " " + s.Approve; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestNoImportOrRequestChoosesALooserMachine(t *testing.T) {
	cfg, err := load(t, twoDaemons, "", sandboxEnv())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := (Resolver{Config: cfg, CanConfine: confines}).Import(session.Settings{Sandbox: "vm"}, settings.Layer{}); err != nil || got.Sandbox != "os" {
		t.Errorf("an import chose %s, %v", got.Sandbox, err)
	}
	const refused = "(refused)"
	for _, c := range [][3]string{ // the server's, the request's, and what holds
		{"os", "vm", "vm"}, {"os", "daytona", "daytona"}, {"os", "desk", refused}, {"none", "desk", "desk"}, {"desk", "desk", "desk"},
		{"vm", "", "vm"}, {"vm", "none", "vm"}, {"vm", "os", "vm"}, {"os", "none", "os"}, {"os", "other", refused},
	} {
		s, err := Resolver{cfg, &settings.Layer{Settings: session.Settings{Sandbox: c[0]}}, confines}.Create(settings.Of(session.Settings{Sandbox: c[1]}))
		if err != nil {
			s.Sandbox = ""
		}
		if got := cmp.Or(s.Sandbox, refused); got != c[2] {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}
