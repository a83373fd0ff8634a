package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// says reports whether texts hold a result's structured content already, as most servers' do. The SDKs
// put a value that is no object in an object's only field, and the Python SDK gives each item of a list a text of its own.
func says(texts []string, structured any) bool {
	values := []any{structured}
	if fields, _ := structured.(map[string]any); len(fields) == 1 {
		values = slices.AppendSeq(values, maps.Values(fields))
	}
	return slices.ContainsFunc(values, func(value any) bool {
		if slices.ContainsFunc(texts, func(text string) bool { return spells(text, value) }) {
			return true
		}
		// A list of lists is flattened in the texts, which so say less than it does.
		items, isList := value.([]any)
		return isList && len(items) > 0 && slices.EqualFunc(texts, items, spells)
	})
}

func spells(text string, value any) bool {
	if same, isText := value.(string); isText && same == text {
		return true
	}
	parsed, ok := decodeExact([]byte(text))
	return ok && equal(parsed, value)
}

// equal compares decoded JSON, in which 2 is 2.0 but every digit counts.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && strings.TrimSuffix(a.String(), ".0") == strings.TrimSuffix(b.String(), ".0")
	}
	return a == b
}
