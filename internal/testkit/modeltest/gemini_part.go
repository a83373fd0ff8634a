package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These are the signatures that the server gives out, in base64, and a placeholder that stands for any.
const (
	geminiCallSignature = "Y2FsbCBzaWduYXR1cmU="
	geminiTextSignature = "dGV4dCBzaWduYXR1cmU="
	geminiSkipSignature = "skip_thought_signature_validator"
)

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text      *string     `json:"text"`
	Thought   bool        `json:"thought"`
	Signature string      `json:"thoughtSignature"`
	Image     *geminiBlob `json:"inlineData"`
	Call      *struct {
		ID   string          `json:"id"`
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	} `json:"functionCall"`
	Result *struct {
		ID       string `json:"id"`
		Name     string `json:"name"`
		Response object `json:"response"`
		Parts    []struct {
			Image geminiBlob `json:"inlineData"`
		} `json:"parts"`
	} `json:"functionResponse"`
}

type geminiBlob struct {
	MediaType string `json:"mimeType"`
	Data      []byte `json:"data"`
}

func (b geminiBlob) validate() error {
	if len(b.Data) == 0 || !slices.Contains([]string{"image/png", "image/jpeg", "image/webp", "application/pdf"}, b.MediaType) {
		return fmt.Errorf("an image of type %q is empty or unsupported", b.MediaType)
	}
	return nil
}

func (b geminiBlob) mark() string {
	if b.MediaType == "application/pdf" {
		return "[pdf]"
	}
	return "[image]"
}

func parseGeminiContent(raw []byte) (geminiContent, error) {
	var c geminiContent
	if err := geminiDecode(raw, &c); err != nil {
		return c, err
	}
	if len(c.Parts) == 0 {
		return c, errors.New("there are no parts")
	}
	for i, p := range c.Parts {
		if err := p.validate(c.Role == "model"); err != nil {
			return c, fmt.Errorf("part %d: %w", i, err)
		}
	}
	return c, nil
}

func (p geminiPart) validate(fromModel bool) error {
	set := slices.DeleteFunc([]bool{p.Text != nil, p.Image != nil, p.Call != nil, p.Result != nil}, func(is bool) bool { return !is })
	genuine := p.Call != nil && p.Signature == geminiCallSignature || p.Text != nil && !p.Thought && p.Signature == geminiTextSignature
	switch {
	case len(set) != 1:
		return errors.New("a part must hold exactly one kind of data")
	case fromModel && p.Result != nil, !fromModel && (p.Call != nil || p.Thought || p.Signature != ""):
		return errors.New("the part does not belong to its role")
	case p.Signature != "" && p.Signature != geminiSkipSignature && !genuine:
		return errors.New("corrupted thought signature")
	case p.Text != nil && *p.Text == "" && p.Signature == "":
		return errors.New("empty text")
	case p.Image != nil:
		return p.Image.validate()
	case p.Call != nil && !geminiName.MatchString(p.Call.Name):
		return fmt.Errorf("invalid tool name %q", p.Call.Name)
	case p.Call != nil && p.Call.Args != nil && p.Call.Args[0] != '{':
		return fmt.Errorf("the arguments are not a JSON object: %s", p.Call.Args)
	case p.Result != nil && p.Result.Response == nil:
		return errors.New("a result has no response")
	}
	return nil
}

// message gathers every part but the results into one message.
func (c geminiContent) message(role string, raw []byte) Message {
	m := Message{Role: role, Raw: raw}
	var texts []string
	for _, p := range c.Parts {
		switch {
		case p.Call != nil:
			m.Calls = append(m.Calls, Call{ID: p.Call.ID, Tool: p.Call.Name, Input: string(p.Call.Args)})
		case p.Image != nil:
			texts = append(texts, p.Image.mark())
		case p.Text == nil || *p.Text == "":
		case p.Thought:
			m.Reasoning += *p.Text
		default:
			texts = append(texts, *p.Text)
		}
	}
	m.Content = strings.Join(texts, "\n")
	return m
}
