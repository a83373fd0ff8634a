// Package anthropic speaks streaming Messages, to Anthropic and to any
// compatible server.
package anthropic

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is Anthropic's own, which is used if the config names none.
const BaseURL = "https://api.anthropic.com"

// apiVersion is not the latest, but the one that compatible servers speak too.
const apiVersion = "2023-06-01"

// New returns a model for one session. It keeps the encoding of that session's
// history, so only one goroutine may use it at a time.
func New(cfg provider.Config) model.Model {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, BaseURL)
	// The beta that drops thinking whose prefix has changed is not asked for. belay
	// keeps the prefix, and mends a refusal once and in the log, for any server.
	header := http.Header{"Anthropic-Version": {apiVersion}}
	if cfg.Key = strings.TrimSpace(cfg.Key); cfg.Key != "" {
		header.Set("X-Api-Key", cfg.Key)
	}
	path := "/v1/messages"
	// Anthropic's own clients leave the version out of the base, and others put it in.
	if u, err := url.Parse(cfg.BaseURL); err == nil && strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1") {
		path = "/messages"
	}
	e := &encoder{name: cfg.Name, id: cfg.ID, family: familyOf(cfg.ID)}
	e.history.IDs.Strict = strings.Contains(strings.ToLower(cfg.ID), "claude")
	return &provider.API{Config: cfg, Path: path, Header: header, Encode: e.encode, Decode: decode, Concede: e.history.Concede}
}
