package window

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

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
