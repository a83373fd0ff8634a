package api

import (
	"bytes"
	"flag"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

// stubRunner mounts the given routes.
type stubRunner map[string]http.Handler

func (r stubRunner) Routes() map[string]http.Handler { return r }
func (stubRunner) Health() map[string]any            { return nil }

// bare is a server with no client, for the routes that need none.
func bare(routes stubRunner) *Server {
	return New(nil, Options{Runner: routes, MaxBody: 1 << 20, Metrics: &Metrics{}, Log: slog.New(slog.DiscardHandler)})
}

func served() []byte {
	w := httptest.NewRecorder()
	bare(nil).ServeHTTP(w, httptest.NewRequest("GET", "http://localhost/openapi.json", nil))
	return w.Body.Bytes()
}

func TestOpenAPIFileIsCurrent(t *testing.T) {
	const path = "../../../docs/openapi.json"
	want := append(served(), '\n')
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/openapi.json is out of date (%v). Run: make generate", err)
	}
}
