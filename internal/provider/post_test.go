package provider_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func ask(t *testing.T, cfg provider.Config) error {
	cfg.ID = "m"
	return consume(t.Context(), openai.New(cfg), func() {})
}

func TestHeadersAndBaseURLs(t *testing.T) {
	s := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "hi"} })
	for i, tt := range []struct {
		cfg  provider.Config
		want string
	}{
		{provider.Config{BaseURL: s.URL}, "[]"},
		{provider.Config{BaseURL: s.URL + "/", Key: "key\n"}, "[Bearer key]"},
		{provider.Config{BaseURL: s.URL + "/chat/completions?v=1", Key: "key", Headers: map[string]string{"authorization": "mine"}}, "[mine]"},
	} {
		if err := ask(t, tt.cfg); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Requests()[i].Header["Authorization"]); got != tt.want {
			t.Errorf("Authorization is %s, want %s", got, tt.want)
		}
	}
}

func TestRedirects(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was called") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/away/", http.RedirectHandler(other.URL+"/v1", http.StatusTemporaryRedirect))
	mux.Handle("/loop/", http.RedirectHandler("/loop/", http.StatusTemporaryRedirect))
	mux.Handle("/get/", http.RedirectHandler("/new", http.StatusFound))
	mux.Handle("/moved/", http.RedirectHandler("/new", http.StatusPermanentRedirect))
	mux.HandleFunc("/new", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.HasSuffix(string(body), `"hi"}]}`) {
			t.Errorf("the redirected body is %q", body)
		}
		fmt.Fprint(w, word, marker)
	})
	srv := httptest.NewServer(mux)
	defer srv.Close()

	if err := ask(t, provider.Config{BaseURL: srv.URL + "/moved"}); err != nil {
		t.Error(err)
	}
	for _, path := range []string{"/away", "/loop", "/get"} {
		_ = wantError(t, ask(t, provider.Config{BaseURL: srv.URL + path, Key: "key"}), model.Invalid, "was not followed")
	}
}

func TestUnusableEndpoints(t *testing.T) {
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	provider.Warm(untrusted.URL)

	for _, tt := range []struct {
		cfg   provider.Config
		class model.Class
		text  string
	}{
		{provider.Config{BaseURL: rude.URL}, model.Unavailable, rude.URL + "/chat/completions: no reply"},
		{provider.Config{BaseURL: untrusted.URL}, model.Invalid, "certificate"},
		{provider.Config{BaseURL: strings.Replace(plain.URL, "http", "https", 1)}, model.Invalid, "HTTP response to HTTPS client"},
		{provider.Config{BaseURL: strings.TrimPrefix(plain.URL, "http://")}, model.Invalid, "base URL"},
		{provider.Config{BaseURL: plain.URL, Key: "two\nlines"}, model.Invalid, `header "Authorization"`},
	} {
		_ = wantError(t, ask(t, tt.cfg), tt.class, tt.text)
	}
}
