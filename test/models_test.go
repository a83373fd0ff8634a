package test

import (
	"bytes"
	"fmt"
	"image"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/belay/belay/internal/testkit/modeltest"
)

type priced struct {
	Type  string
	Usage struct {
		Input, Output float64
		Cost          *float64
		Estimated     bool `json:"cost_estimated"`
	}
}

func TestTheCatalogueIsListedAndOverridden(t *testing.T) {
	w := newWorld(t)
	w.configure("[models.\"openai/gpt-4o\"]\ninput = 7\n\n[models.\"ollama/mine\"]\ncontext_window = 4096\n")
	w.has(w.belay(0, "models").stdout, "anthropic/claude", "ollama/mine", "4096", "openai/gpt-4o ", "128000", " 7 ", " 10 ")
	w.equal("one model", w.belay(0, "models", "--json", "mine").stdout, `{"model":"ollama/mine","context_window":4096}`+"\n")
	for _, bad := range []string{"[models.nobody]\ninput = 1", "[models.'openai/m']\ninptu = 1", "[models.'openai/m']\ninput = -1", "models = 3"} {
		w.configure("# mine\n" + bad)
		w.has(w.belay(2, "models").stderr, "config.toml:2: ", "context_window")
	}
}

func TestCostIsEstimatedOrUnknownAndLimitsATurn(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply { return calls(read(fmt.Sprint(r.N))) })
	w.configure("[models.'openai/m']\ninput = 1000\noutput = 2000\n")
	lines := decodeLines[priced](w, w.belay(1, run("all", "--json", "--model", "openai/m", "--max-cost", "2", "go")...).stdout)
	u := lines[len(lines)-1].Usage
	if want := u.Input/1000 + u.Output/500; u.Cost == nil || !u.Estimated || *u.Cost < 2 || *u.Cost < want*0.999 || *u.Cost > want*1.001 {
		t.Errorf("got %+v, want an estimate of %v", u, want)
	}
	w.equal("requests", len(w.model.Requests()), 2)

	w.has(w.belay(1, run("all", "--model", "openai/unlisted", "--max-cost", "2", "go")...).stderr, "cost is not known")
	w.equal("endings", w.log("s").endings(), "failed/max_cost, failed/max_cost")
}

func TestANamedEndpoint(t *testing.T) {
	const key, team = "acme-key-0123456789", "team-7f3a9c21e8d4"
	w := newWorld(t, reply{Status: 503}, calls(bash("env; cat notes")), say("done"))
	w.env["ACME"], w.env["TEAM"] = key, team
	w.write("notes", "the key is "+key)
	w.configure(fmt.Sprintf(`model = "acme/big"
fallback = ["acme/small"]
retries = 0
[providers.acme]
base_url = %q
key_env = "ACME"
[providers.acme.headers]
X-Team = "id=${TEAM}"
`, w.model.URL))
	w.env["BELAY_BASE_URL"] = w.model.URL + "/not-for-acme"
	w.belay(0, "run", "--session=s", "--approve=all", "go")
	sent := w.model.Requests()[1]
	w.has(sent.Header.Get("Authorization")+" "+sent.Header.Get("X-Team")+" "+string(sent.Body), "Bearer "+key, "id="+team, `"model":"small"`)
	w.has(w.seen(), "the key is")
	w.lacks(w.seen()+w.belay(0, "log", "--json", "s").stdout, key, team, "ACME=")

	delete(w.env, "TEAM")
	w.has(w.belay(2, "run", "go").stderr, "X-Team", "TEAM is not set")
	w.has(w.belay(2, "run", "--model", "acne/big", "go").stderr, "acne/big", "acme, openai")
	for text, want := range map[string]string{
		"[providers.openai]\nbase_url = 'http://x'":                   "belay's own",
		"[providers.a]\nbase_url = 'http://x'\nkey_env = 'sk-abc-12'": "not the key",
		"[providers.a]\nbase_url = 'http://x'\napi = 'soap'":          "anthropic",
		"[providers]\na = { base_url = 'http://x', kye = 1 }":         `unknown key "kye"`,
		"[providers.a]\nurl = 'http://x'":                             "base_url",
		"fallback = ['nobody/m']":                                     "nobody/m",
	} {
		w.configure("# mine\n" + text)
		w.has(w.belay(2, "run", "go").stderr, "config.toml:2: ", want)
	}
}

func TestImagesInPrompts(t *testing.T) {
	refusal := reply{Status: 400, Body: `{"error":{"message":"this model does not support image input"}}`}
	w := newWorld(t, say("a square"), say("another"), refusal, say("done"))
	var wide bytes.Buffer
	w.must(bmp.Encode(&wide, image.NewGray(image.Rect(0, 0, 2400, 8))))
	w.write("shot.png", wide.String())
	w.belay(0, run("all", "--image", "shot.png", "what is it")...)
	w.has(string(w.model.Requests()[0].Body), "what is it", "data:image/png;base64,")
	w.belay(0, "queue", "s", "--image", "shot.png", "and this")
	w.belay(0, "resume", "s")
	w.has(w.seen(), "what is it", "[image]", "and this", "[image]")
	w.equal("the prefix", w.model.Requests()[1].Extends(w.model.Requests()[0]), nil)

	w.belay(0, run("all", "go on")...)
	w.has(w.seen(), "what is it", "image is not shown")
	w.write("notes.png", "text")
	w.has(w.belay(2, run("all", "--image", "notes.png", "go")...).stderr, "image 1", "not a PNG")
	w.has(w.belay(2, run("all", "--image", "missing.png", "go")...).stderr, "missing.png")
}

func TestUsageOfTurnsAndSession(t *testing.T) {
	w := newWorld(t, reply{Text: "one two", Cached: 100}, say("three"), say("four"), say("five"))
	w.configure("[models.'openai/m']\ninput = 1\noutput = 2\n")
	w.belay(0, run("all", "--model", "openai/m", "go")...)
	w.belay(0, run("all", "go")...)
	w.has(w.belay(0, "usage", "s").stdout, " 1 ", " 100 ", " 2 ", "about $", " 2 ", " 1 ", "about $", "all", " 100 ", " 3 ", "about $")
	w.belay(0, run("all", "--model", "openai/unlisted", "go")...)
	w.has(w.belay(0, "usage", "--json", "s").stdout, `"total"`, `"output":4`, `"cost":null`, `"turns"`, `"cost_estimated":true`)
	w.configure("[models.'openai/unlisted']\ninput = 0\noutput = 0\n")
	w.has(w.belay(0, run("all", "go")...).stderr, "about $0.0000")
}
