package openai

import (
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/provider"
)

// dialect is what one family of servers demands and others would refuse. It
// depends only on the config and the server, so that a history always encodes the same way.
type dialect struct {
	shortIDs       bool // Mistral: a call ID is exactly 9 letters and digits
	needReasoning  bool // DeepSeek and Kimi: every assistant message has reasoning
	needSignature  bool // Gemini: the first call of a step has a thought signature
	completionCap  bool // OpenAI: reasoning models refuse max_tokens, and other servers know nothing else
	namedIDs       bool // Kimi: a call ID holds the name of its tool
	openRouter     bool // the effort goes in a reasoning object, and a session is kept at one provider by its ID
	markCache      bool // Claude: nothing is cached unless that is asked for
	thinkingSwitch bool // DeepSeek, Z.ai and Moonshot: reasoning is turned off by a field of their own
	noDocuments    bool // Ollama and llama-server take no PDFs

	// These are learned from a refusal.
	noReasoning bool // reasoning may not be sent back
	noUsageAsk  bool // stream_options is unknown
}

// dialectOf goes by the model as well as the host, because gateways and local
// chat templates pass a family's demands on.
func dialectOf(cfg provider.Config) dialect {
	hint := cfg.ID
	if u, err := url.Parse(cfg.BaseURL); err == nil {
		hint += " " + u.Hostname()
	}
	hint = strings.ToLower(hint)
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(hint, name) })
	}
	openRouter := strings.HasPrefix(cfg.Name, "openrouter/") || onHost(cfg.BaseURL, "openrouter.ai")
	return dialect{
		shortIDs:       is("mistral", "ministral", "magistral", "devstral", "codestral", "mixtral", "pixtral"),
		needReasoning:  is("deepseek", "kimi", "moonshot") && !is("groq.com"), // Groq refuses unknown fields
		needSignature:  is("gemini", "generativelanguage.googleapis.com"),
		completionCap:  is(" api.openai.com") || openAIReasoner(family(cfg.ID)),
		namedIDs:       is("kimi", "moonshot"),
		openRouter:     openRouter,
		markCache:      isClaude(cfg.ID),
		thinkingSwitch: onHost(cfg.BaseURL, "deepseek.com", "z.ai", "bigmodel.cn", "moonshot.ai", "moonshot.cn"),
		noDocuments:    strings.HasPrefix(cfg.Name, "ollama/"),
	}
}

// isClaude goes by the names that gateways give it, and leaves out other models that were tuned on its replies.
func isClaude(id string) bool {
	return strings.HasPrefix(family(id), "claude") || provider.Mentions(id, "anthropic/", "anthropic.claude")
}

// concede learns a demand that the server's name did not tell of. It reports whether the refusal named one.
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
