package tracing

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/settings/config"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 20 * time.Second // A session's next owner waits only 30 s for the export to end.
)

// Collector is where spans go, and how.
type Collector struct {
	NoContent bool

	contentUnasked bool // No variable says whether content is wanted.

	endpoint string
	headers  map[string]string
	resource map[string]string
	timeout  time.Duration
	gzip     bool
	grpc     bool
}

// At returns the collector that a request names. It gets none of the headers or resource attributes in the environment.
func At(endpoint string, headers map[string]string, env config.Env) *Collector {
	c := &Collector{endpoint: endpoint, headers: headers, timeout: defaultTimeout}
	c.resource = map[string]string{"service.name": cmp.Or(variable(env, "OTEL_SERVICE_NAME"), "belay")}
	capture := strings.ToLower(variable(env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	c.NoContent = !slices.Contains([]string{"true", "span_only", "span_and_event"}, capture)
	c.contentUnasked = capture == ""
	if ms, err := strconv.ParseInt(setting(env, "TIMEOUT"), 10, 64); err == nil && ms > 0 {
		c.timeout = time.Duration(min(ms, maxTimeout.Milliseconds())) * time.Millisecond
	}
	return c
}

// PreferContent has content sent unless the variable for that turns it off. The GenAI conventions
// leave it out by default, so this is only for callers whose own contract includes it.
func (c *Collector) PreferContent() { c.NoContent = c.NoContent && !c.contentUnasked }

// FromEnv returns the collector that the OpenTelemetry variables name, or nil.
func FromEnv(env config.Env) *Collector {
	endpoint := variable(env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := variable(env, "OTEL_EXPORTER_OTLP_ENDPOINT"); endpoint == "" && base != "" {
		endpoint = strings.TrimRight(base, "/") + "/v1/traces"
	}
	if endpoint == "" || strings.EqualFold(variable(env, "OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable(env, "OTEL_TRACES_EXPORTER"), "none") {
		return nil
	}
	c := At(endpoint, config.Pairs(setting(env, "HEADERS")), env)
	c.gzip = strings.EqualFold(setting(env, "COMPRESSION"), "gzip")
	c.grpc = strings.EqualFold(setting(env, "PROTOCOL"), "grpc")
	maps.Copy(c.resource, config.Pairs(env.Get("OTEL_RESOURCE_ATTRIBUTES")))
	c.resource["service.name"] = cmp.Or(variable(env, "OTEL_SERVICE_NAME"), c.resource["service.name"])
	return c
}

func variable(env config.Env, name string) string { return strings.TrimSpace(env.Get(name)) }

func setting(env config.Env, name string) string {
	return cmp.Or(variable(env, "OTEL_EXPORTER_OTLP_TRACES_"+name), variable(env, "OTEL_EXPORTER_OTLP_"+name))
}

const (
	maxBatch = 16 << 20 // Collectors refuse batches that are much larger.

	// A turn's result waits for its spans, so the pauses between tries add up to 1.5 s at most, unless the collector asks for more.
	maxTries   = 5
	firstPause = 100 * time.Millisecond
)

// Send posts one batch for each sampled trace, all within one timeout. Each batch is
// sent whatever became of the others, and the first failure is returned.
func (c *Collector) Send(ctx context.Context, spans []*Span) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("the collector did not answer in %v", c.timeout))
	defer cancel()
	var traces [][16]byte
	batches := map[[16]byte][]*Span{}
	for _, s := range spans {
		if id := s.Parent.Trace; s.Parent.Sampled {
			if batches[id] == nil {
				traces = append(traces, id)
			}
			batches[id] = append(batches[id], s)
		}
	}
	for _, id := range traces {
		failure := c.deliver(ctx, c.body(batches[id]))
		err = cmp.Or(err, failure)
	}
	return err
}

// body encodes a batch. A batch that is too large loses its content, so that its tree still arrives.
func (c *Collector) body(spans []*Span) []byte {
	var resource []Attr
	for _, key := range slices.Sorted(maps.Keys(c.resource)) {
		resource = append(resource, Attr{key, c.resource[key]})
	}
	body := encode(resource, spans, !c.NoContent)
	if len(body) > maxBatch && !c.NoContent {
		body = encode(append(resource, Attr{"belay.content", "dropped"}), spans, false)
	}
	if !c.gzip {
		return body
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // Writing to a buffer cannot fail.
	_ = w.Close()
	return packed.Bytes()
}

// retryable is a failure after which OTLP has a batch sent again: the collector is busy, or the connection was refused or dropped.
type retryable struct {
	error
	retryAfter string
}

// deliver posts a batch again after each [retryable] failure, until the tries or the time run out.
func (c *Collector) deliver(ctx context.Context, body []byte) error {
	deadline, _ := ctx.Deadline()
	for try := 1; ; try++ {
		err := c.post(ctx, body)
		refusal, again := errors.AsType[retryable](err)
		pause := pauseAfter(try, refusal.retryAfter)
		if !again || try == maxTries || pause >= time.Until(deadline) || !retry.Pause(ctx, pause) {
			return err
		}
	}
}

// pauseAfter returns the wait that a Retry-After header asks for, or else a back-off that doubles and has jitter.
func pauseAfter(try int, retryAfter string) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(retryAfter); err == nil {
		return time.Until(date)
	}
	longest := firstPause << (try - 1)
	return longest - rand.N(longest/2)
}

// post sends a batch once. Its errors leave out the endpoint's path and query, which may hold a key.
func (c *Collector) post(ctx context.Context, body []byte) error {
	if c.grpc {
		return errors.New("belay does not speak gRPC: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and use the collector's HTTP port")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return errors.New("the collector's endpoint is not an http or https URL")
	}
	req.Header.Set("User-Agent", "belay")
	for name, value := range c.headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/x-protobuf")
	if c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	// A redirect would take the headers to a host that nobody named.
	client := http.Client{Transport: outbound.Transport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, noConnection := errors.AsType[*net.OpError](err); noConnection || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return retryable{error: err}
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // The status stands even if the body is cut.
	if resp.StatusCode/100 == 2 {
		if n, why := rejectedSpans(answer); n > 0 {
			return fmt.Errorf("%s rejected %d of its spans: %.300q", req.URL.Host, n, why)
		}
		return nil
	}
	err = fmt.Errorf("%s answered %d %s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return retryable{err, resp.Header.Get("Retry-After")}
	}
	return err
}
