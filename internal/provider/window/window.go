// Package window asks local servers for the context that a model was loaded
// with, which is often far less than the model's maximum. It never sends a prompt.
package window

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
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

// Ollama asks an Ollama server before every step, since that server picks a context each time that it loads a model.
// It has the model loaded first if need be, because the server drops what does not fit and reports no error.
func Ollama(cfg provider.Config) Func { return (&ollama{server: server{cfg.AtRoot()}}).window }

type ollama struct {
	server
	last  int  // last is the window that the server last reported.
	final bool // final means that the server has said all that it can, so it is not asked again.
}

func (o *ollama) window(ctx context.Context, show func(model.Progress)) int {
	if o.final {
		return o.last
	}
	window, loaded, result := o.running(ctx)
	if result == answered && !loaded && o.last == 0 && !o.isRemote() {
		show(model.Progress{Stage: "loading the model"})
		// A request with no prompt only loads the model, which the step would have to wait for anyway.
		o.post(ctx, "/api/generate", map[string]any{"model": o.ID, "stream": false}, new(any))
		window, _, result = o.running(ctx)
	}
	o.last = cmp.Or(window, o.last)
	if o.last == 0 && result != noAnswer {
		// Older servers do not list the context, and no server lists a remote model.
		o.last = o.described(ctx)
		o.final = loaded || result == refused || o.isRemote()
	}
	return o.last
}

// isRemote reports whether the model runs at Ollama's own service, which gives each model its whole context.
func (o *ollama) isRemote() bool {
	return strings.HasSuffix(o.ID, ":cloud") || strings.HasSuffix(o.ID, "-cloud") || strings.HasPrefix(o.BaseURL, "https://ollama.com")
}

func (o *ollama) running(ctx context.Context) (window int, loaded bool, _ outcome) {
	var list struct {
		Models []struct {
			Name, Model string
			Context     int `json:"context_length"`
		}
	}
	result := o.get(ctx, "/api/ps", &list)
	for _, m := range list.Models {
		if sameModel(m.Name, o.ID) || sameModel(m.Model, o.ID) {
			return max(m.Context, 0), true, result
		}
	}
	return 0, false, result
}

func sameModel(a, b string) bool {
	return strings.EqualFold(strings.TrimSuffix(a, ":latest"), strings.TrimSuffix(b, ":latest"))
}

// described gives the context that the model's own parameters set, or the maximum of a remote model, or 0.
func (o *ollama) described(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var description struct {
		Parameters string
		Info       map[string]any `json:"model_info"`
	}
	if !o.post(ctx, "/api/show", map[string]any{"model": o.ID}, &description) {
		return 0
	}
	architecture, _ := description.Info["general.architecture"].(string)
	maximum, _ := description.Info[architecture+".context_length"].(float64)
	for line := range strings.Lines(description.Parameters) {
		if value, found := strings.CutPrefix(line, "num_ctx "); found {
			set, _ := strconv.Atoi(strings.TrimSpace(value))
			return min(set, cmp.Or(int(maximum), set))
		}
	}
	if o.isRemote() {
		return int(maximum)
	}
	return 0
}
