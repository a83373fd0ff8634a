package local_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/session"
)

// tapped is a provider that keeps the headers of all that it is sent, probes too. It
// refuses the model "down", and hands the prompt "go" to a subagent.
type tapped struct {
	url  string
	mu   sync.Mutex
	seen string
}

func tap(t *testing.T) *tapped {
	mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(string(r.Body), `"down"`) {
			return modeltest.Reply{Status: http.StatusServiceUnavailable}
		} else if r.Messages[len(r.Messages)-1].Content == "go" {
			return modeltest.Reply{Calls: []modeltest.Call{{ID: fmt.Sprint("c", r.N), Tool: "task", Input: `{"prompt":"look"}`}}}
		}
		return modeltest.Reply{Text: "done"}
	})
	target, _ := url.Parse(strings.TrimSuffix(mock.URL, "/v1"))
	p, proxy := &tapped{}, httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.seen += fmt.Sprintln(r.URL.Path, r.Header)
		p.mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p.url = front.URL + "/v1"
	return p
}

// want checks every request since the last look.
func (p *tapped) want(t *testing.T, each, never string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := strings.Count(p.seen, "\n"); n == 0 || strings.Count(p.seen, each) < n || strings.Contains(p.seen, never) {
		t.Errorf("want %q in each and %q in none of:\n%s", each, never, p.seen)
	}
	p.seen = ""
}

func setUpProviders(t *testing.T, own, other *tapped) *kitted {
	f := setUpKit(t, local.Options{
		Env: []string{"ACME_KEY=servers-variable", "OPENAI_API_KEY=servers-variable"}, Keys: map[string]string{"openai": "servers-option"},
		Key: func(context.Context, string) (string, error) { return "servers-function", nil },
	})
	config := fmt.Sprintf("retries = 0\n[providers.acme]\nbase_url = %q\nkey_env = \"ACME_KEY\"\nheaders = {X-Team = \"servers-header\"}\n[providers.other]\nbase_url = %q\n", own.url, other.url)
	if err := os.WriteFile(f.opts.Home+"/config.toml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	f.server.Model = "acme/m"
	return f
}

func completed(t *testing.T, r service.Result) {
	t.Helper()
	if r.Outcome != session.Completed {
		t.Fatalf("got %+v", r)
	}
}

func TestKitForeignEndpointGetsNothingOfTheServers(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"acme", "openai"} {
		own, foreign := tap(t), tap(t)
		f := setUpProviders(t, own, own)
		f.asked = session.Settings{Model: provider + "/down", Fallback: []string{provider + "/m"}, BaseURL: foreign.url}
		completed(t, f.bring(`{"endpoint":{"key":"requests-own-key"}}`))
		foreign.want(t, "Bearer requests-own-key", "servers-")
		completed(t, f.bring(`{}`))
		foreign.want(t, "/", "Authorization")

		result, err := f.another().Run(t.Context(), service.Prompt{Session: "s", Text: "go"}, ignore) // as the CLI would
		if err != nil {
			t.Fatal(err)
		}
		completed(t, result)
		foreign.want(t, "/", "servers-")
	}
}

func TestKitKeyGoesToOneProvider(t *testing.T) {
	t.Parallel()
	own, other := tap(t), tap(t)
	f := setUpProviders(t, own, other)
	f.asked = session.Settings{Model: "acme/down", Fallback: []string{"other/m"}}
	completed(t, f.bring(`{"endpoint":{"key":"requests-own-key","headers":{"x-team":"requests-header"}}}`))
	own.want(t, "X-Team:[requests-header]", "servers-")
	other.want(t, "servers-function", "requests-")

	f.asked = session.Settings{Model: "other/m"}
	completed(t, f.bring(""))
	other.want(t, "servers-function", "requests-")
	f.wantUnstored("requests-own-key")
}
