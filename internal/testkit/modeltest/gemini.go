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

// Gemini is the Gemini API's streamGenerateContent. A model whose ID starts with
// gemini-1 or gemini-2 gets that version's rules, and any other model gets Gemini 3's.
// Its signatures are tied to the kind of part that they came on, not to a model.
var Gemini = Dialect{base: "/v1beta", path: "/models/*:streamGenerateContent", parse: parseGemini, render: renderGemini}

var geminiName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)

type geminiConfig struct {
	MaxOutput int `json:"maxOutputTokens"`
	Thinking  struct {
		Show   bool   `json:"includeThoughts"`
		Level  string `json:"thinkingLevel"`
		Budget *int   `json:"thinkingBudget"`
	} `json:"thinkingConfig"`
}

func parseGemini(r *http.Request, body []byte) (Request, error) {
	if r.URL.Query().Get("alt") != "sse" || r.URL.Query().Has("key") {
		return Request{}, errors.New("the query must hold alt=sse and no key")
	}
	var wire struct {
		System   json.RawMessage   `json:"systemInstruction"`
		Tools    json.RawMessage   `json:"tools"`
		Config   geminiConfig      `json:"generationConfig"`
		Contents []json.RawMessage `json:"contents"`
	}
	if err := geminiDecode(body, &wire); err != nil {
		return Request{}, fmt.Errorf("the body: %w", err)
	}
	h := geminiHistory{old: strings.Contains(r.URL.Path, "/gemini-1") || strings.Contains(r.URL.Path, "/gemini-2")}
	if err := wire.Config.validate(h.old); err != nil {
		return Request{}, fmt.Errorf("generationConfig: %w", err)
	}
	tools, err := geminiTools(wire.Tools)
	if err != nil {
		return Request{}, fmt.Errorf("tools: %w", err)
	}
	if err := h.system(wire.System); err != nil {
		return Request{}, fmt.Errorf("systemInstruction: %w", err)
	}
	for i, raw := range wire.Contents {
		if err := h.add(raw); err != nil {
			return Request{}, fmt.Errorf("content %d: %w", i, err)
		}
	}
	return Request{Tools: tools, Messages: h.messages, MaxOutput: wire.Config.MaxOutput, rawTools: wire.Tools}, h.end()
}

// geminiDecode refuses unknown fields, as the API does.
func geminiDecode(data []byte, v any) error {
	if !json.Valid(data) {
		return errors.New("invalid JSON")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return d.Decode(v)
}

func (c geminiConfig) validate(old bool) error {
	switch t := c.Thinking; {
	case c.MaxOutput < 0:
		return errors.New("maxOutputTokens is negative")
	case t.Level != "" && (old || t.Budget != nil):
		return errors.New("thinkingLevel is for Gemini 3, and never with thinkingBudget")
	case !slices.Contains([]string{"", "MINIMAL", "LOW", "MEDIUM", "HIGH"}, strings.ToUpper(t.Level)):
		return fmt.Errorf("unknown thinkingLevel %q", t.Level)
	case t.Budget != nil && (*t.Budget < -1 || *t.Budget > 32768):
		return errors.New("thinkingBudget is out of range")
	case t.Budget != nil && *t.Budget == 0 && t.Show:
		return errors.New("includeThoughts needs thinking to be on")
	}
	return nil
}

func geminiTools(raw []byte) (names []string, err error) {
	if raw == nil {
		return nil, nil
	}
	var sets []struct {
		Functions []struct {
			Name        string `json:"name"`
			Description string `json:"description"`
			Schema      object `json:"parametersJsonSchema"`
		} `json:"functionDeclarations"`
	}
	if err := geminiDecode(raw, &sets); err != nil {
		return nil, err
	}
	for _, set := range sets {
		if len(set.Functions) == 0 {
			return nil, errors.New("a tool declares no function")
		}
		for _, f := range set.Functions {
			switch {
			case !geminiName.MatchString(f.Name) || slices.Contains(names, f.Name):
				return nil, fmt.Errorf("invalid or duplicate tool name %q", f.Name)
			case f.Schema != nil && f.Schema["type"] != "object":
				return nil, fmt.Errorf("the schema of %s is not for an object", f.Name)
			}
			names = append(names, f.Name)
		}
	}
	return names, nil
}
