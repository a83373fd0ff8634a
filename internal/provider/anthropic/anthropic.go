// Package anthropic translates between belay's messages and the streaming Messages API, for
// Anthropic and any compatible server. It leaves connections and errors to package provider.
package anthropic

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is Anthropic's own URL, which is used if the config names no other.
const BaseURL = "https://api.anthropic.com"

// apiVersion is the version that compatible servers speak too, which is not the latest.
const apiVersion = "2023-06-01"

// Each cloud has a version of the API of its own, which goes in the body.
const bedrockVersion, vertexVersion = "bedrock-2023-05-31", "vertex-2023-10-16"

// New returns a model for one session. It keeps the encoding of that session's
// history, so only one goroutine may use it at a time.
func New(cfg provider.Config) model.Model { return newAPI(cfg, "") }

// NewBedrock is like [New] for Bedrock's InvokeModelWithResponseStream. The base URL is that of a region's runtime.
func NewBedrock(cfg provider.Config) model.Model {
	id := cfg.ID
	// An application's profile does not name its model. Every recent model takes the requests of Sonnet 4.6.
	if !strings.Contains(id, "claude") {
		cfg.ID = "claude-sonnet-4-6"
	}
	api := newAPI(cfg, bedrockVersion)
	api.Path = "/model/" + url.QueryEscape(id) + "/invoke-with-response-stream"
	api.Header.Set("Accept", "application/json") // This is the type of the events inside the frames.
	return api
}

// NewVertex is like [New] for Vertex's streamRawPredict. The base URL ends in a project and a location.
func NewVertex(cfg provider.Config) model.Model {
	api := newAPI(cfg, vertexVersion)
	api.Path = "/publishers/anthropic/models/" + url.PathEscape(path.Base(cfg.ID)) + ":streamRawPredict"
	return api
}

// newAPI speaks to a cloud if cloudVersion is set. A cloud takes the key as a bearer's token.
func newAPI(cfg provider.Config, cloudVersion string) *provider.API {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, BaseURL)
	if cloudVersion != "" {
		cfg.KeyHeaders = []string{"Authorization"}
	} else if cfg.KeyHeaders == nil {
		cfg.KeyHeaders = []string{"X-Api-Key"}
	}
	// belay does not ask for the beta that drops thinking whose prefix has changed. It
	// keeps the prefix, and mends a refusal once and in the log, for any server.
	header := http.Header{"Anthropic-Version": {apiVersion}}
	route := "/v1/messages"
	// Anthropic's own clients leave the version out of the base, and others put it in.
	if u, err := url.Parse(cfg.BaseURL); err == nil && strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1") {
		route = "/messages"
	}
	e := &encoder{name: cfg.Name, id: cfg.ID, family: familyOf(cfg.ID), cloudVersion: cloudVersion}
	e.body.IDs.Strict = strings.Contains(strings.ToLower(cfg.ID), "claude")
	return &provider.API{Config: cfg, Path: route, Header: header, Encode: e.encode, Decode: decode, Concede: e.body.Concede}
}
