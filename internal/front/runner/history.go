package runner

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/model"
)

type message struct {
	Role    string
	Content content
}

type content []block

type block struct {
	Type, Text                    string
	Data, MimeType, URI, Filename string
	ToolCallID, ToolName          string
	Input, Output                 json.RawMessage
	IsError                       bool
}

// UnmarshalJSON takes a string as one block of text.
func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var text strings.Builder
	for _, b := range c {
		if b.Type == "text" {
			text.WriteString(b.Text)
		}
	}
	return text.String()
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// speaks reports whether a message is a person's, and more than answers to calls.
func (m message) speaks() bool {
	return m.Role == "user" && (!blank(m.Content.text()) ||
		slices.ContainsFunc(m.Content, func(b block) bool { return b.Type == "image" || b.Type == "attachment" }))
}

// conversation is a request's messages, sorted into what is new and what is history.
type conversation struct {
	text    string // text is what the person says now, and is empty if the request only answers calls.
	images  []model.Image
	history []message
	answers []answer
}

func (q *request) conversation() (c conversation, err error) {
	c.history = q.Messages
	if q.isB() {
		c.answers = answersIn(q.Messages)
	}
	last := len(q.Messages) - 1
	for last >= 0 && !q.Messages[last].speaks() {
		last--
	}
	endsWithPrompt := last >= 0 && last == len(q.Messages)-1 && q.Messages[last].Content.text() == q.Prompt
	endsWithAnswer := len(c.answers) > 0 && c.answers[len(c.answers)-1].message > last
	switch {
	case !blank(q.Prompt) && !endsWithPrompt:
		c.text = q.Prompt
	case endsWithAnswer:
	case last < 0:
		err = errors.New("there is no user message to send: give a prompt, or messages with text")
	default:
		c.text, c.images, err = q.Messages[last].Content.prompt()
		c.history = slices.Delete(slices.Clone(q.Messages), last, last+1)
	}
	return c, err
}

func (c content) prompt() (text string, images []model.Image, _ error) {
	text = c.text()
	for _, b := range c {
		switch {
		case b.Type == "attachment":
			return "", nil, errors.New("an attachment is not supported, because it is kept by Agenta's /sessions API; send an image block with data")
		case b.Type == "resource" && b.contents() != "":
			text += "\n[resource: " + b.URI + "]\n" + b.contents()
		case b.Type == "image" || b.Type == "resource" && b.Data != "":
			image, err := b.image()
			if err != nil {
				return "", nil, err
			}
			images = append(images, image)
		case b.Type == "resource":
			text += "\n[resource: " + b.URI + "]"
		}
	}
	if blank(text) {
		text = "[image]"
	}
	return text, images, nil
}

// contents gives a resource's data if it is text, which may be in base64.
func (b block) contents() string {
	switch data, err := base64.StdEncoding.DecodeString(b.Data); {
	case strings.HasPrefix(b.MimeType, "image/") || strings.HasPrefix(b.Data, "data:image/"):
		return ""
	case err == nil && utf8.Valid(data):
		return string(data)
	case err != nil || strings.HasPrefix(b.MimeType, "text/"):
		return b.Data
	}
	return ""
}

func (b block) image() (model.Image, error) {
	encoded := cmp.Or(b.Data, b.URI)
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ",")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return model.Image{}, fmt.Errorf("a block of type %s must hold an image in base64; no URI is fetched", b.Type)
	}
	return model.Image{MediaType: b.MimeType, Data: data}, nil
}

// replay limits, in characters, the history that goes into a prompt. A limit of 0 is no limit.
type replay struct{ history, result int }

// prompt is for a model that has seen none of the conversation.
func (c conversation) prompt(limit replay) string {
	var lines []string
	for _, m := range c.history {
		var parts []string
		for i := range m.Content {
			if line := c.line(&m.Content[i], limit); !blank(line) {
				parts = append(parts, line)
			}
		}
		if len(parts) > 0 {
			lines = append(lines, m.Role+": "+strings.Join(parts, "\n"))
		}
	}
	for _, a := range c.answers {
		if c.text != "" && a.message == len(c.history) { // The answer came in the newest message.
			lines = append(lines, "user: "+a.line(true, limit.result))
		}
	}
	if len(lines) == 0 {
		return c.text
	}
	history := []rune(strings.Join(lines, "\n"))
	return "Conversation so far:\n" + string(history[max(0, len(history)-limit.history):]) + "\n\n" + c.closing()
}

// followUp is for a model that has seen the conversation, but not the answers.
func (c conversation) followUp() string {
	if len(c.answers) == 0 {
		return c.text
	}
	var lines []string
	for _, a := range c.answers {
		lines = append(lines, a.line(true, 0))
	}
	return strings.Join(lines, "\n") + "\n\n" + c.closing()
}

func (c conversation) closing() string {
	if c.text == "" {
		return "The user has answered the calls above. Go on from there, and do not start the task again."
	}
	return "Continue the conversation. The user now says:\n" + c.text
}

func (c conversation) line(b *block, limit replay) string {
	switch b.Type {
	case "text":
		return b.Text
	case "tool_call":
		return fmt.Sprintf("[called %s(%s)]", cmp.Or(b.ToolName, "tool"), plain(b.Input))
	case "tool_result":
		i := slices.IndexFunc(c.answers, func(a answer) bool { return a.at == b })
		if i < 0 {
			return answer{block: *b}.line(false, limit.result)
		}
		return c.answers[i].line(true, limit.result)
	case "image":
		return "[image]"
	case "resource":
		return "[resource: " + b.URI + "]"
	case "attachment":
		return "[attachment: " + b.Filename + "]"
	}
	return ""
}

// plain gives a JSON string's text, and any other value as compact JSON.
func plain(value json.RawMessage) string {
	var text string
	if len(value) == 0 || json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(encode(value))
}
