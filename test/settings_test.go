package test

import (
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func agreeable(modeltest.Request) reply { return say("ok") }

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
