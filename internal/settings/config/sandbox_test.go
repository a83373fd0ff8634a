package config

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/session"
)

const twoDaemons = `
[sandboxes.vm]
url = "https://vm.test"
token = "${VM_TOKEN}"
isolated = true
[sandboxes.desk]
url = "http://desk.test:2468"
`

func sandboxEnv() Env {
	return Env{"OPENAI_API_KEY=k", "VM_TOKEN=a-token-of-the-vm", "DAYTONA_API_KEY=a-key-for-daytona"}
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
			s, _ = cfg.Settings(c.sofar, c.flags)
			s, _, _ = Confine(s, confines)
			s, err = cfg.Place(s)
		}
		if got := s.Sandbox + " " + s.Approve; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOnlyTheUserSaysWhereASandboxIs(t *testing.T) {
	cfg, err := load(t, twoDaemons, "[sandboxes.vm]\nurl = 'http://elsewhere.test'", sandboxEnv())
	if err != nil {
		t.Fatal(err)
	}
	if vm, _ := cfg.Sandbox("vm"); vm.URL != "https://vm.test" || vm.Token != "a-token-of-the-vm" || len(cfg.Warnings) != 1 {
		t.Errorf("got %+v, with the warnings %q", vm, cfg.Warnings)
	}
	if left := sandboxEnv().Without(cfg.Secrets); len(left) > 0 || !slices.Contains(sandboxEnv().Secrets(), "a-key-for-daytona") {
		t.Errorf("commands get %q", left)
	}
	if sofar, _ := cfg.Imported(session.Settings{Sandbox: "vm"}, session.Settings{}); sofar.Sandbox != "" {
		t.Errorf("an import chose %s", sofar.Sandbox)
	}
	const refused = "(refused)"
	for _, c := range [][3]string{ // the server's, the request's, and what holds
		{"os", "vm", "vm"}, {"os", "daytona", "daytona"}, {"os", "desk", refused}, {"none", "desk", "desk"}, {"desk", "desk", "desk"},
		{"vm", "", "vm"}, {"vm", "none", "vm"}, {"vm", "os", "vm"}, {"os", "none", "os"}, {"os", "other", refused},
	} {
		s, _, err := cfg.Admit(session.Settings{Sandbox: c[0]}, session.Settings{}, session.Settings{Sandbox: c[1]}, false, confines)
		if err != nil {
			s.Sandbox = ""
		}
		if got := cmp.Or(s.Sandbox, refused); got != c[2] {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}
