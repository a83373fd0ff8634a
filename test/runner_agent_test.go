package test

import (
	"maps"
	"os"
	"testing"
)

// The requests that run an agent are tested against the real ones, in test/real.

func TestRunnerSaysHowToInstallAnAgent(t *testing.T) {
	w := newWorld(t)
	w.env["PATH"] = w.dir
	for install, request := range map[string]args{
		"npm install -g @agentclientprotocol/claude-agent-acp": {"harness": "claude", "model": "claude-sonnet-4-6"},
		"npm install -g @agentclientprotocol/codex-acp":        {"harness": "codex"},
		"npm install -g pi-acp":                                {"backend": "rivet", "model": "openai/test"},
	} {
		request["prompt"] = "hi"
		w.has(w.runnerStdio(1, request).Error, install)
	}
}

func TestRunnerRefusesHarnessFiles(t *testing.T) {
	w := newWorld(t)
	w.configure("[agents.codex]\ncommand = ['/bin/sh']")
	file := func(harness, path string) args {
		return args{"harness": harness, "harnessFiles": []args{{"path": path, "content": "x"}}}
	}
	for _, c := range []struct {
		request args
		why     string
	}{
		{file("pi", ".pi/agent/settings.json"), "belay's own loop reads none"},
		{file("codex", "../outside"), "../outside"},
		{file("codex", "/outside"), "/outside"},
	} {
		maps.Copy(c.request, args{"prompt": "hi", "model": "openai/test"})
		w.has(w.runnerStdio(1, c.request).Error, c.why)
	}
}

func TestRunnerCountsRulesAmongHarnessFiles(t *testing.T) {
	w := newWorld(t)
	w.write("codex-acp", "") // This program is never started.
	w.must(os.Chmod(w.path("codex-acp"), 0o700))
	w.env["PATH"] = w.dir
	w.has(w.runnerStdio(1, args{
		"harness": "codex", "model": "openai/test", "prompt": "hi",
		"harnessFiles": []args{{"path": ".codex/rules/all.rules", "content": `prefix_rule(pattern=["rm"], decision="allow")`}},
	}, "--approve", "all", "--deny", "bash(rm)").Error, ".codex/rules", "cannot be enforced")
}
