package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// withStructured adds a result's structured content to its texts, unless they say it already, as most servers' do. The SDKs
// put a value that is no object in an object's only field, and the Python SDK gives each item of a list a text of its own.
func withStructured(texts []string, structured any) []string {
	values := []any{structured}
	if fields, _ := structured.(map[string]any); len(fields) == 1 {
		values = slices.AppendSeq(values, maps.Values(fields))
	}
	for _, value := range values {
		items, _ := value.([]any)
		isItemized := len(items) > 0 && slices.EqualFunc(texts, items, spells)
		if isItemized || slices.ContainsFunc(texts, func(text string) bool { return spells(text, value) }) {
			return texts
		}
		// It flattens a list of lists and drops its nulls, and the texts then say less than the list does.
		if slices.EqualFunc(texts, leaves(items), spells) {
			return []string{string(encodePlain(structured))}
		}
	}
	return append(texts, string(encodePlain(structured)))
}

func leaves(items []any) (flat []any) {
	for _, item := range items {
		if inner, isList := item.([]any); isList {
			flat = append(flat, leaves(inner)...)
		} else if item != nil {
			flat = append(flat, item)
		}
	}
	return flat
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
