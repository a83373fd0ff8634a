//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// dialect is one model API.
type dialect struct {
	history  string // history names the field that holds the conversation.
	system   string // system names the field that holds the system prompt, if the API has such a field.
	adjacent bool   // adjacent means that results must directly follow their calls.
	decode   func(raw []byte) (item, error)
	render   func(r rendering) stream
}

// request is a model request in neutral form.
type request struct {
	body     []byte
	system   []byte
	rawTools []byte
	tools    []string
	items    []item
}

// item is one element of the conversation.
type item struct {
	raw     []byte
	calls   []string
	results []toolResult
}

type toolResult struct {
	id      string
	content string // content is JSON.
}

// parse decodes a request, reusing what it shares with prev so that a long
// conversation costs the bench little more than a comparison.
func (d *dialect) parse(body []byte, prev *request) (*request, error) {
	fields, err := splitObject(body)
	if err != nil {
		return nil, err
	}
	if string(fields["stream"]) != "true" {
		return nil, errors.New("only streaming requests are supported")
	}
	req := &request{body: body, system: fields[d.system], rawTools: fields["tools"]}
	if bytes.Equal(req.rawTools, prev.rawTools) {
		req.tools = prev.tools
	} else if req.tools, err = toolNames(req.rawTools); err != nil {
		return nil, fmt.Errorf("tools: %w", err)
	}
	raws, err := splitArray(fields[d.history])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.history, err)
	}
	req.items = make([]item, len(raws))
	for i, raw := range raws {
		if i < len(prev.items) && bytes.Equal(raw, prev.items[i].raw) {
			req.items[i] = prev.items[i]
		} else if req.items[i], err = d.decode(raw); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", d.history, i, err)
		}
		req.items[i].raw = raw
	}
	return req, d.checkPairs(req.items)
}

func toolNames(raw []byte) ([]string, error) {
	if raw == nil {
		return nil, nil
	}
	var tools []struct {
		Name     string
		Function struct{ Name string }
	}
	err := json.Unmarshal(raw, &tools)
	var names []string
	for _, t := range tools {
		names = append(names, t.Name+t.Function.Name)
	}
	return names, err
}

// checkPairs enforces what the real APIs do: one result for each call.
func (d *dialect) checkPairs(items []item) error {
	var open []string
	for _, it := range items {
		if d.adjacent && len(open) > 0 && len(it.results) == 0 {
			break
		}
		for _, r := range it.results {
			i := slices.Index(open, r.id)
			if i < 0 {
				return fmt.Errorf("tool result %q has no call", r.id)
			}
			open = slices.Delete(open, i, i+1)
		}
		open = append(open, it.calls...)
	}
	if len(open) > 0 {
		return fmt.Errorf("tool call %q has no result", open[0])
	}
	return nil
}

func (r *request) has(s string) bool { return bytes.Contains(r.body, []byte(s)) }

// lastResult is the content of the newest tool result, or "".
func (r *request) lastResult() string {
	for _, it := range slices.Backward(r.items) {
		if n := len(it.results); n > 0 {
			return it.results[n-1].content
		}
	}
	return ""
}

// prefixBreak names the first part of prev that r does not repeat byte for
// byte, or returns "" if a prompt cache could reuse all of prev.
func (r *request) prefixBreak(prev *request) string {
	if !sameBytes(r.rawTools, prev.rawTools) {
		return "tools"
	}
	if !sameBytes(r.system, prev.system) {
		return "system"
	}
	for i, it := range prev.items {
		if i >= len(r.items) || !sameBytes(it.raw, r.items[i].raw) {
			return fmt.Sprintf("item %d of %d", i, len(prev.items))
		}
	}
	return ""
}

// Anthropic's cache markers are meant to move, and are no part of the prompt.
var cacheMarker = regexp.MustCompile(`,"cache_control":\{[^}]*\}|"cache_control":\{[^}]*\},`)

func sameBytes(a, b []byte) bool {
	return bytes.Equal(a, b) || bytes.Equal(cacheMarker.ReplaceAll(a, nil), cacheMarker.ReplaceAll(b, nil))
}
