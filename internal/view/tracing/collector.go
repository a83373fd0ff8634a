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
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/settings/config"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 20 * time.Second // the session's next owner waits 30 s for it
	maxBatch       = 16 << 20         // collectors refuse much more
)

// Collector is where spans go, and how.
type Collector struct {
	NoContent bool

	contentUnasked bool // no variable says whether content is wanted

	endpoint string
	headers  map[string]string
	resource map[string]string
	timeout  time.Duration
	gzip     bool
	grpc     bool
}

// At is a collector that a request names. It gets nothing that the environment holds for another.
func At(endpoint string, headers map[string]string, env config.Env) *Collector {
	c := &Collector{endpoint: endpoint, headers: headers, timeout: defaultTimeout}
	c.resource = map[string]string{"service.name": cmp.Or(variable(env, "OTEL_SERVICE_NAME"), "belay")}
	capture := strings.ToLower(variable(env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	c.NoContent, c.contentUnasked = !slices.Contains([]string{"true", "span_only", "span_and_event"}, capture), capture == ""
	if ms, err := strconv.ParseInt(setting(env, "TIMEOUT"), 10, 64); err == nil && ms > 0 {
		c.timeout = time.Duration(min(ms, maxTimeout.Milliseconds())) * time.Millisecond
	}
	return c
}

// PreferContent has content sent unless the variable for that turns it off. The GenAI conventions
// leave it out by default, so this is only for callers whose own contract includes it.
func (c *Collector) PreferContent() { c.NoContent = c.NoContent && !c.contentUnasked }

// FromEnv is the collector that the OpenTelemetry variables name, or nil.
func FromEnv(env config.Env) *Collector {
	endpoint := variable(env, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := variable(env, "OTEL_EXPORTER_OTLP_ENDPOINT"); endpoint == "" && base != "" {
		endpoint = strings.TrimRight(base, "/") + "/v1/traces"
	}
	if endpoint == "" || strings.EqualFold(variable(env, "OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable(env, "OTEL_TRACES_EXPORTER"), "none") {
		return nil
	}
	c := At(endpoint, config.Pairs(setting(env, "HEADERS")), env)
	c.gzip, c.grpc = strings.EqualFold(setting(env, "COMPRESSION"), "gzip"), strings.EqualFold(setting(env, "PROTOCOL"), "grpc")
	maps.Copy(c.resource, config.Pairs(env.Get("OTEL_RESOURCE_ATTRIBUTES")))
	c.resource["service.name"] = cmp.Or(variable(env, "OTEL_SERVICE_NAME"), c.resource["service.name"])
	return c
}

func variable(env config.Env, name string) string { return strings.TrimSpace(env.Get(name)) }

func setting(env config.Env, name string) string {
	return cmp.Or(variable(env, "OTEL_EXPORTER_OTLP_TRACES_"+name), variable(env, "OTEL_EXPORTER_OTLP_"+name))
}

// Send posts one batch for each sampled trace, all within one timeout. It does
// not try again, since a batch that timed out may yet have been stored.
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
		// Each trace is sent whatever became of the others, and the first failure is reported.
		postErr := c.post(ctx, c.body(batches[id]))
		err = cmp.Or(err, postErr)
	}
	return err
}

// body gives up the content of a batch that is too large, to save its tree.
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
	_, _ = w.Write(body) // a buffer takes it all
	_ = w.Close()
	return packed.Bytes()
}

// post keeps the endpoint's path and query out of its errors, since they may hold a key.
func (c *Collector) post(ctx context.Context, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(body))
	if c.grpc {
		return errors.New("belay does not speak gRPC: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and use the collector's HTTP port")
	} else if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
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
		return failed.Err
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // so that the connection can be used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d %s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
