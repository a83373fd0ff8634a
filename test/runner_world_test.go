package test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const runnerToken = "a-token-for-the-runner"

// runResult is the result of the runner contract. From a stream, Events holds those that came before it.
type runResult struct {
	OK                                                   bool
	Error, Output, StopReason, SessionID, Model, TraceID string
	Events                                               []args

	status int
	raw    string
}

func (r runResult) types() string {
	var types []string
	for _, e := range r.Events {
		if typ := e["type"].(string); len(types) == 0 || !strings.HasSuffix(typ, "_delta") || typ != types[len(types)-1] {
			types = append(types, typ)
		}
	}
	return strings.Join(types, " ")
}

// field joins a field of the events of a type.
func (r runResult) field(typ, name string) (text string) {
	for _, e := range r.Events {
		if value, ok := e[name]; ok && e["type"] == typ {
			text += asText(value)
		}
	}
	return text
}

// answering gives the message that answers each of a paused run's calls.
func (r runResult) answering(outputs ...any) args {
	var blocks []args
	for _, e := range r.Events {
		if e["type"] == "interaction_request" && len(outputs) > 0 {
			c := e["payload"].(args)["toolCall"].(args)
			blocks, outputs = append(blocks, answerBlocks(c["id"], c["name"], c["rawInput"], outputs[0])...), outputs[1:]
		}
	}
	return args{"role": "assistant", "content": blocks}
}

func answerBlocks(id, tool, input, output any) []args {
	return []args{
		{"type": "tool_call", "toolCallId": id, "toolName": tool, "input": input},
		{"type": "tool_result", "toolCallId": id, "output": output},
	}
}

func asText(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	data, _ := json.Marshal(v) // Plain values always encode.
	return string(data)
}

func userSays(text string) args { return args{"role": "user", "content": text} }

func (w *world) decodeRun(text string) (r runResult) {
	w.Helper()
	var events []args
	for line := range strings.Lines(text) {
		var record struct {
			Kind   string
			Event  args
			Result json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil || r.raw != "" {
			w.Errorf("this is not JSON, or follows the result: %.400q", line)
		}
		switch record.Kind {
		case "event":
			events = append(events, record.Event)
		case "result":
			r.raw = string(record.Result)
		default:
			r.raw = line
		}
	}
	if err := json.Unmarshal([]byte(r.raw), &r); err != nil || events != nil && len(r.Events) > 0 {
		w.Errorf("there is no result, or it repeats the events: %.2000s", text)
	}
	r.Events = append(r.Events, events...)
	return r
}

// runnerStdio sends a request to `belay runner`, which must exit with the code.
func (w *world) runnerStdio(code int, request any, flags ...string) runResult {
	w.Helper()
	return w.decodeRun(w.command(append([]string{"runner"}, flags...)...).stdin(asText(request)).start().wait(code).stdout)
}

type runnerServer struct {
	*process
	url string
}

func (w *world) runnerServer(flags ...string) runnerServer {
	w.Helper()
	w.env["AGENTA_RUNNER_TOKEN"], w.env["AGENTA_RUNNER_PORT"] = runnerToken, "0"
	p := w.start(append([]string{"serve"}, flags...)...).shows("\n")
	return runnerServer{p, strings.TrimSpace(strings.TrimPrefix(p.stdout.String(), "Listening on "))}
}

func (s runnerServer) open(ctx context.Context, path, accept string, request any) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, strings.NewReader(asText(request)))
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Agenta-Runner-Token", runnerToken)
	req.Header.Set("Accept", accept)
	return http.DefaultClient.Do(req)
}

func (s runnerServer) post(path, accept string, request any) runResult {
	s.w.Helper()
	resp, err := s.open(s.w.Context(), path, accept, request)
	if err != nil {
		s.w.Error(err)
		return runResult{}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // A body that is cut short fails to decode.
	r := s.w.decodeRun(string(body))
	r.status = resp.StatusCode
	return r
}

func (s runnerServer) run(request any) runResult { return s.post("/run", "*/*", request) }
func (s runnerServer) stream(request any) runResult {
	return s.post("/run", "application/x-ndjson", request)
}

// platform stands for Agenta's API, as the target of callbacks and traces.
type platform struct {
	url  string
	mu   sync.Mutex
	seen []string // seen holds "PATH AUTHORIZATION BODY" for each request.
}

func (w *world) platform() *platform {
	p := new(platform)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The test notices a body that is cut short.
		p.mu.Lock()
		defer p.mu.Unlock()
		p.seen = append(p.seen, r.URL.Path+" "+r.Header.Get("Authorization")+" "+string(body))
		_, _ = io.WriteString(rw, `{"call":{"data":{"content":"from the platform"},"status":{}}}`)
	}))
	w.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *platform) got(path string) (requests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.seen {
		if strings.HasPrefix(request, path) {
			requests = append(requests, request)
		}
	}
	return requests
}

// agentaGolden reads one of Agenta's fixtures, which are not part of this repository.
func (w *world) agentaGolden(name string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("AGENTA_GOLDEN"), "../../shared/reference/agenta-golden"), name))
	if errors.Is(err, fs.ErrNotExist) {
		w.Skipf("Agenta's fixture %s is absent; set AGENTA_GOLDEN to the folder that holds it", name)
	}
	w.must(err)
	return string(data)
}

// homeHolds reports whether any file in belay's home holds the text.
func (w *world) homeHolds(text string) (found bool) {
	w.must(filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // The file may have gone.
			found = found || bytes.Contains(data, []byte(text))
		}
		return nil
	}))
	return found
}
