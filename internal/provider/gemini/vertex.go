package gemini

import (
	"net/url"
	"path"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// NewVertex is like [New] for Vertex. The base URL ends in a project and a location or, in express mode, in the API's version.
func NewVertex(cfg provider.Config) model.Model {
	cfg.ID = path.Base(cfg.ID) // Vertex's own lists give each ID its publisher.
	api := New(cfg).(*provider.API)
	if u, err := url.Parse(cfg.BaseURL); err == nil { // provider.Post reports one that is not a URL.
		query := u.Query()
		query.Set("alt", "sse")
		u.RawQuery = query.Encode()
		api.Config.BaseURL = u.JoinPath("publishers/google").String()
	}
	return api
}
