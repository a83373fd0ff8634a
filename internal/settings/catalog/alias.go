package catalog

import (
	"strings"
	"time"
)

// aliases gives the names under which a model may be listed, with the most exact first.
func aliases(name string) []string {
	provider, id, _ := strings.Cut(name, "/")
	switch provider {
	case "openai-responses":
		provider = "openai"
	case "gemini", "vertex", "bedrock": // A resource's whole name, or an ARN, ends in the ID.
		id = id[strings.LastIndex(id, "/")+1:]
	case "openrouter": // These variants choose among the hosts of one model.
		for _, variant := range []string{":nitro", ":floor", ":exacto", ":online"} {
			id = strings.TrimSuffix(id, variant)
		}
	}
	names := []string{provider + "/" + id, provider + "/" + undated(id)}
	if atMaker := makersName(provider, id); atMaker != "" {
		names = append(names, atMaker, undated(atMaker))
	}
	return names
}

// undated takes the snapshot off an ID such as gpt-5.5-2026-04-23 or claude-opus-4-5@20251101.
func undated(id string) string {
	id, _, _ = strings.Cut(id, "@")
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		at := max(len(id)-len(layout), 0)
		if _, err := time.Parse(layout, id[at:]); err == nil {
			return id[:at]
		}
	}
	return id
}

// makersName gives a reseller's model its name at its maker, or "". A new model is listed there first.
func makersName(provider, id string) string {
	switch provider {
	case "azure", "vertex":
	case "openrouter":
		_, id, _ = strings.Cut(id, "/")
	case "bedrock":
		// Any profile but the global one costs more than the maker asks.
		id = strings.TrimPrefix(strings.TrimPrefix(id, "global.anthropic."), "global.openai.")
	default:
		return ""
	}
	switch family, _, _ := strings.Cut(id, "-"); family {
	case "claude":
		return "anthropic/" + strings.ReplaceAll(id, ".", "-")
	case "gemini":
		return "gemini/" + id
	case "gpt":
		return "openai/" + id
	}
	return ""
}
