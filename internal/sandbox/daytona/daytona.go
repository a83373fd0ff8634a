// Package daytona makes and deletes machines at Daytona that run the sandbox-agent daemon.
//
// The package knows nothing of sessions, and does not talk to the daemon. Its calls are those of
// daytona_api_client and daytona_toolbox_api_client 0.242.0.
package daytona

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/retry"
)

const (
	port = 2468

	// If belay dies and nobody comes after it, Daytona stops the machine after so many idle minutes, and deletes it.
	autoStop = 15

	startTimeout = 15 * time.Minute // An image may have to be built.
)

// Spec says what to make a machine from: a snapshot, or else a Dockerfile.
type Spec struct {
	Name       string // The caller chooses Name, and so can delete the machine whatever becomes of the request.
	Snapshot   string
	Dockerfile string
	Target     string // Target is a region.
	Offline    bool
}

// Daemon is how to reach a machine's daemon.
type Daemon struct {
	URL, Token string
	Header     http.Header
	Secrets    []string // Secrets holds the daemon's token and the preview's.
	id         string
}

type machine struct{ ID, State, ErrorReason, ToolboxProxyURL string }

// Create makes a machine and starts its daemon, which may not be listening yet.
// Whether or not it succeeds, the caller must call [Client.Delete].
func (c Client) Create(ctx context.Context, spec Spec) (Daemon, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the machine at Daytona did not start in %v", startTimeout))
	defer cancel()
	request := map[string]any{
		"name": spec.Name, "labels": map[string]string{"created-by": "belay"}, "public": false,
		"autoStopInterval": autoStop, "autoDeleteInterval": 0,
	}
	if spec.Snapshot != "" {
		request["snapshot"] = spec.Snapshot
	} else {
		request["buildInfo"] = map[string]string{"dockerfileContent": spec.Dockerfile}
	}
	if spec.Target != "" {
		request["target"] = spec.Target
	}
	if spec.Offline {
		request["networkBlockAll"] = true
	}
	// The request is not cancelled, or the deletion that follows could overtake it.
	var m machine
	if err := c.once(context.WithoutCancel(ctx), http.MethodPost, c.route(), request, &m); err != nil {
		return Daemon{}, err
	}
	m, err := c.await(ctx, m)
	if err != nil {
		return Daemon{}, err
	}
	return c.startDaemon(ctx, m)
}

func (c Client) await(ctx context.Context, m machine) (machine, error) {
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		switch m.State {
		case "started":
			return m, nil
		case "error", "build_failed", "stopped", "destroying", "destroyed":
			return m, fmt.Errorf("the machine at Daytona is in the state %s: %.500q", m.State, m.ErrorReason)
		}
		if !retry.Pause(ctx, wait) {
			return m, context.Cause(ctx)
		}
		if err := c.call(ctx, http.MethodGet, c.route(m.ID), nil, &m); err != nil {
			return m, err
		}
	}
}

func (c Client) startDaemon(ctx context.Context, m machine) (d Daemon, err error) {
	toolbox := struct{ URL string }{m.ToolboxProxyURL}
	if toolbox.URL == "" {
		if err := c.call(ctx, http.MethodGet, c.route(m.ID, "toolbox-proxy-url"), nil, &toolbox); err != nil {
			return d, err
		}
	}
	d.id, d.Token = m.ID, rand.Text()
	// The daemon takes its token only as an argument. Its commands are not to inherit it.
	script := fmt.Sprintf(`command -v sandbox-agent >/dev/null || { echo the image has no sandbox-agent on its PATH; exit 1; }
nohup env -u BELAY_DAEMON_TOKEN sandbox-agent server --no-telemetry --host 0.0.0.0 --port %d --token "$BELAY_DAEMON_TOKEN" </dev/null >/dev/null 2>&1 &`, port)
	var ran struct {
		ExitCode int
		Result   string
	}
	request := map[string]any{"command": script, "envs": map[string]string{"BELAY_DAEMON_TOKEN": d.Token}, "timeout": 30}
	if err := c.call(ctx, http.MethodPost, strings.TrimSuffix(toolbox.URL, "/")+"/"+url.PathEscape(m.ID)+"/process/execute", request, &ran); err != nil {
		return d, err
	}
	if ran.ExitCode != 0 {
		return d, fmt.Errorf("the daemon did not start at Daytona: %.500q", ran.Result)
	}
	// Unlike a signed URL, a preview URL does not expire under a long turn.
	var preview struct{ URL, Token string }
	err = c.call(ctx, http.MethodGet, c.route(m.ID, "ports", fmt.Sprint(port), "preview-url"), nil, &preview)
	d.URL, d.Secrets = preview.URL, []string{d.Token, preview.Token}
	d.Header = http.Header{"X-Daytona-Preview-Token": {preview.Token}, "X-Daytona-Skip-Preview-Warning": {"true"}}
	return d, err
}

// KeepAlive holds off a machine's auto-stop until ctx ends.
func (c Client) KeepAlive(ctx context.Context, d Daemon) {
	for retry.Pause(ctx, autoStop*time.Minute/5) {
		_ = c.call(ctx, http.MethodPost, c.route(d.id, "last-activity"), nil, nil) // More tries come before a failure matters.
	}
}

// Delete deletes a machine by its name, if there is one.
func (c Client) Delete(ctx context.Context, name string) error {
	for {
		err := c.call(ctx, http.MethodDelete, c.route(name), nil, nil)
		r, _ := errors.AsType[refusal](err)
		if r.status == http.StatusNotFound {
			return nil
		}
		if r.status != http.StatusConflict && r.status != http.StatusBadRequest {
			return err
		}
		// Daytona refuses while the machine is changing state, which may be to its end.
		var m machine
		stateErr := c.call(ctx, http.MethodGet, c.route(name), nil, &m)
		if stateErr == nil && (m.State == "destroying" || m.State == "destroyed") {
			return nil
		}
		if !retry.Pause(ctx, 500*time.Millisecond) {
			return err
		}
	}
}

// Client calls Daytona's REST API.
type Client struct{ URL, Key string }

const (
	replyTimeout = time.Minute
	maxReply     = 1 << 20
)

// refusal is an answer other than success.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return fmt.Sprintf("Daytona answered %d: %.300q", r.status, r.text) }

func (c Client) route(names ...string) string {
	route := strings.TrimSuffix(c.URL, "/") + "/sandbox"
	for _, name := range names {
		route += "/" + url.PathEscape(name)
	}
	return route
}

// once sends a request a single time, for a call that must not be made twice.
func (c Client) once(ctx context.Context, method, route string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // The body holds only strings and numbers.
	}
	req, err := http.NewRequestWithContext(ctx, method, route, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Key)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Transport: outbound.Transport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach Daytona: %w", err)
	}
	defer resp.Body.Close()
	if data, err = io.ReadAll(io.LimitReader(resp.Body, maxReply)); err != nil {
		return err
	}
	if resp.StatusCode/100 == 2 && (reply == nil || json.Unmarshal(data, reply) == nil) {
		return nil
	}
	problem := struct{ Message string }{string(data)}
	_ = json.Unmarshal(data, &problem) // If the answer is not JSON, its whole text is the message.
	return refusal{resp.StatusCode, problem.Message}
}

// call sends a request that is safe to repeat, and repeats it after a passing failure.
func (c Client) call(ctx context.Context, method, route string, body, reply any) error {
	return retry.Do(ctx, func() (bool, error) {
		err := c.once(ctx, method, route, body, reply)
		r, answered := errors.AsType[refusal](err)
		lasting := answered && r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests
		return err != nil && !lasting, err
	})
}
