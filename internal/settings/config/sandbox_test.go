package config

import (
	"slices"
	"testing"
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
}
