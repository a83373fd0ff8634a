package api

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Metrics counts what this process does. The zero value is ready.
type Metrics struct {
	streams atomic.Int64

	mu       sync.Mutex
	counters map[series]float64
}

// series is a counter's name and its labels, whose values are all belay's own words and so few.
type series struct{ name, labels string }

func label(name string, value any) string { return fmt.Sprintf("%s=%q", name, fmt.Sprint(value)) }

func (m *Metrics) add(name, labels string, n float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counters == nil {
		m.counters = map[series]float64{}
	}
	m.counters[series{name, labels}] += n
}

func (m *Metrics) spend(u model.Usage) {
	m.add("tokens", label("kind", "input"), float64(u.Input))
	m.add("tokens", label("kind", "output"), float64(u.Output))
	m.add("tokens", label("kind", "cache_read"), float64(u.CacheRead))
	m.add("tokens", label("kind", "cache_write"), float64(u.CacheWrite))
	m.add("cost_dollars", "", orZero(u.Cost))
}

// Observe counts an event, as the Observe of the service's options.
func (m *Metrics) Observe(e session.Event) {
	if used, _ := state.Spent(e.Body); used != (model.Usage{}) {
		m.spend(used)
	}
	switch b := e.Body.(type) {
	case session.TurnStarted:
		m.add("turns_started", "", 1)
	case session.TurnFinished:
		m.add("turns_finished", label("outcome", known(b.Outcome, session.Completed, session.Interrupted, session.Failed)), 1)
	case session.StepRetried:
		m.add("retries", "", 1)
	case session.CallFinished:
		m.add("calls", label("status", known(b.Status, "ok", "error", "denied", "cancelled", "unknown")), 1)
	case session.ApprovalRequested:
		m.add("approvals_requested", "", 1)
	case session.ApprovalResolved:
		m.add("approvals_resolved", label("decision", known(b.Decision, session.Allow, session.AllowSession, session.Deny, session.Timeout, session.Cancel)), 1)
	}
}

// known keeps the words of an imported log out of labels.
func known[T ~string](value T, values ...T) T {
	if slices.Contains(values, value) {
		return value
	}
	return "other"
}

func (m *Metrics) request(route string, status int, took time.Duration) {
	m.add("http_requests", label("route", route)+","+label("code", status), 1)
	m.add("http_request_seconds", label("route", route), took.Seconds())
}

// metrics writes Prometheus's text format, which is too plain to be worth a library's start-up time.
func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	var text bytes.Buffer
	gauge := func(name string, value any) { fmt.Fprintf(&text, "# TYPE %s gauge\n%[1]s %d\n", name, value) }
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	gauge("belay_turns_running", s.service.Server.Running())
	gauge("belay_streams_open", s.opts.Metrics.streams.Load())
	gauge("go_goroutines", runtime.NumGoroutine())
	gauge("go_memstats_heap_alloc_bytes", heap[0].Value.Uint64())
	s.opts.Metrics.writeCounters(&text)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = text.WriteTo(w) // The reader may have gone.
}

func (m *Metrics) writeCounters(text *bytes.Buffer) {
	lines := map[string][]string{}
	m.mu.Lock()
	for s, n := range m.counters {
		if s.labels != "" {
			s.labels = "{" + s.labels + "}"
		}
		lines[s.name] = append(lines[s.name], fmt.Sprintf("%s %v", s.labels, n))
	}
	m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		fmt.Fprintf(text, "# TYPE belay_%s_total counter\n", name)
		for _, line := range slices.Sorted(slices.Values(lines[name])) {
			fmt.Fprintf(text, "belay_%s_total%s\n", name, line)
		}
	}
}
