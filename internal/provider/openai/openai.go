// Package openai translates between belay's messages and streaming Chat Completions or Responses,
// for OpenAI and any compatible server. It leaves connections and errors to package provider.
package openai

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is OpenAI's own URL, which is used if the config names no other.
const BaseURL = "https://api.openai.com/v1"

// New returns a Chat Completions model for one session. It keeps the encoding of
// that session's history, so only one goroutine may use it at a time. It moves to
// the Responses API if the server says that the model needs that.
func New(cfg provider.Config) model.Model { return NewExtended(cfg, nil) }

// NewExtended is like [New] for a server that takes fields of its own. extra
// gives those of each request as JSON members, each after a comma.
func NewExtended(cfg provider.Config, extra func(*model.Request) string) model.Model {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, BaseURL)
	e := &encoder{name: cfg.Name, id: cfg.ID, dialect: dialectOf(cfg), extra: extra}
	e.dialect.noDocuments = e.dialect.noDocuments || extra != nil // Only llama-server has fields of its own.
	e.body.IDs.Short, e.body.IDs.Named = e.dialect.shortIDs, e.dialect.namedIDs
	api := &provider.API{Config: cfg, Path: chatPath, Encode: e.encode, Decode: decodeChat}
	api.Concede = func(refusal string) bool {
		if !provider.Mentions(refusal, responsesWords...) {
			return e.concede(refusal)
		}
		useResponses(api)
		return true
	}
	return api
}

// NewResponses is like [New] for the Responses API. The server is asked to store
// nothing, so reasoning goes back to it encrypted.
func NewResponses(cfg provider.Config) model.Model {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, BaseURL)
	api := &provider.API{Config: cfg}
	useResponses(api)
	return api
}

func useResponses(api *provider.API) {
	e := newItemEncoder(api.Config)
	api.Config.BaseURL = responsesBase(api.Config.BaseURL)
	api.Path, api.Encode, api.Decode, api.Concede = "/responses", e.encode, decodeItems, e.concede
}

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

// onHost reports whether a URL is at one of the hosts or at a subdomain, such as a region's.
func onHost(address string, hosts ...string) bool {
	u, err := url.Parse(address)
	return err == nil && slices.ContainsFunc(hosts, func(host string) bool { return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+host) })
}

// responsesBase gives the base URL of the Responses API, given a base URL that may be meant for Chat Completions.
func responsesBase(base string) string {
	u, err := url.Parse(base)
	if err != nil {
		return base // provider.Post reports a base that is not a URL.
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
