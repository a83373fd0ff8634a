package texttool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

// nameless stands for the tool of a call that names none. The engine answers
// that there is no such tool.
const nameless = "missing_or_unreadable_name"

type call struct{ tool, arguments string }

// written is a call in any of the forms that models write.
type written struct {
	Name       string          `json:"name"`
	Arguments  json.RawMessage `json:"arguments"`
	Parameters json.RawMessage `json:"parameters"`
	Function   *written        `json:"function"`
	ToolCalls  []written       `json:"tool_calls"`
}

// parseTagged reads the calls after an opening tag. If the tag was never
// closed, prose may follow them.
func parseTagged(body []byte, closed bool) (calls []call, prose []byte) {
	for rest := body; ; {
		values := json.NewDecoder(bytes.NewReader(rest))
		var value json.RawMessage
		if values.Decode(&value) != nil {
			return append(calls, broken(rest)), nil
		}
		found := decode(value)
		if len(found) == 0 {
			calls = append(calls, broken(value))
		}
		for _, w := range found {
			calls = append(calls, w.call())
		}
		prose = rest[values.InputOffset():]
		if rest = bytes.TrimLeft(prose, ","+space); !startsJSON(rest) {
			if bytes.HasPrefix(rest, []byte(`"`)) {
				// A bracket closed too early, and the call would run with fields missing.
				return []call{broken(body)}, nil
			}
			if closed {
				return calls, nil
			}
			return calls, prose
		}
	}
}

// parseBare reads a reply that is only JSON. Unless it is nothing but whole
// calls of known tools, it is an answer that happens to be JSON.
func parseBare(reply []byte, tools []model.Tool) (calls []call) {
	for _, w := range decode(reply) {
		known := slices.ContainsFunc(tools, func(t model.Tool) bool { return t.Name == w.Name })
		if !known || w.Arguments == nil && w.Parameters == nil {
			return nil
		}
		calls = append(calls, w.call())
	}
	return calls
}

// decode takes the calls out of their arrays and wrappers.
func decode(value []byte) (calls []written) {
	var one written
	if json.Unmarshal(value, &one) == nil {
		if calls = one.ToolCalls; calls == nil {
			calls = []written{one}
		}
	} else if json.Unmarshal(value, &calls) != nil {
		return nil
	}
	for i, w := range calls {
		if w.Function != nil {
			calls[i] = *w.Function
		}
	}
	return calls
}

func (w written) call() call {
	arguments := cmp.Or(string(w.Arguments), string(w.Parameters))
	var unquoted string
	if json.Unmarshal([]byte(arguments), &unquoted) == nil {
		arguments = unquoted // For null, the arguments become empty.
	}
	return call{cmp.Or(w.Name, nameless), cmp.Or(arguments, "{}")}
}

// broken passes on what could not be read as the arguments of the tool that it
// names before the damage, so that the engine says what is wrong with the JSON.
func broken(text []byte) call {
	c := call{nameless, string(text)}
	if json.Valid(text) {
		return c // With a name, it would run.
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	var previous json.Token
	for {
		token, err := tokens.Token()
		if err != nil || token == "arguments" || token == "parameters" {
			return c
		}
		if name, _ := token.(string); previous == "name" && name != "" {
			return call{name, c.arguments}
		}
		previous = token
	}
}

// unfence drops a code fence that a model put inside the tag.
func unfence(body []byte) []byte {
	body = bytes.TrimLeft(body, space)
	inner, fenced := bytes.CutPrefix(body, []byte("```"))
	if !fenced {
		return body
	}
	inner = bytes.Trim(bytes.TrimPrefix(inner, []byte("json")), space)
	return bytes.TrimSuffix(inner, []byte("```"))
}

// proseAfterJSON reports whether next starts prose, after a balanced body.
func proseAfterJSON(body []byte, next byte) bool {
	if strings.IndexByte(space+`,{}[]"`, next) >= 0 {
		return false
	}
	body = bytes.TrimRight(body, space)
	ended := bytes.HasSuffix(body, []byte("}")) || bytes.HasSuffix(body, []byte("]"))
	return ended && startsJSON(bytes.TrimLeft(body, space))
}

func startsJSON(text []byte) bool {
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}
