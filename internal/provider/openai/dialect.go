package openai

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// dialect is what one family of servers demands and others would refuse. It
// depends only on the config and the server, so that a history always encodes the same way.
type dialect struct {
	shortIDs       bool // Mistral needs a call's ID to be exactly 9 letters and digits.
	needReasoning  bool // DeepSeek and Kimi need reasoning in every assistant message.
	needSignature  bool // Gemini needs a thought signature on the first call of a step.
	completionCap  bool // OpenAI's reasoning models refuse max_tokens, and other servers know nothing else.
	namedIDs       bool // Kimi needs a call's ID to hold the name of its tool.
	openRouter     bool // OpenRouter takes the effort in a reasoning object, and keeps a session at one provider by its ID.
	markCache      bool // Claude caches nothing unless it is asked to.
	thinkingSwitch bool // DeepSeek, Z.ai and Moonshot turn reasoning off by a field of their own.
	noDocuments    bool // Ollama and llama-server take no PDFs.

	// These are learned from a refusal.
	noReasoning bool // The server refuses reasoning that is sent back.
	noUsageAsk  bool // The server does not know stream_options.
}

// dialectOf goes by the model as well as the host, because gateways and local
// chat templates pass a family's demands on.
func dialectOf(cfg provider.Config) dialect {
	hint := cfg.ID
	if u, err := url.Parse(cfg.BaseURL); err == nil {
		hint += " " + u.Hostname()
	}
	hint = strings.ToLower(hint)
	is := func(names ...string) bool { return provider.Mentions(hint, names...) }
	return dialect{
		shortIDs:       is("mistral", "ministral", "magistral", "devstral", "codestral", "mixtral", "pixtral"),
		needReasoning:  is("deepseek", "kimi", "moonshot") && !is("groq.com"), // Groq refuses unknown fields.
		needSignature:  is("gemini", "generativelanguage.googleapis.com"),
		completionCap:  is(" api.openai.com") || openAIReasoner(family(cfg.ID)),
		namedIDs:       is("kimi", "moonshot"),
		openRouter:     strings.HasPrefix(cfg.Name, "openrouter/") || onHost(cfg.BaseURL, "openrouter.ai"),
		markCache:      isClaude(cfg.ID),
		thinkingSwitch: onHost(cfg.BaseURL, "deepseek.com", "z.ai", "bigmodel.cn", "moonshot.ai", "moonshot.cn"),
		noDocuments:    strings.HasPrefix(cfg.Name, "ollama/"),
	}
}

// isClaude goes by the names that gateways give Claude, and leaves out other models that were tuned on its replies.
func isClaude(id string) bool {
	return strings.HasPrefix(family(id), "claude") || provider.Mentions(id, "anthropic/", "anthropic.claude")
}

// concede learns a demand that the server's name did not tell of. It reports whether the refusal named such a demand.
func (d *dialect) concede(refusal string) bool {
	unknown := provider.Mentions(refusal, "unsupported", "not supported", "not permitted", "not allowed", "unknown", "unrecognized", "extra")
	missing := provider.Mentions(refusal, "missing", "must be passed back")
	reasoning := provider.Mentions(refusal, fieldReasoningContent, "assistant.reasoning", "assistant reasoning]", "property 'reasoning'")
	switch {
	case !d.completionCap && strings.Contains(refusal, "max_completion_tokens") && unknown:
		d.completionCap = true
	case !d.noUsageAsk && strings.Contains(refusal, "stream_options"):
		d.noUsageAsk = true
	case d.markCache && strings.Contains(refusal, "cache_control"):
		d.markCache = false
	case d.noReasoning || !reasoning:
		return false
	case missing && !d.needReasoning:
		d.needReasoning = true
	case unknown:
		d.noReasoning, d.needReasoning = true, false
	default:
		return false
	}
	return true
}

// family returns a model's ID without the prefix that a gateway or a fine-tune adds.
func family(id string) string {
	return strings.TrimPrefix(strings.ToLower(id[strings.LastIndex(id, "/")+1:]), "ft:")
}

func oSeries(family string) bool {
	return len(family) > 1 && family[0] == 'o' && '1' <= family[1] && family[1] <= '9'
}

// neverReasons reports whether a model is one of OpenAI's that refuse every setting for reasoning.
func neverReasons(id string) bool {
	f := family(id)
	return strings.HasPrefix(f, "gpt-3") || strings.HasPrefix(f, "gpt-4") || strings.HasPrefix(f, "chatgpt") ||
		strings.HasPrefix(f, "gpt-") && strings.Contains(f, "-chat")
}

// generation is 5 for gpt-5.4, and 0 for a name of another form.
func generation(family string) (major int) {
	_, _ = fmt.Sscanf(family, "gpt-%d", &major)
	if major == 35 { // This is Azure's name for GPT-3.5.
		return 3
	}
	return major
}

// openAIReasoner reports whether a model is one of OpenAI's own that reason.
func openAIReasoner(family string) bool {
	return oSeries(family) || generation(family) >= 5 || provider.Mentions(family, "codex", "gpt-daybreak")
}

// alwaysReasons reports whether a GPT model refuses the effort "none", as most do from GPT-6 on.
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
