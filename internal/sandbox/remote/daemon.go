package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/retry"
)

// Daemon is where a sandbox-agent daemon listens.
type Daemon struct {
	URL    string
	Token  string
	Header http.Header // Header is for a proxy in front of the daemon.

	// Fence, if set, comes before each request and fails once the folder may be another node's.
	Fence func(context.Context) error
}

const (
	maxReply     = 4 << 20 // The daemon gives a script 1 MiB for each stream.
	replyTimeout = time.Minute
)

// api calls a daemon's routes under /v1.
type api struct {
	Daemon
	client   *http.Client
	liveness *liveness
}

func newAPI(d Daemon) api {
	transport := &http.Transport{Proxy: outbound.Proxy, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 20 * time.Second}
	// A redirect would take the tokens, and the user's code, somewhere that nobody configured.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return api{d, &http.Client{Transport: transport, CheckRedirect: stay}, newLiveness()}
}

// refusal is an answer other than success.
type refusal struct {
	status int
	detail string
}

func (r refusal) Error() string {
	return fmt.Sprintf("the sandbox's daemon answered %d: %.300q", r.status, r.detail)
}

// isTransient reports whether an error is the network's or a proxy's, and so may not come again.
func isTransient(err error) bool {
	r, answered := errors.AsType[refusal](err)
	return err != nil && (!answered || r.status > http.StatusInternalServerError || r.status == http.StatusTooManyRequests)
}

// open sends bytes as they are, and any other body as JSON.
func (a api) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	if a.Fence != nil {
		if err := a.Fence(ctx); err != nil {
			return nil, refusal{http.StatusConflict, err.Error()}
		}
	}
	data, raw := body.([]byte)
	if !raw && body != nil {
		data, _ = json.Marshal(body) // The body holds only strings and numbers.
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(a.URL, "/")+"/v1"+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if a.Header != nil {
		req.Header = a.Header.Clone()
	}
	req.Header.Set("Content-Type", "application/json")
	if raw {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	if a.Token != "" {
		req.Header.Set("Authorization", "Bearer "+a.Token)
	}
	resp, err := a.client.Do(req)
	switch named, ok := errors.AsType[*url.Error](err); {
	case ok:
		return nil, fmt.Errorf("the sandbox's daemon cannot be reached: %w", named.Err)
	case err != nil:
		return nil, err
	case resp.StatusCode/100 == 2:
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	var problem struct{ Detail string }
	_ = json.Unmarshal(text, &problem) // A proxy answers in its own way.
	return nil, refusal{resp.StatusCode, cmp.Or(problem.Detail, string(text))}
}

// once sends a request a single time, for a call that must not be made twice.
func (a api) once(ctx context.Context, method, path string, body, reply any) error {
	r, err := a.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxReply))
	if err != nil || reply == nil {
		return err
	}
	if json.Unmarshal(data, reply) != nil {
		return refusal{http.StatusOK, "this is not what sandbox-agent would say: " + string(data)}
	}
	return nil
}

// call sends a request that is safe to repeat, and repeats it after a passing failure.
func (a api) call(ctx context.Context, method, path string, body, reply any) error {
	return a.retry(ctx, replyTimeout, func(ctx context.Context) error { return a.once(ctx, method, path, body, reply) })
}

// retry gives each try a time limit. A try that uses up its time is the last.
func (a api) retry(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	ctx, release := a.liveness.bind(ctx)
	defer release()
	return retry.Do(ctx, func() (bool, error) {
		bounded, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err := try(bounded)
		return isTransient(err) && bounded.Err() == nil, err
	})
}

func (a api) healthy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return a.once(ctx, http.MethodGet, "/health", nil, nil) == nil
}

func (a api) put(ctx context.Context, path string, data []byte) error {
	return a.call(ctx, http.MethodPut, "/fs/file?path="+url.QueryEscape(path), data, nil)
}

// get reads a file, up to one byte more than a limit.
func (a api) get(ctx context.Context, path string, limit int64) (data []byte, _ error) {
	err := a.retry(ctx, scriptTimeout, func(ctx context.Context) error {
		r, err := a.open(ctx, http.MethodGet, "/fs/file?path="+url.QueryEscape(path), nil)
		if err == nil {
			defer r.Close()
			data, err = io.ReadAll(io.LimitReader(r, limit+1))
		}
		return err
	})
	return data, err
}

