package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Anthropic is the Messages API. It signs thinking for the model that was asked
// and, as the newest models do, for the prompt before it if the model's ID has
// the version 5-1 or 5-5. The reasoning "[redacted]" is sent as a redacted block.
var Anthropic = Dialect{base: "/v1", path: "/messages", parse: parseAnthropic, render: renderAnthropic}

var (
	anthropicMarker   = regexp.MustCompile(`,"cache_control":\{[^}]*\}|"cache_control":\{[^}]*\},`)
	anthropicAdaptive = regexp.MustCompile(`claude-[a-z]+-(4-[6-9]|5)\b`)
	anthropicNoBudget = regexp.MustCompile(`claude-[a-z]+-(4-[7-9]|5)\b`)
	anthropicAlwaysOn = regexp.MustCompile(`claude-(fable|mythos|opus-5-5|sonnet-5-5)`)
)

type anthropicRequest struct {
	Model     string            `json:"model"`
	Stream    bool              `json:"stream"`
	MaxTokens int               `json:"max_tokens"`
	Tools     json.RawMessage   `json:"tools"`
	System    json.RawMessage   `json:"system"`
	Messages  []json.RawMessage `json:"messages"`
	Thinking  struct {
		Type    string `json:"type"`
		Budget  int    `json:"budget_tokens"`
		Display string `json:"display"`
	} `json:"thinking"`
	Output struct {
		Effort string `json:"effort"`
	} `json:"output_config"`
}

// anthropicDecode refuses unknown fields, as the API does.
func anthropicDecode(raw []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

func anthropicUnmarked(raw []byte) []byte { return anthropicMarker.ReplaceAll(raw, nil) }

func parseAnthropic(r *http.Request, body []byte) (Request, error) {
	if r.Header.Get("Anthropic-Version") == "" {
		return Request{}, errors.New("the anthropic-version header is missing")
	}
	if !json.Valid(body) {
		return Request{}, errors.New("the body is not JSON")
	}
	var wire anthropicRequest
	if err := anthropicDecode(body, &wire); err != nil {
		return Request{}, fmt.Errorf("the body: %w", err)
	}
	if err := wire.checkSettings(); err != nil {
		return Request{}, err
	}
	h := anthropicHistory{model: wire.Model, seen: map[string]bool{}}
	h.req = Request{MaxOutput: wire.MaxTokens, rawTools: anthropicUnmarked(wire.Tools)}
	if err := h.tools(wire.Tools); err != nil {
		return Request{}, fmt.Errorf("tools: %w", err)
	}
	if err := h.system(wire.System); err != nil {
		return Request{}, fmt.Errorf("system: %w", err)
	}
	for i, raw := range wire.Messages {
		if err := h.add(raw); err != nil {
			return Request{}, fmt.Errorf("message %d: %w", i, err)
		}
	}
	switch {
	case len(h.open) > 0:
		return Request{}, fmt.Errorf("call %q has no result", h.open[0])
	case h.last != "user":
		return Request{}, errors.New("the last message is not from the user")
	case h.markers > 4:
		return Request{}, fmt.Errorf("%d cache breakpoints, of at most 4", h.markers)
	case wire.Thinking.Type == "enabled" && h.opening != "" && !strings.HasSuffix(h.opening, "thinking"):
		return Request{}, fmt.Errorf("thinking is enabled, but the turn in progress opens with %s", h.opening)
	}
	return h.req, nil
}

func (w *anthropicRequest) checkSettings() error {
	// An ID that is not Claude's stands for a model that takes every form.
	old := strings.Contains(w.Model, "claude-") && !anthropicAdaptive.MatchString(w.Model) && !anthropicAlwaysOn.MatchString(w.Model)
	supported := map[string]bool{
		"":              true,
		"enabled":       !anthropicNoBudget.MatchString(w.Model),
		"adaptive":      !old,
		"disabled":      !anthropicAlwaysOn.MatchString(w.Model),
		"between_tools": strings.Contains(w.Model, "sonnet-5-5"),
	}
	switch t := w.Thinking; {
	case w.Model == "" || !w.Stream || w.MaxTokens < 1:
		return errors.New("a request must name a model, ask for a stream and set max_tokens")
	case !supported[t.Type]:
		return fmt.Errorf("%s does not support thinking of type %q", w.Model, t.Type)
	case t.Type == "enabled" && (t.Budget < 1024 || t.Budget >= w.MaxTokens), t.Type != "enabled" && t.Budget != 0:
		return fmt.Errorf("a budget of %d with thinking %s and max_tokens %d", t.Budget, t.Type, w.MaxTokens)
	case !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, w.Output.Effort):
		return fmt.Errorf("unknown effort %q", w.Output.Effort)
	}
	return nil
}

func (h *anthropicHistory) tools(raw []byte) error {
	if raw == nil {
		return nil
	}
	var tools []struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Schema      object         `json:"input_schema"`
		Cache       map[string]any `json:"cache_control"`
	}
	if err := anthropicDecode(raw, &tools); err != nil {
		return err
	}
	for _, t := range tools {
		switch {
		case !validName.MatchString(t.Name), slices.Contains(h.req.Tools, t.Name):
			return fmt.Errorf("invalid or duplicate tool name %q", t.Name)
		case t.Schema["type"] != "object", t.Schema["anyOf"] != nil, t.Schema["oneOf"] != nil, t.Schema["allOf"] != nil:
			return fmt.Errorf("the schema of %s is not a plain object", t.Name)
		case t.Cache != nil:
			h.markers++
		}
		h.req.Tools = append(h.req.Tools, t.Name)
	}
	return nil
}
