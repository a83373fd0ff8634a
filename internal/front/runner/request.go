package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// errMalformed marks what gets a 400. Any other refusal is a run that failed.
var errMalformed = errors.New("malformed request")

// request holds the fields of both dialects of the contract: A is the older, and B the newer.
type request struct {
	Backend, Harness, HarnessMode, Sandbox string
	SessionID, ProjectID, TurnID           string

	Prompt   string
	Messages []message

	AgentsMd, SystemPrompt, AppendSystemPrompt string

	Model           string
	Secrets         map[string]string
	ModelConnection *connection

	Tools        []string
	CustomTools  []toolSpec
	ToolCallback struct{ Endpoint, Authorization string }
	MCPServers   []serverSpec
	Skills       []skillSpec
	HarnessFiles []struct{ Path, Content string }
	RunContext   map[string]json.RawMessage

	PermissionPolicy  string
	Permissions       *permissions
	SandboxPermission confinement

	Trace struct {
		Traceparent, Endpoint, Authorization string
		CaptureContent                       *bool
	}
	Context   *struct{ Propagation struct{ Traceparent string } }
	Telemetry *telemetry
}

type telemetry struct {
	Capture   struct{ Content struct{ Enabled *bool } }
	Exporters struct {
		OTLP struct {
			Endpoint string
			Headers  map[string]string
		}
	}
}

func parse(body []byte) (*request, error) {
	q := new(request)
	if len(bytes.TrimSpace(body)) == 0 {
		return q, nil
	}
	err := json.Unmarshal(body, q)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(wrong.Field, "the body")
		return q, fmt.Errorf("%w: %s cannot be a JSON %s", errMalformed, strings.ToLower(field[:1])+field[1:], wrong.Value)
	}
	if err != nil {
		return q, fmt.Errorf("%w: invalid JSON: %w", errMalformed, err)
	}
	return q, nil
}

// isB reports whether a request is in dialect B. A request does not name its dialect, so this goes by the fields that only B has.
func (q *request) isB() bool {
	return q.Permissions != nil || q.Context != nil || q.Telemetry != nil || q.ModelConnection != nil ||
		q.Harness == "pi_core" || q.Harness == "pi_agenta" || q.ProjectID != "" || q.RunContext != nil
}

func harnesses() []string { return []string{"pi", "pi_core", "pi_agenta", "claude", "codex"} }

func (q *request) harness() string {
	if q.isB() {
		return cmp.Or(q.Harness, "pi_core")
	}
	return cmp.Or(q.Harness, "pi")
}

// project is the scope of a sessionId. Agenta's service gives it in the run's context.
func (q *request) project() string {
	var project struct{ ID string }
	_ = json.Unmarshal(q.RunContext["project"], &project) // The project may be absent.
	return cmp.Or(q.ProjectID, project.ID)
}

// supported refuses a run that would differ from what was asked for.
func (q *request) supported() error {
	return cmp.Or(
		oneOf("harness", q.Harness, harnesses()...),
		oneOf("harnessMode", q.HarnessMode, "agent-full-access"),
		oneOf("backend", q.Backend, "pi", "rivet", "sandbox-agent"),
		oneOf("sandbox", q.Sandbox, "local", "daytona"),
	)
}

// oneOf lets an absent value pass.
func oneOf(field, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %.80q is not supported; use one of %q", field, value, allowed)
}
