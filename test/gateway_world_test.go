package test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// frontDoor stands before a mock model as a gateway or a cloud would, and notes what it is sent.
type frontDoor struct {
	URL string

	mu     sync.Mutex
	visits []string
}

// newFrontDoor makes a model of some dialect the world's, and unsets OpenAI's variables.
// intercept, unless it is nil, may answer a request itself, and reports whether it has.
func (w *world) newFrontDoor(dialect modeltest.Dialect, intercept func(http.ResponseWriter, *http.Request) bool, replies ...reply) *frontDoor {
	w.model = modeltest.NewFor(w.T, dialect, func(r modeltest.Request) reply { return replies[min(r.N, len(replies)-1)] })
	delete(w.env, "OPENAI_API_KEY")
	delete(w.env, "OPENAI_BASE_URL")
	target, err := url.Parse(w.model.URL)
	w.must(err)
	door := &frontDoor{}
	pass := httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { toPlainAPI(p, target) }}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/props" {
			door.note(r)
		}
		if intercept == nil || !intercept(rw, r) {
			pass.ServeHTTP(rw, r)
		}
	}))
	w.Cleanup(server.Close)
	door.URL = server.URL
	return door
}

func (d *frontDoor) note(r *http.Request) {
	visit := r.RequestURI
	for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key"} {
		if value := r.Header.Get(name); value != "" {
			visit += " " + name + "=" + value
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.visits = append(d.visits, visit)
}

// seen gives a line for each request: its path, and the headers that may hold a key.
func (d *frontDoor) seen() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.visits, "\n")
}

// toPlainAPI turns a request for a cloud into one for the model's maker.
func toPlainAPI(p *httputil.ProxyRequest, target *url.URL) {
	path := p.In.URL.Path
	body, _ := io.ReadAll(p.In.Body) // All of it is read now, since the server closes it when the answer begins.
	p.Out.URL.Scheme, p.Out.URL.Host = "http", target.Host
	for _, route := range []string{"/responses", "/chat/completions", "/messages", "/models/gemini"} {
		if at := strings.LastIndex(path, route); at >= 0 {
			p.Out.URL.Path = target.Path + path[at:]
		}
	}
	if strings.HasSuffix(path, ":streamRawPredict") {
		var fields struct {
			Model   string
			Version string `json:"anthropic_version"`
		}
		_ = json.Unmarshal(body, &fields)
		// The mock refuses the request unless it had Vertex's version and no model.
		if fields.Model == "" {
			body = bytes.Replace(body, []byte(`"anthropic_version":"vertex-2023-10-16"`), []byte(`"model":"claude-sonnet-5-5"`), 1)
		}
		p.Out.URL.Path = target.Path + "/messages"
	}
	if len(body) > 0 {
		p.Out.Body, p.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
}
