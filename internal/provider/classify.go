package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/model"
)

// longestWait is the most that a rate limit can ask for. A longer wait means that a quota is spent.
const longestWait = time.Hour

// These are the codes and words by which servers' errors are known, in lower case.
var (
	overflowCodes = []string{"context_length_exceeded", "exceed_context_size_error", "request_too_large", "model_context_window_exceeded", "payload_too_large"}
	overflowWords = []string{
		"context window", "context length", "context size", "context limit", "prompt is too long", "prompt too long",
		"input is too long", "input token count", "maximum prompt length", "reduce the length of the messages",
		"maximum model length", "max_model_len", "exceeded model token limit", "range of input length",
		"prompt token count of", "too many tokens", "token limit exceeded", "`inputs` tokens + `max_new_tokens`",
		"maximum allowed input length", "prompt exceeds max length", "context_length_exceeded", "model_context_window_exceeded",
		"input length exceeds", "input tokens exceed", "decoded body exceeds", "payload size exceeds",
		"context_overflow", "context overflow", "context_exceeded",
	}
	invalidCodes = []string{"invalid_request", "invalid_prompt", "_policy", "data_residency_mismatch"}
	quotaCodes   = []string{
		"insufficient_quota", "enforced_spend_limit_reached", "billing_", "exceeded_current_quota", "usage_limit_reached", "perday",
		"usage_limit_exceeded", "usagelimiterror", "budget_exceeded", "payment_required",
	}
	quotaWords = []string{
		"credit balance", "insufficient balance", "insufficient credits", "out of credits", "spending limit", "key limit exceeded", "api usage limits",
		"monthly usage limit", "usage limit reached for", "out of budget", "budget has been exceeded",
	}
	// These mean a rate limit if they come with a time to wait.
	maybeQuotaWords = []string{"exceeded your current quota", "per day", "per-day"}
	rateWords       = []string{"rate limit", "rate_limit", "rate-limit", "too many requests", "too many tokens, please wait", "throttl", "resource_exhausted", "slow_down"}
	authWords       = []string{"authentication_error", "permission_error", "invalid_api_key", "api_key_invalid", "api key not valid", "incorrect api key"}
	imageWords      = []string{
		"invalid_image", "image_parse_error", "image_url", "invalid image", "unsupported image", "image input",
		"support image", "support vision", "not a multimodal model", "image exceeds", "image too large", "image is too large",
		"image dimensions", "many images", "process image", "input image", "load image", "decode image", "image.source",
		"invalid_base64_image", "image_too_", "image_file_", "image_content_policy", "unsupported_image", "empty_image",
		"media exceeds",
	}
	reasoningWords = []string{
		"`signature` in `thinking`", "signature in thinking", "thinking.signature", "redacted_thinking", "expected `thinking`",
		"thought_signature", "thought signature", "thoughtsignature",
		"invalid_encrypted_content", "the encrypted content", "provided encrypted_content",
		"required 'reasoning' item", "of type 'reasoning' was provided without", "item with id 'rs_",
	}
	// These mean that the model wrote a call that the server could not take. They come as a 400, though another try may do.
	samplingCodes = []string{"tool_use_failed", "output_parse_failed", "schema_enforcement_failed"}
	// Without these, an error sent as a plain 200 most likely means a wrong path.
	outageWords = []string{"server_error", "internal", "overloaded", "unavailable", "timeout", "timed out"}
	// llama-server answers these with a 500, though the same request always fails.
	hopelessWords = []string{
		"failed to parse tool call arguments", "failed to parse messages", "failed to parse tools", "jinja", "raise_exception",
		"system message must be at the beginning", "roles must alternate", "json schema conversion failed", "unable to generate parser",
		"unsupported content[].type",
	}
)

// classify lets the server's advice on retrying decide between the unspecific classes.
func (f failure) classify(header http.Header, wait time.Duration) model.Class {
	class, advice := f.class(wait), header.Get("X-Should-Retry")
	switch {
	case class == model.RateLimit && (advice == "false" || wait > longestWait):
		return model.Quota
	case class == model.Unavailable && advice == "false" && !Mentions(f.codes, samplingCodes...):
		return model.Invalid
	case class == model.Invalid && advice == "true":
		return model.Unavailable
	}
	return class
}

// class trusts codes, then the status, then words. Rate limits are ruled out
// before an overflow, since both speak of too many tokens.
func (f failure) class(wait time.Duration) model.Class {
	switch {
	case Mentions(f.codes, overflowCodes...):
		return model.Overflow
	case Mentions(f.codes, quotaCodes...), f.status == http.StatusPaymentRequired:
		return model.Quota
	case Mentions(f.codes, samplingCodes...):
		return model.Unavailable
	case Mentions(f.text, hopelessWords...): // These are checked early, because such errors quote the conversation.
		return model.Invalid
	case Mentions(f.text, quotaWords...), wait == 0 && Mentions(f.text, maybeQuotaWords...):
		return model.Quota
	case f.status == http.StatusUnauthorized, Mentions(f.text, authWords...):
		return model.Auth
	case strings.Contains(f.text, "request too large for"):
		// One request is over the allowance for a minute, so only shrinking it helps.
		return model.Overflow
	case f.status == http.StatusTooManyRequests, Mentions(f.text, rateWords...):
		return model.RateLimit
	case f.status == http.StatusForbidden:
		return model.Auth
	case Mentions(f.text, reasoningWords...):
		return model.BadReasoning
	case Mentions(f.text, imageWords...):
		return model.BadImage
	case f.status == http.StatusRequestEntityTooLarge, Mentions(f.text, overflowWords...),
		f.status == http.StatusBadRequest && f.message == "": // Cerebras reports an overflow in this way.
		return model.Overflow
	case f.status == inStream && Mentions(f.codes, invalidCodes...), f.status == http.StatusNotImplemented:
		return model.Invalid
	case f.status == inStream, f.status >= 500, f.status == http.StatusRequestTimeout, f.status == http.StatusConflict,
		f.status == http.StatusOK && Mentions(f.text, outageWords...):
		return model.Unavailable
	}
	return model.Invalid
}
