package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestTheCatalogueIsRefreshedOnlyOnRequestAndOnlyByAWholeTable(t *testing.T) {
	const table = `{"gpt-9": {"litellm_provider": "openai", "mode": "chat", "supports_function_calling": true, "max_input_tokens": 500000,
		"input_cost_per_token": 7e-6, "output_cost_per_token": 8e-6, "input_cost_per_token_above_300k_tokens": 9e-6}}`
	other := strings.Replace(table, "7e-6", "1e-6", 1)
	var fetches atomic.Int32
	source := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		body := map[string]string{"/good": table, "/html": "<html>", "/empty": "{}", "/half": other[:100], "/cut": other, "/stale": other}[r.URL.Path]
		switch r.URL.Path {
		case "/cut":
			rw.Header().Set("Content-Length", "9999")
		case "/stale":
			rw.Header().Set("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT")
		case "/huge":
			body = other + strings.Repeat(" ", 33<<20)
		case "/missing":
			rw.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(rw, body)
	}))
	t.Cleanup(source.Close)
	w := newWorld(t, say("Hello."))
	w.env["BELAY_MODELS_URL"] = source.URL + "/good"
	w.belay(0, run("all", "--model", "openai/gpt-9", "go")...)
	w.lacks(w.belay(0, "models").stdout, "gpt-9")
	w.equal("fetches", fetches.Load(), int32(0))

	w.has(w.belay(0, "models", "--refresh").stderr, "1 models")
	for path, want := range map[string]string{
		"/html": "not a whole table", "/half": "not a whole table", "/empty": "no model", "/cut": "cut short", "/stale": "2020-01-01", "/huge": "32 MiB", "/missing": "404",
	} {
		w.env["BELAY_MODELS_URL"] = source.URL + path
		w.has(w.belay(1, "models", "--refresh").stderr, "stays as it was", want)
	}
	w.equal("the model", w.belay(0, "models", "--json", "gpt-9").stdout,
		`{"model":"openai/gpt-9","context_window":500000,"input":7,"output":8,"tiers":[{"above":300000,"input":9,"output":8}]}`+"\n")
	w.has(w.belay(0, "models", "gpt-5.4").stdout, "openai/gpt-5.4 ", "5 in, 22.5 out above 272000")
}

func TestASessionCompactsBeforeTheDearerTierUnlessItIsGivenAWindow(t *testing.T) {
	for flag, compactions := range map[string]int{"--max-steps=9": 1, "--context-window=1000000": 0} {
		t.Run(flag, func(t *testing.T) {
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				if r.N < 2 { // The mock counts four bytes as a token.
					return reply{Text: strings.Repeat(fmt.Sprint(strings.Repeat("long", 500), " "), 130), Calls: []call{read(fmt.Sprint(r.N))}}
				}
				return say("Done.")
			})
			w.configure("[models.'openai/m']\ninput = 1\noutput = 1\ntiers = [{ above = 140000, input = 2, output = 2 }]")
			w.belay(0, run("all", "--model", "openai/m", flag, "go")...)
			w.equal("compactions", len(w.log("s").of("context.compacted")), compactions)
		})
	}
}

func TestABudgetCountsTheDearerTier(t *testing.T) {
	w := newWorld(t, calls(read("a")))
	w.configure("[models.'openai/m']\ninput = 1\noutput = 1\ntiers = [{ above = 10, input = 100000, output = 1 }]")
	w.belay(1, run("all", "--model", "openai/m", "--max-cost", "1", "go")...)
	w.equal("endings", w.log("s").endings(), "failed/max_cost")
}
