package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func agreeable(modeltest.Request) reply { return say("ok") }

func TestSettingsAreLayered(t *testing.T) {
	w := scriptedWorld(t, agreeable)
	uses := func(model string, flags ...string) {
		t.Helper()
		w.belay(0, append([]string{"run", "--approve", "none", "hi"}, flags...)...)
		w.has(string(w.lastRequest().Body), `"model":"`+model)
	}
	uses("gpt-")
	w.configure(`model = "openai/user"`)
	uses("user", "--session", "s")
	w.write(".git/HEAD", "")
	w.write("sub/file", "")
	w.write(".belay/config.toml", `model = "openai/project"`)
	uses("project", "--dir", "sub")
	w.env["BELAY_MODEL"] = "openai/environment"
	uses("environment")
	uses("flag", "--model", "openai/flag")
	uses("user", "--session", "s")
}

func TestPlatformFolders(t *testing.T) {
	w := newWorld(t, say("ok"))
	delete(w.env, "BELAY_HOME")
	w.env["XDG_DATA_HOME"], w.env["XDG_CONFIG_HOME"] = filepath.Join(w.root, "data"), filepath.Join(w.root, "config")
	w.write("../config/belay/config.toml", `model = "openai/mine"`)
	w.belay(0, run("none", "hi")...)
	w.equal("the model", w.log("s")[0].Model, "openai/mine")
	w.has(w.read("../data/belay/belay.db"), "SQLite")
}

func TestOnlyTheUserLoosensThePolicy(t *testing.T) {
	w := newWorld(t, say("ok"), calls(write("a", "x")))
	w.configure(`approve = "ask"`)
	w.write(".belay/config.toml", `approve = "all"`)
	w.belay(0, run("all", "first")...)
	w.has(w.belay(3, "run", "--session", "s", "second").stderr, "approve is ignored")
}

func TestEachProviderGetsItsOwnKey(t *testing.T) {
	w := newWorld(t)
	w.model = modeltest.NewFor(t, modeltest.Anthropic, func(modeltest.Request) reply { return say("ok") })
	w.env["ANTHROPIC_API_KEY"] = "dummy-key-for-anthropic"
	w.belay(0, run("none", "--model", "anthropic/some-model", "--base-url", w.model.URL, "hi")...)
	w.equal("the key", w.lastRequest().Header.Get("X-Api-Key"), "dummy-key-for-anthropic")
	w.equal("the key is stored", w.stored("dummy-key"), false)
}

func TestNoModel(t *testing.T) {
	w := newWorld(t)
	delete(w.env, "OPENAI_API_KEY")
	delete(w.env, "OPENAI_BASE_URL")
	message := w.belay(2, "run", "hi").stderr
	w.has(message, "OPENAI_API_KEY", "--base-url")
	w.equal("lines", strings.Count(message, "\n"), 2)
	w.equal("sessions", w.sessions(), "")
}

func TestAWrongSettingIsNamedAndLosesNothing(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")), say("done"))
	w.belay(3, run("ask", "go")...)
	w.configure("retries = 1\nmdoel = 'openai/m'\n")
	w.belay(0, "approve", w.approval())
	w.has(w.belay(2, "resume", "s").stderr, filepath.Join(w.home, "config.toml")+":2", `unknown key "mdoel"`)

	w.configure("")
	w.write(".belay/config.toml", "\n\nretries = 'many'\n")
	w.has(w.belay(2, "resume", "s").stderr, w.path(".belay/config.toml")+":3", "many")

	w.write(".belay/config.toml", "")
	w.env["BELAY_APPROVE"] = "yes"
	w.has(w.belay(2, "resume", "s").stderr, "BELAY_APPROVE", `"yes"`)

	delete(w.env, "BELAY_APPROVE")
	w.belay(0, "resume", "s")
	w.equal("statuses", w.settled().statuses(), "ok")
}
