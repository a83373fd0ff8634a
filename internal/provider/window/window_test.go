package window

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

func TestTheLoadedContextIsAskedFor(t *testing.T) {
	const (
		ollama  = "404 page not found"
		maximum = `"model_info": {"general.architecture": "q", "q.context_length": 262144}}`
	)
	for name, c := range map[string]struct {
		id, refusal string
		answers     map[string]string // A path with a plus stands for itself once a model has been loaded.
		want        int
		paths       string // of two steps
	}{
		"Ollama": {"m", ollama, map[string]string{
			"/api/ps": `{"models": [{"name": "m2:latest", "context_length": 1}]}`, "/api/generate": `{"done": true}`,
			"/api/ps+": `{"models": [{"name": "m:latest", "context_length": 4096}]}`, "/api/show": `{` + maximum,
		}, 4096, "/api/ps /api/generate /api/ps /api/ps"},
		"an older Ollama": {"m:7b", ollama, map[string]string{
			"/api/ps": `{"models": [{"name": "m:7b"}]}`, "/api/show": `{"parameters": "stop  x\nnum_ctx     16384", ` + maximum,
		}, 16384, "/api/ps /api/show"},
		"one that says only the maximum": {"m", ollama, map[string]string{"/api/show": `{` + maximum}, 0, "/api/ps /api/show"},
		"Ollama's service":               {"m:cloud", ollama, map[string]string{"/api/ps": `{}`, "/api/show": `{` + maximum}, 262144, "/api/ps /api/show"},
		"vLLM":                           {"m", `{"detail":"Not Found"}`, map[string]string{"/v1/models": `{"data": [{"id": "m", "max_model_len": 32768}]}`}, 32768, "/v1/models"},
		"LM Studio": {"m", `{"error":"Unexpected endpoint or method. (GET /props)"}`, map[string]string{
			"/api/v0/models": `{"data": [{"id": "m", "state": "loaded", "max_context_length": 131072, "loaded_context_length": 8192}]}`,
		}, 8192, "/api/v0/models"},
		"any other server": {"m", "404 page not found\n", nil, 0, ""},
	} {
		var mu sync.Mutex
		var paths []string
		loaded := ""
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			paths = append(paths, r.URL.Path)
			answer, ok := c.answers[r.URL.Path+loaded]
			if !ok {
				w.WriteHeader(http.StatusNotFound)
			}
			if _, _ = io.WriteString(w, answer); r.URL.Path == "/api/generate" {
				loaded = "+"
			}
		}))
		ask := ByRefusal(provider.Config{ID: c.id, BaseURL: server.URL + "/v1"}, c.refusal)
		first, second := ask(t.Context(), func(model.Progress) {}), ask(t.Context(), func(model.Progress) {})
		server.Close()
		if got := strings.Join(paths, " "); first != c.want || second != c.want || got != c.paths {
			t.Errorf("%s: got %d and %d from %q, want %d from %q", name, first, second, got, c.want, c.paths)
		}
	}
}
