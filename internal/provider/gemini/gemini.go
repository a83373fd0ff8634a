// Package gemini speaks the streaming form of the Gemini API's generateContent.
package gemini

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// BaseURL is Google's own, which is used if the config names none.
const BaseURL = "https://generativelanguage.googleapis.com/v1beta"

// New returns a model for one session. It keeps the encoding of that session's
// history, so only one goroutine may use it at a time.
func New(cfg provider.Config) model.Model {
	cfg.BaseURL = streamingBase(cmp.Or(cfg.BaseURL, BaseURL))
	header := http.Header{}
	if cfg.Key = strings.TrimSpace(cfg.Key); cfg.Key != "" {
		header.Set("X-Goog-Api-Key", cfg.Key)
	}
	// The API's own list of models gives each ID this prefix.
	id := strings.TrimPrefix(cfg.ID, "models/")
	e := &encoder{name: cfg.Name, family: familyOf(id)}
	return &provider.API{Config: cfg, Path: "/models/" + url.PathEscape(id) + ":streamGenerateContent", Header: header, Encode: e.encode, Decode: decode, Concede: e.history.Concede}
}

// streamingBase gives a base URL an API version if it has none, and the query
// that asks for server-sent events.
func streamingBase(base string) string {
	u, err := url.Parse(base)
	if err != nil {
		return base // provider.Post reports it
	}
	// People paste a whole endpoint as often as its base.
	if before, _, found := strings.Cut(u.Path, "/v1beta/models"); found {
		u.Path = before
	}
	u.Path = strings.TrimRight(u.Path, "/")
	if last := path.Base(u.Path); last != "v1beta" && last != "v1alpha" && last != "v1" {
		u.Path += "/v1beta"
	}
	query := u.Query()
	query.Set("alt", "sse")
	u.RawQuery = query.Encode()
	return u.String()
}
