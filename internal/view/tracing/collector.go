package tracing

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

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