// remove ignores a failure, since what it misses goes when the sandbox closes.
func (a api) remove(ctx context.Context, path string) {
	_ = a.call(ctx, http.MethodDelete, "/fs/entry?recursive=true&path="+url.QueryEscape(path), nil, nil)
}

// program is a process as the daemon is asked for one.
type program struct {
	Command     string            `json:"command"`
	Args        []string          `json:"args"`
	Env         map[string]string `json:"env"`
	Cwd         string            `json:"cwd"`
	Interactive bool              `json:"interactive,omitempty"`
	TimeoutMS   int64             `json:"timeoutMs,omitempty"`
}

// bash passes a script in the environment, which the daemon does not list and other users cannot read.
func bash(script string) program {
	const run = `script=$BELAY_SCRIPT; unset BELAY_SCRIPT; eval "$script"`
	return program{Command: "bash", Args: []string{"-c", run}, Env: map[string]string{"BELAY_SCRIPT": script}, Cwd: "/"}
}

// spawn starts a script that outlasts the request, and gives its route.
func (a api) spawn(ctx context.Context, script string) (route string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	p := bash(script)
	p.Interactive = true
	var started struct{ ID string }
	err := a.once(ctx, http.MethodPost, "/processes", p, &started)
	return "/processes/" + url.PathEscape(started.ID), err
}

// write waits for as long as the process does not read.
func (a api) write(ctx context.Context, route string, data []byte) error {
	return a.once(ctx, http.MethodPost, route+"/input", map[string]any{"data": data, "encoding": "base64"}, nil)
}

// forget frees the daemon's record of a process, which holds its output.
func (a api) forget(ctx context.Context, route string) {
	if a.once(ctx, http.MethodDelete, route, nil, nil) != nil {
		_ = a.once(ctx, http.MethodPost, route+"/kill", nil, nil)
		_ = a.once(ctx, http.MethodDelete, route, nil, nil)
	}
}

// watchdog starts the process that ends all commands if belay dies.
func (s *Sandbox) watchdog(ctx context.Context, patience time.Duration) (route string, _ error) {
	return s.api.spawn(ctx, s.preamble()+processesScript+fmt.Sprintf(`echo $$ >"$own/watchdog"; watch %g`, patience.Seconds()))
}

// beat sends heartbeats to the watchdog. If the watchdog has ended the commands, as after this machine slept, beat starts another.
func (s *Sandbox) beat(watchdog string, patience time.Duration) {
	for missed := 0; retry.Pause(s.life, patience/8); {
		ctx, cancel := context.WithTimeout(s.life, patience/4)
		err := s.api.write(ctx, watchdog, []byte("\n"))
		missed++
		if !isTransient(err) {
			missed = 0
		}
		s.api.liveness.set(missed < 4)
		if err != nil && !isTransient(err) {
			s.api.forget(ctx, watchdog)
			s.api.remove(ctx, s.own+"/all.stop")
			if next, err := s.watchdog(ctx, patience); err == nil {
				watchdog = next
			}
		}
		cancel()
	}
	s.tidy(func(ctx context.Context) { s.api.forget(ctx, watchdog) })
}

var errSilent = errors.New("it has stopped answering")

// liveness ends the calls to a daemon that misses its heartbeats. A call cannot tell such a daemon from a slow script, and would wait for minutes.
type liveness struct {
	mu  sync.Mutex
	up  context.Context
	cut context.CancelFunc
}

func newLiveness() *liveness {
	l := &liveness{}
	l.up, l.cut = context.WithCancel(context.Background())
	return l
}

func (l *liveness) set(up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !up {
		l.cut()
	} else if l.up.Err() != nil {
		l.up, l.cut = context.WithCancel(context.Background())
	}
}

// bind gives a context that also ends when the daemon stops answering.
func (l *liveness) bind(ctx context.Context) (_ context.Context, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.up, func() { cancel(errSilent) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
