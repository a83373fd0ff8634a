package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/textfile"
)

// Source is where [Refresh] finds LiteLLM's table, unless it is told of a mirror.
const Source = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"

const (
	maxDownload   = 32 << 20 // The table has about 6 MB.
	downloadLimit = 2 * time.Minute
)

// Refresh downloads the table at source, or else at [Source], saves it in a home and
// says how many models it has. If it fails, what was there before stays in use.
func Refresh(ctx context.Context, home, source string) (int, error) {
	data, changed, err := download(ctx, cmp.Or(source, Source))
	if err != nil {
		return 0, err
	}
	entries, err := FromLiteLLM(bytes.TrimPrefix(data, []byte("\ufeff")), time.Now())
	if err != nil {
		return 0, err
	}
	text := Format(changed, "LiteLLM's table (MIT, Berri AI)", entries)
	if day := table(text).date(); day < builtIn.date() {
		return 0, fmt.Errorf("its data is from %s, and belay's own from %s", day, builtIn.date())
	}
	return len(entries), textfile.Replace(filepath.Join(home, savedName), text, 0o600)
}

// download also gives the time at which the document last changed, as far as that is known.
func download(ctx context.Context, source string) (data []byte, changed time.Time, err error) {
	defer func() {
		if wrapper, ok := errors.AsType[*url.Error](err); ok { // The wrapper quotes the URL, which may hold a token.
			err = wrapper.Err
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, changed, err
	}
	req.Header.Set("User-Agent", "belay")
	resp, err := (&http.Client{Transport: outbound.Transport(), Timeout: downloadLimit}).Do(req)
	if err != nil {
		return nil, changed, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, changed, fmt.Errorf("the source answered with HTTP %d", resp.StatusCode)
	}
	tooLarge := fmt.Errorf("it is over the limit of %d MiB", maxDownload>>20)
	if resp.ContentLength > maxDownload {
		return nil, changed, tooLarge
	}
	if data, err = io.ReadAll(io.LimitReader(resp.Body, maxDownload+1)); err != nil {
		return nil, changed, fmt.Errorf("the download was cut short: %w", err)
	}
	if len(data) > maxDownload {
		return nil, changed, tooLarge
	}
	changed = time.Now()
	if modified, err := http.ParseTime(resp.Header.Get("Last-Modified")); err == nil && modified.Before(changed) {
		changed = modified
	}
	return data, changed, nil
}

// FromLiteLLM reads LiteLLM's table of prices, as they are at a time. It takes the priced
// models that call tools, at the providers that belay has built in. OpenRouter's are left out:
// the table has few of them, and OpenRouter reports what each request cost.
func FromLiteLLM(data []byte, now time.Time) ([]Entry, error) {
	var records map[string]record
	if err := json.Unmarshal(data, &records); err != nil {
		return nil, fmt.Errorf("it is not a whole table in LiteLLM's format: %w", err)
	}
	entries := map[string]Entry{}
	// Where two keys give one name, the later has the provider's prefix and is the better kept.
	for _, key := range slices.Sorted(maps.Keys(records)) {
		r := records[key]
		name := r.name(key)
		if name == "" || !Listable(name) || !r.isForAgents() {
			continue
		}
		if e := r.at(now).entry(name); e.Valid() && e.known() {
			entries[name] = e
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("it lists no model of a provider that belay knows")
	}
	return slices.Collect(maps.Values(entries)), nil
}

// Listable reports whether a name can stand in a table, and is that of a model for text which belay can call.
func Listable(name string) bool {
	const longest = 200
	isOdd := func(r rune) bool { return r <= ' ' || r > '~' }
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	if strings.HasPrefix(name, "bedrock/") && !has("anthropic.", "openai.") {
		return false
	}
	return len(name) <= longest && !strings.ContainsFunc(name, isOdd) &&
		!has("/ft:", ":batch", "@default", "audio", "realtime", "-tts", "-search-", "deep-research", "computer-use", "robotics")
}

// record is one of the table's models. The names of its prices hold the sizes of their tiers, so it is no struct.
type record map[string]any

func (r record) number(field string) float64 {
	n, _ := r[field].(float64)
	return n
}

func (r record) isForAgents() bool {
	return (r["mode"] == "chat" || r["mode"] == "responses") && r["supports_function_calling"] == true
}

// name gives belay's name for the model with a key, or "".
func (r record) name(key string) string {
	theirs, _ := r["litellm_provider"].(string)
	theirs, _, _ = strings.Cut(theirs, "-") // Vertex has several, such as vertex_ai-anthropic_models.
	ours := map[string]string{
		"openai": "openai", "anthropic": "anthropic", "gemini": "gemini", "vertex_ai": "vertex",
		"azure": "azure", "azure_ai": "azure", "bedrock": "bedrock", "bedrock_converse": "bedrock",
	}[theirs]
	id := strings.TrimPrefix(key, theirs+"/")
	if ours == "" || strings.Contains(id, "/") { // A further slash stands for a region or a plan, and is in no ID.
		return ""
	}
	return ours + "/" + id
}

// at applies the announced changes of price that have come into force.
func (r record) at(now time.Time) record {
	changes, _ := r["scheduled_pricing"].([]any)
	for _, change := range changes {
		prices, _ := change.(map[string]any)
		if from, err := time.Parse(time.RFC3339, fmt.Sprint(prices["effective_at"])); err == nil && !from.After(now) {
			maps.Copy(r, prices)
		}
	}
	return r
}

func (r record) entry(name string) Entry {
	e := Entry{
		Model: name, ContextWindow: int(r.number("max_input_tokens")), Rates: r.rates(""),
		Regional: cmp.Or(r.number("regional_endpoint_uplift_multiplier"), r.number("regional_processing_uplift_multiplier_eu")),
	}
	for field := range r {
		var thousands int
		_, _ = fmt.Sscanf(field, "input_cost_per_token_above_%dk", &thousands) // The number stays 0 for any other field.
		suffix := fmt.Sprintf("_above_%dk_tokens", thousands)
		if field != "input_cost_per_token"+suffix {
			continue
		}
		// A price that the tier does not give stays as it is.
		dearer := Entry{Rates: e.Rates}.under(Entry{Rates: r.rates(suffix)}).Rates
		if dearer != e.Rates {
			e.Tiers = append(e.Tiers, Tier{Above: thousands * 1000, Rates: dearer})
		}
	}
	slices.SortFunc(e.Tiers, func(a, b Tier) int { return a.Above - b.Above })
	return e
}

func (r record) rates(suffix string) Rates {
	return Rates{
		Input: r.number("input_cost_per_token" + suffix), Output: r.number("output_cost_per_token" + suffix),
		CacheRead: r.number("cache_read_input_token_cost" + suffix), CacheWrite: r.number("cache_creation_input_token_cost" + suffix),
	}.times(1e6)
}
