package openai

import (
	"net/url"
	"strings"

	"github.com/belay/belay/internal/provider"
)

const chatPath = "/chat/completions"

// responsesWords are how OpenAI, Azure and Copilot refuse a model in Chat Completions, in lower case.
var responsesWords = []string{
	"v1/responses", "responses api", "responses endpoint",
	"chatcompletion operation does not work", "not accessible via the /chat/completions",
}

// PrefersResponses reports whether a model is known to be best reached by
// [NewResponses]. In Chat Completions, OpenAI's newer models refuse tools while they reason.
func PrefersResponses(cfg provider.Config) bool {
	return onHost(cfg.BaseURL, "api.openai.com") || atAzure(cfg.BaseURL) && openAIReasoner(family(cfg.ID))
}

func atAzure(address string) bool {
	return onHost(address, "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "openai.azure.us")
}

// onHost reports whether a URL is at one of the hosts or below it, as a region's is.
func onHost(address string, hosts ...string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	for _, host := range hosts {
		if strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+host) {
			return true
		}
	}
	return false
}

// responsesBase gives the base URL of the Responses API, given one that may be meant for Chat Completions.
func responsesBase(base string) string {
	u, err := url.Parse(base)
	if err != nil {
		return base // provider.Post reports it
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), chatPath)
	// Azure has no Responses under a deployment, and its v1 API takes no dated version.
	if resource, _, found := strings.Cut(u.Path, "/openai/deployments/"); found {
		query := u.Query()
		query.Del("api-version")
		u.Path, u.RawQuery = resource+"/openai/v1", query.Encode()
	}
	return u.String()
}
