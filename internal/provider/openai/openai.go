// Package openai speaks streaming Chat Completions and Responses, to OpenAI and
// to any compatible server.
package openai

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is OpenAI's own, which is used if the config names none.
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
	e.dialect.noDocuments = e.dialect.noDocuments || extra != nil // llama-server
	e.history.IDs.Short, e.history.IDs.Named = e.dialect.shortIDs, e.dialect.namedIDs
	api := newAPI(cfg)
	api.Path, api.Encode, api.Decode = chatPath, e.encode, decodeChat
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
	api := newAPI(cfg)
	useResponses(api)
	return api
}

func useResponses(api *provider.API) {
	e := newItemEncoder(api.Config)
	api.Config.BaseURL = responsesBase(api.Config.BaseURL)
	api.Path, api.Encode, api.Decode, api.Concede = "/responses", e.encode, decodeItems, e.concede
}

func newAPI(cfg provider.Config) *provider.API {
	header := http.Header{}
	if cfg.Key = strings.TrimSpace(cfg.Key); cfg.Key != "" {
		header.Set("Authorization", "Bearer "+cfg.Key)
	}
	return &provider.API{Config: cfg, Header: header}
}
