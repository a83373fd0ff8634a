package sdk

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func TestMain(m *testing.M) {
	os.Clearenv() // the SDKs take keys, hosts and headers from it
	m.Run()
}

// api is one wire format.
type api struct {
	dialect modeltest.Dialect
	connect func(provider.Config) model.Model

	// normalise, if set, rewrites a body of either side. It may only replace one
	// exact spelling with another that means the same.
	normalise func(body object)
}

type object = map[string]any

// request is the part of an HTTP request that has meaning to the API.
type request struct {
	Target string
	Header http.Header
	Body   object
}

var meaningful = []string{"Content-Type", "Authorization", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"}

// compare has the provider and then the SDK go through the script. sdk is given
// the server's address, without a path, and returns a function that takes a step.
func (a api) compare(t *testing.T, id string, level model.Thinking, sdk func(t *testing.T, host string) func() reply) {
	t.Run(id+" "+string(level), func(t *testing.T) {
		mock, err := url.Parse(modeltest.NewFor(t, a.dialect, func(r modeltest.Request) modeltest.Reply { return script[r.N] }).URL)
		check(t, err)
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: mock.Scheme, Host: mock.Host})
		ours := a.record(t, func(w http.ResponseWriter, r *http.Request, _ int) { proxy.ServeHTTP(w, r) })
		replies := converse(t, a.connect(provider.Config{Name: id, ID: id, BaseURL: ours.url + mock.Path, Key: key}), id, level)

		// The mock's usage and signatures depend on a request's bytes, so its streams are replayed.
		theirs := a.record(t, func(w http.ResponseWriter, _ *http.Request, n int) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(ours.at(n).stream)
		})
		step := sdk(t, theirs.url)
		for n, got := range replies {
			if diff := cmp.Diff(step(), got); diff != "" {
				t.Errorf("reply %d (-SDK +belay):\n%s", n, diff)
			}
			if diff := cmp.Diff(theirs.at(n).request, ours.at(n).request); diff != "" {
				t.Fatalf("request %d (-SDK +belay):\n%s", n, diff)
			}
		}
	})
}

type exchange struct {
	request request
	stream  []byte
}

// recording is a server that keeps what passes through it.
type recording struct {
	url string

	mu        sync.Mutex
	exchanges []exchange
}

func (a api) record(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, n int)) *recording {
	rec := &recording{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec.mu.Lock()
		defer rec.mu.Unlock()
		req, answered := a.read(t, r), httptest.NewRecorder()
		answer(answered, r, len(rec.exchanges))
		rec.exchanges = append(rec.exchanges, exchange{req, answered.Body.Bytes()})
		w.Header().Set("Content-Type", answered.Header().Get("Content-Type"))
		w.WriteHeader(answered.Code)
		_, _ = w.Write(answered.Body.Bytes())
	}))
	t.Cleanup(server.Close)
	rec.url = server.URL
	return rec
}

func (rec *recording) at(n int) exchange {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.exchanges[n]
}

// read leaves the body to be read again.
func (a api) read(t *testing.T, r *http.Request) request {
	req := request{Target: r.Method + " " + r.URL.RequestURI(), Header: http.Header{}}
	for _, name := range meaningful {
		req.Header[name] = r.Header[name]
	}
	var body bytes.Buffer
	if err := json.NewDecoder(io.TeeReader(r.Body, &body)).Decode(&req.Body); err != nil {
		t.Errorf("%s: %v", req.Target, err)
	}
	r.Body = io.NopCloser(io.MultiReader(&body, r.Body))
	if a.normalise != nil {
		a.normalise(req.Body)
	}
	return req
}

// drop removes a field only if it has the given value.
func drop(from any, field string, value any) {
	if fields, ok := from.(object); ok && cmp.Equal(fields[field], value) {
		delete(fields, field)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
