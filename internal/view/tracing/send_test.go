package tracing

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// answering sends one span to a collector that gives these answers in turn, the last for ever.
func answering(t *testing.T, answers ...http.HandlerFunc) (bodies []string, _ error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
		answers[min(len(bodies), len(answers))-1](w, r)
	}))
	err := At(server.URL, nil, nil).Send(t.Context(), []*Span{{Parent: Context{Sampled: true}, Name: "a span"}})
	server.Close()
	return bodies, err
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func TestABusyCollectorGetsTheBatchAgain(t *testing.T) {
	bodies, err := answering(t, status(503, ""), status(429, "0"), status(502, "0"), status(504, "0"), status(200, ""))
	if err != nil || len(bodies) != 5 || bodies[4] != bodies[0] || !strings.Contains(bodies[4], "a span") {
		t.Errorf("got %v after %q", err, bodies)
	}
}

func TestADroppedConnectionGetsTheBatchAgain(t *testing.T) {
	drop := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	bodies, err := answering(t, drop, status(200, ""))
	if err != nil || len(bodies) != 2 || bodies[1] != bodies[0] {
		t.Errorf("got %v after %q", err, bodies)
	}
}

func TestARefusedConnectionIsWorthAnotherTry(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	err := At(gone.URL, nil, nil).post(t.Context(), nil)
	if _, again := errors.AsType[retryable](err); !again {
		t.Errorf("got %v", err)
	}
}

func TestRetriesEnd(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		tries  int
	}{
		"a collector that stays busy":    {status(503, "0"), maxTries},
		"a wait longer than the timeout": {status(429, "3600"), 1},
		"bad data":                       {status(400, "0"), 1},
		"an internal error":              {status(500, "0"), 1},
	} {
		if bodies, err := answering(t, c.answer); err == nil || len(bodies) != c.tries {
			t.Errorf("%s: got %v after %d tries", name, err, len(bodies))
		}
	}
}

func TestThePauseIsAsAskedOrDoubles(t *testing.T) {
	if got := pauseAfter(1, "7"); got != 7*time.Second {
		t.Errorf("Retry-After: 7 gives %v", got)
	}
	if got := pauseAfter(1, time.Now().Add(2*time.Hour).UTC().Format(http.TimeFormat)); got.Round(time.Hour) != 2*time.Hour {
		t.Errorf("a date in two hours gives %v", got)
	}
	for try, longest := range map[int]time.Duration{1: firstPause, 2: 2 * firstPause, 4: 8 * firstPause} {
		if got := pauseAfter(try, "-1"); got <= longest/2 || got > longest {
			t.Errorf("try %d gives %v", try, got)
		}
	}
}

func TestRejectedSpansAreReportedAndNotSentAgain(t *testing.T) {
	for response, want := range map[string]string{
		"\x0a\x0b\x08\x02\x12\x07too old": `rejected 2 of its spans: "too old"`,
		"\x0a\x7f\x08\x02\x12\x7fcut":     `rejected 2 of its spans: "cut"`,
		"\x0a\x06\x12\x04hint":            "",
		"\x0a\x00":                        "",
		`{"partialSuccess":{}}`:           "",
	} {
		bodies, err := answering(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, response) })
		if len(bodies) != 1 || (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q gives %v after %d tries", response, err, len(bodies))
		}
	}
}
