package catalog

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
)

func TestEveryBuiltInRowIsWholeAndNamedOnce(t *testing.T) {
	rows := strings.Count(string(builtIn), "\n") - strings.Count("\n"+string(builtIn), "\n#")
	if got := len(New(t.TempDir(), nil).All()); got != rows || builtIn.date() == "" {
		t.Errorf("%d of %d rows are listed, and the date is %q", got, rows, builtIn.date())
	}
}

func TestAModelIsFoundUnderEachOfItsNames(t *testing.T) {
	c := New(t.TempDir(), nil)
	for name, input := range map[string]float64{
		"anthropic/claude-haiku-4-5": 1, "anthropic/claude-haiku-4-5-20251001": 1, "anthropic/claude-sonnet-5-5-20260901": 2,
		"openai/gpt-5.6-luna": 0.2, "openai/gpt-5.6-sol": 5, "openai-responses/gpt-6.2-sol-2026-11-17": 2, "gemini/models/gemini-3.1-pro-preview": 2,
		"openrouter/anthropic/claude-sonnet-5.5:nitro": 2, "azure/gpt-6.2-sol": 2, "azure/claude-opus-5-6": 4,
		"vertex/claude-opus-4-6@default": 5, "vertex/publishers/google/models/gemini-4-carbon": 4,
		"bedrock/global.anthropic.claude-sonnet-5-5": 2, "bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-5": 2.2,
		"openai/gpt-6.2-sol-unheard-of": 0, "ollama/gpt-6.2-sol": 0, "azure/my-deployment": 0, "openai/": 0,
	} {
		if got := c.Find(name); got.Input != input || got.Model != name {
			t.Errorf("%s: got %+v, want an input price of %v", name, got, input)
		}
	}
}

func TestALongPromptPricesTheWholeRequest(t *testing.T) {
	c := New(t.TempDir(), map[string]Entry{"openai/gpt-5.5": {Rates: Rates{Input: 1, Output: 1}}})
	for _, test := range []struct {
		entry Entry
		usage model.Usage
		want  float64
	}{
		{c.Find("openai/gpt-5.4"), model.Usage{Input: 272_000, Output: 1000}, 0.68 + 0.015},
		{c.Find("openai/gpt-5.4"), model.Usage{Input: 2000, CacheRead: 272_000, Output: 1000}, 0.01 + 0.136 + 0.0225},
		{c.Find("openai/gpt-5.4").InRegion(), model.Usage{Input: 300_000}, 1.65},
		{c.Find("gemini/gemini-3.1-pro-preview"), model.Usage{Input: 250_000}, 1},
		{c.Find("openai/gpt-5.5"), model.Usage{Input: 500_000}, 0.5}, // The person's price is for any length.
	} {
		if got := test.entry.Price(test.usage).Cost; got == nil || math.Abs(*got-test.want) > 1e-9 {
			t.Errorf("%s, %+v: want a cost of %v, and got %v", test.entry.Model, test.usage, test.want, *got)
		}
	}
	for name, want := range map[string]int{"openai/gpt-6.2-sol": 272_000, "gemini/gemini-2.5-pro": 200_000, "anthropic/claude-opus-5": 1_000_000} {
		if got := c.Find(name).CheapWindow(); got != want {
			t.Errorf("%s stays cheap up to %d, want %d", name, got, want)
		}
	}
}

func TestASavedTableWinsOnlyIfItIsNewerAndWhole(t *testing.T) {
	saved := func(year int) string {
		return string(Format(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), "a test", []Entry{{Model: "openai/gpt-4o", Rates: Rates{9, 9, 0, 1.25}}}))
	}
	for text, want := range map[string]float64{
		saved(2100): 9, saved(2020): 2.5, strings.TrimSuffix(saved(2100), "5\n"): 2.5,
		strings.Replace(saved(2100), " 9 ", " NaN ", 1): 2.5, "": 2.5, "rubbish\nopenai/gpt-4o 0 0 9 9 0 0\n": 2.5,
	} {
		home := t.TempDir()
		if err := os.WriteFile(filepath.Join(home, savedName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if c := New(home, nil); c.Find("openai/gpt-4o").Input != want || c.Find("openai/gpt-5.4").Input != 2.5 {
			t.Errorf("with %q, got %+v, want an input price of %v", text, c.Find("openai/gpt-4o"), want)
		}
	}
}

func TestAnnouncedPricesApplyFromTheirDay(t *testing.T) {
	const source = `{"sample_spec": {"max_input_tokens": "words"}, "gemini/m": {"litellm_provider": "gemini", "mode": "chat",
		"supports_function_calling": true, "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6,
		"scheduled_pricing": [{"effective_at": "2030-01-01T08:00:00Z", "input_cost_per_token": 2e-6}]}}`
	for year, want := range map[int]float64{2029: 1, 2031: 2} {
		got, err := FromLiteLLM([]byte(source), time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		if err != nil || len(got) != 1 || got[0].Input != want {
			t.Errorf("in %d: got %+v (%v), want an input price of %v", year, got, err, want)
		}
	}
}

// BenchmarkFind is what the catalogue adds to a start.
func BenchmarkFind(b *testing.B) {
	home := b.TempDir()
	for b.Loop() {
		New(home, nil).Find("openai/gpt-6.2-sol")
	}
}
