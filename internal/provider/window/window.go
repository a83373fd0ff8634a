// Package window asks local servers for the context that a model was loaded
// with, which is often far less than the model's maximum. It never sends a prompt.
package window

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// askLimit is for a question that the server answers from memory.
const askLimit = 5 * time.Second

// Func gives a model's window, or 0 if the server does not say. It is for one goroutine at a time.
// It reports no failure, since the request that follows meets the same failure, and can be retried.
type Func func(ctx context.Context, show func(model.Progress)) int

// ByRefusal tells a server's make by how it turned down a path that it does not
// have, so that no other server is sent a request that it would not understand.
func ByRefusal(cfg provider.Config, refusal string) Func {
	switch {
	case refusal == "404 page not found": // Other servers in Go end this with a new line.
		return Ollama(cfg)
	case strings.Contains(refusal, "Unexpected endpoint or method"): // LM Studio answers so.
		return listed(server{cfg.AtRoot()}, "/api/v0/models")
	case refusal == `{"detail":"Not Found"}`: // vLLM and SGLang answer so.
		return listed(server{cfg.AtRoot()}, "/v1/models")
	}
	return func(context.Context, func(model.Progress)) int { return 0 }
}

// listed finds the window in a list of models. It asks again only while the model is listed as not loaded.
func listed(s server, path string) Func {
	window, final := 0, false
	return func(ctx context.Context, _ func(model.Progress)) int {
		var list struct {
			Data []struct {
				ID, State string
				VLLM      int `json:"max_model_len"`
				LMStudio  int `json:"loaded_context_length"`
			}
		}
		if final {
			return window
		}
		final = s.get(ctx, path, &list) != noAnswer
		for _, m := range list.Data {
			if m.ID == s.ID {
				window, final = max(m.VLLM, m.LMStudio), m.State != "not-loaded"
			}
		}
		return window
	}
}

// server asks a local server at its own routes.
type server struct{ provider.Config }

type outcome int

const (
	answered outcome = iota
	refused          // The server does not have the route.
	noAnswer         // The server may be down only for now.
)

func (s server) get(ctx context.Context, path string, to any) outcome {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	switch status, body, err := provider.Get(ctx, s.Config, path); {
	case status == 0 || status >= http.StatusInternalServerError:
		return noAnswer
	case err != nil || json.Unmarshal(body, to) != nil:
		return refused
	}
	return answered
}

// post reports whether the answer could be read.
func (s server) post(ctx context.Context, path string, request map[string]any, to any) bool {
	body, _ := json.Marshal(request) // The request holds only text and truth values.
	reply, err := provider.Post(ctx, s.Config, path, nil, body)
	if err != nil {
		return false
	}
	defer reply.Close()
	event, err := reply.Next()
	return err == nil && json.Unmarshal(event.Data, to) == nil
}
