package gemini

import (
	"fmt"
	"strings"

	"github.com/belay/belay/model"
)

// family is what a model's ID says about the requests that it takes. An ID
// without a version, such as an alias, is taken for a recent model.
type family struct {
	version   int  // version is 25 for 2.5, or 0 if the ID has no version.
	gemini    bool // Other models, such as Gemma, may refuse to be asked for thoughts.
	gemma     bool // Gemma has only the lowest and the highest level.
	pro, lite bool
}

func familyOf(id string) family {
	_, rest, gemini := strings.Cut(strings.ToLower(id), "gemini-")
	var major, minor int
	_, _ = fmt.Sscanf(rest, "%d.%d", &major, &minor) // A number that is missing stays 0.
	return family{
		version: major*10 + min(minor, 9), gemini: gemini, gemma: strings.Contains(strings.ToLower(id), "gemma"),
		pro: strings.Contains(rest, "pro"), lite: strings.Contains(rest, "lite"),
	}
}

// old reports whether the model is from before Gemini 3, which brought call
// IDs, images inside results and thinking levels.
func (f family) old() bool { return f.version > 0 && f.version < 30 }

func (f family) generation(req *model.Request) generation {
	g := generation{MaxOutput: max(req.MaxOutput, 0)}
	if f.old() && f.version < 25 { // These models do not think, and refuse the setting.
		return g
	}
	g.Thinking.Show = req.Thinking != model.ThinkingOff && (f.gemini || req.Thinking != "")
	switch {
	case req.Thinking == "":
		// The Lite of 2.5 thinks only on request, and refuses to show thoughts otherwise.
		g.Thinking.Show = g.Thinking.Show && (!f.old() || !f.lite)
	case f.old():
		g.Thinking.Budget = new(f.budget(req.Thinking, g.MaxOutput))
	default:
		g.Thinking.Level = f.level(req.Thinking)
	}
	return g
}

// level returns the nearest level that the model has. No level turns thinking off.
func (f family) level(want model.Thinking) string {
	switch {
	case f.gemma && (want == model.ThinkingOff || want == model.ThinkingLow):
		return "MINIMAL"
	case f.gemma:
		return "HIGH"
	case want == model.ThinkingOff && !f.pro && f.version >= 30 && f.version <= 36:
		return "MINIMAL" // Later models lack this level.
	case want == model.ThinkingOff, want == model.ThinkingLow:
		return "LOW"
	case want == model.ThinkingMedium && (!f.pro || f.version != 30):
		return "MEDIUM"
	}
	return "HIGH"
}

// budget returns a number of tokens in the model's range.
func (f family) budget(want model.Thinking, maxOutput int) int {
	least, tokens := 1, 24576
	switch {
	case f.pro:
		least, tokens = 128, 32768
	case f.lite:
		least = 512
	}
	switch want {
	case model.ThinkingOff:
		if f.pro { // A Pro model cannot stop thinking.
			return least
		}
		return 0
	case model.ThinkingLow:
		tokens = 1024
	case model.ThinkingMedium:
		tokens = 8192
	}
	// Thoughts count against the cap, and must leave room for an answer.
	if maxOutput > 0 {
		tokens = min(tokens, maxOutput/2)
	}
	return max(tokens, least)
}
