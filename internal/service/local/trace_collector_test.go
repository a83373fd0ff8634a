package local_test

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector decodes exports with OpenTelemetry's own types, and checks what must hold of all of them.
type collector struct {
	*httptest.Server
	t *testing.T

	mu      sync.Mutex
	batches []batch
	seen    map[string]bool
}

type batch struct {
	*http.Request
	raw      string
	resource map[string]string
	spans    []*otlp.Span
}

func newCollector(t *testing.T) *collector {
	c := &collector{t: t, seen: map[string]bool{}}
	c.Server = httptest.NewServer(c)
	t.Cleanup(c.Close)
	return c
}

func (c *collector) env(more ...string) []string {
	return append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true"}, more...)
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, _ = gzip.NewReader(body)
	}
	raw, _ := io.ReadAll(body)
	var data otlp.TracesData // an export request has the same fields, and needs gRPC
	if err := proto.Unmarshal(raw, &data); err != nil || r.Header.Get("Content-Type") != "application/x-protobuf" {
		c.t.Errorf("an export of type %q: %v", r.Header.Get("Content-Type"), err)
		return
	}
	b := batch{r, string(raw), attributes(data.ResourceSpans[0].Resource.Attributes), data.ResourceSpans[0].ScopeSpans[0].Spans}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range b.spans {
		switch {
		case c.seen[string(s.SpanId)]:
			c.t.Errorf("%s came twice", s.Name)
		case !c.seen[string(s.ParentSpanId)] && attributes(s.Attributes)["session.id"] == "":
			c.t.Errorf("%s came before its parent", s.Name)
		case s.EndTimeUnixNano < s.StartTimeUnixNano || hex.EncodeToString(s.TraceId) != b.trace():
			c.t.Errorf("a span ends before it starts, or is of another trace: %v", s)
		}
		c.seen[string(s.SpanId)] = true
	}
	c.batches = append(c.batches, b)
}

// want returns the batches so far, of which there must be n.
func (c *collector) want(n int) []batch {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.batches) != n {
		c.t.Fatalf("got %d batches, want %d", len(c.batches), n)
	}
	return slices.Clone(c.batches)
}

func (b batch) trace() string { return hex.EncodeToString(b.spans[0].TraceId) }

// tree draws the batch as name(child, child), with a ! after each span that failed.
func (b batch) tree() string { return b.under(b.spans[0].ParentSpanId) }

func (b batch) under(parent []byte) string {
	var names []string
	for _, s := range b.spans {
		if slices.Equal(s.ParentSpanId, parent) {
			name := s.Name
			if s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR {
				name += "!"
			}
			if children := b.under(s.SpanId); children != "" {
				name += "(" + children + ")"
			}
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// named gives the attributes of each span of a name.
func (b batch) named(name string) (found []map[string]string) {
	for _, s := range b.spans {
		if s.Name == name {
			found = append(found, attributes(s.Attributes))
		}
	}
	return found
}

func attributes(list []*common.KeyValue) map[string]string {
	m := map[string]string{}
	for _, kv := range list {
		m[kv.Key] = shown(kv.Value)
	}
	return m
}

func shown(value *common.AnyValue) string {
	switch v := value.Value.(type) {
	case *common.AnyValue_IntValue:
		return fmt.Sprint(v.IntValue)
	case *common.AnyValue_DoubleValue:
		return fmt.Sprint(v.DoubleValue)
	case *common.AnyValue_ArrayValue:
		return "[" + shown(v.ArrayValue.Values[0]) + "]"
	}
	return value.GetStringValue()
}

// wantAttributes takes each as key=value.
func wantAttributes(t *testing.T, got map[string]string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if key, value, _ := strings.Cut(want, "="); got[key] != value {
			t.Errorf("%s is %q, want %q", key, got[key], value)
		}
	}
}
