package api

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

func TestNoRouteReachesASessionOutsideTheRoots(t *testing.T) {
	c, err := local.Open(local.Options{Home: t.TempDir(), Env: []string{"HOME=" + t.TempDir()}, Host: &local.Host{}, Model: belaytest.Script()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	outside := settings.Of(session.Settings{Dir: t.TempDir(), Model: local.CustomModel("m"), Sandbox: "none"})
	if err := c.Worker.Owner.Create(t.Context(), "s", outside); err != nil {
		t.Fatal(err)
	}
	s := New(admit.New(c), Options{Runner: stubRunner{}, MaxBody: 1 << 20, Metrics: &Metrics{}, Log: slog.New(slog.DiscardHandler)})

	var spec struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal(served(), &spec); err != nil || len(spec.Paths) == 0 {
		t.Fatal("no paths:", err)
	}
	spec.Paths["/v1/sessions/{id}/frames"] = map[string]any{"get": nil}
	bodies := map[string]string{"/prompts": `{"text":"go"}`, "/secrets": `{}`, "/checkpoints": `{"label":"here"}`}
	for path, methods := range spec.Paths {
		rest, isOfSession := strings.CutPrefix(path, "/v1/sessions/{id}")
		if !isOfSession {
			continue
		}
		for method := range methods {
			w := httptest.NewRecorder()
			s.ServeHTTP(w, httptest.NewRequest(strings.ToUpper(method), "http://localhost/v1/sessions/s"+rest, strings.NewReader(bodies[rest])))
			if w.Code != http.StatusForbidden || !strings.Contains(w.Body.String(), "outside the server's roots") {
				t.Errorf("%s %s: got %d: %s", method, path, w.Code, w.Body)
			}
		}
	}
}
