package openai

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// family is a model's ID without what a gateway or a fine-tune puts before it.
func family(id string) string {
	return strings.TrimPrefix(strings.ToLower(id[strings.LastIndex(id, "/")+1:]), "ft:")
}

func oSeries(family string) bool {
	return len(family) > 1 && family[0] == 'o' && '1' <= family[1] && family[1] <= '9'
}

// neverReasons knows OpenAI's models that refuse every setting for reasoning.
func neverReasons(id string) bool {
	f := family(id)
	return strings.HasPrefix(f, "gpt-3") || strings.HasPrefix(f, "gpt-4") || strings.HasPrefix(f, "chatgpt") ||
		strings.HasPrefix(f, "gpt-") && strings.Contains(f, "-chat")
}

// generation is 5 for gpt-5.4, and 0 for a name of another form.
func generation(family string) (major int) {
	_, _ = fmt.Sscanf(family, "gpt-%d", &major)
	if major == 35 { // Azure's name for GPT-3.5
		return 3
	}
	return major
}

// openAIReasoner knows OpenAI's own models that reason.
func openAIReasoner(family string) bool {
	return oSeries(family) || generation(family) >= 5 || provider.Mentions(family, "codex", "gpt-daybreak")
}

// alwaysReasons knows the GPT models that do not take "none", as most from GPT-6 on do not.
func alwaysReasons(family string) bool {
	canStop := provider.Mentions(family, "gpt-6-sol", "-luna", "-terra")
	return generation(family) >= 6 && !canStop || strings.Contains(family, "-cyber")
}

// effort returns the nearest level that a model takes, or nothing for its default.
func effort(id string, level model.Thinking) string {
	f := family(id)
	switch {
	case level == "" || neverReasons(id):
		return ""
	case strings.HasPrefix(f, "gpt-5-pro"):
		return "high"
	case strings.HasPrefix(f, "gpt-") && strings.Contains(f, "-pro") && level != model.ThinkingHigh:
		return "medium"
	case level != model.ThinkingOff:
		return string(level)
	case oSeries(f), strings.Contains(f, "codex"), strings.HasPrefix(f, "gpt-oss"), alwaysReasons(f),
		strings.HasPrefix(f, "gemini") && !strings.HasPrefix(f, "gemini-2.5-flash"):
		return "low"
	case f == "gpt-5" || strings.HasPrefix(f, "gpt-5-"):
		return "minimal"
	}
	return "none"
}
