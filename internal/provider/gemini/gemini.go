// Package gemini translates between belay's messages and the streaming form of the Gemini API's
// generateContent. It leaves connections and errors to package provider.
package gemini

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is Google's own URL, which is used if the config names no other.
const BaseURL = "https://generativelanguage.googleapis.com/v1beta"

// New returns a model for one session. It keeps the encoding of that session's
// history, so only one goroutine may use it at a time.
func New(cfg provider.Config) model.Model {
	return newAPI(cfg, cmp.Or(cfg.BaseURL, BaseURL), withVersion)
}

// NewVertex is like [New] for Vertex. The base URL ends in a project and a location or, in express mode, in the API's version.
func NewVertex(cfg provider.Config) model.Model {
	cfg.ID = path.Base(cfg.ID) // Vertex's own lists give each ID its publisher.
	return newAPI(cfg, cfg.BaseURL, func(u *url.URL) *url.URL { return u.JoinPath("publishers/google") })
}

// newAPI speaks to the models under the URL that complete makes of base.
func newAPI(cfg provider.Config, base string, complete func(*url.URL) *url.URL) *provider.API {
	if u, err := url.Parse(base); err == nil { // provider.Post reports a base that is not a URL.
		query := u.Query()
		query.Set("alt", "sse")
		u.RawQuery = query.Encode()
		cfg.BaseURL = complete(u).String()
	}
	if cfg.KeyHeaders == nil {
		cfg.KeyHeaders = []string{"X-Goog-Api-Key"}
	}
	id := strings.TrimPrefix(cfg.ID, "models/") // The API's own list of models gives each ID this prefix.
	e := &encoder{name: cfg.Name, family: familyOf(id)}
	return &provider.API{Config: cfg, Path: "/models/" + url.PathEscape(id) + ":streamGenerateContent", Encode: e.encode, Decode: decode, Concede: e.body.Concede}
}

// withVersion gives a base URL an API version if it has none.
func withVersion(u *url.URL) *url.URL {
	// People paste a whole endpoint as often as its base.
	before, _, _ := strings.Cut(u.Path, "/v1beta/models")
	u.Path = strings.TrimRight(before, "/")
	if last := path.Base(u.Path); last != "v1beta" && last != "v1alpha" && last != "v1" {
		u.Path += "/v1beta"
	}
	return u
}
