package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

const ndjson = "application/x-ndjson"

// Routes gives the handlers by pattern. They check no token and no size: the server does.
func (r *Runner) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST /run":    http.HandlerFunc(r.handleRun),
		"POST /stream": http.HandlerFunc(r.handleRun),
		"POST /kill":   http.HandlerFunc(r.handleKill),
	}
}

func (r *Runner) handleRun(w http.ResponseWriter, req *http.Request) {
	body, ok := readBody(w, req)
	if !ok {
		return
	}
	caller, gone := context.WithCancel(req.Context())
	defer gone()
	out := &output{to: w, gone: gone, stream: strings.Contains(strings.ToLower(strings.Join(req.Header.Values("Accept"), ",")), ndjson)}
	if out.stream {
		w.Header().Set("Content-Type", ndjson)
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("X-Accel-Buffering", "no")
	}
	defer out.start().stop()
	done, err := r.serve(context.WithoutCancel(caller), caller, body, out)
	code := status(err)
	begun := out.stop()
	failsInStream := out.stream && code == http.StatusInternalServerError
	if !begun && code != http.StatusOK && !failsInStream {
		respond(w, code, done)
		return
	}
	if !out.stream {
		w.Header().Set("Content-Type", "application/json")
	}
	_ = out.close(done) // An error means that the caller has gone.
}

func status(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, errMalformed):
		return http.StatusBadRequest
	case errors.Is(err, service.ErrOverloaded):
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

// handleKill ends a session's turn, and keeps its history.
func (r *Runner) handleKill(w http.ResponseWriter, req *http.Request) {
	body, ok := readBody(w, req)
	if !ok {
		return
	}
	var target struct{ SessionID, ProjectID string }
	if json.Unmarshal(body, &target) != nil || blank(target.SessionID) || blank(target.ProjectID) {
		respond(w, http.StatusBadRequest, failure("give a JSON object with a sessionId and a projectId"))
		return
	}
	// A run need not name its project, though this request must.
	for _, id := range []string{storedID(target.ProjectID, target.SessionID), storedID("", target.SessionID)} {
		err := r.sessions.CancelRun(req.Context(), id)
		if err == nil || errors.Is(err, session.ErrNoTurn) {
			break
		}
		if !errors.Is(err, session.ErrNotFound) && !errors.Is(err, service.ErrForbidden) {
			respond(w, http.StatusInternalServerError, failure(err.Error()))
			return
		}
	}
	respond(w, http.StatusOK, result{OK: true})
}

func readBody(w http.ResponseWriter, req *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		respond(w, http.StatusBadRequest, failure(err.Error()))
	}
	return body, err == nil
}

func respond(w http.ResponseWriter, code int, r result) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(append(encode(r), '\n')) // An error means that the caller has gone.
}

// maxStdin is the server's default limit on a body.
const maxStdin = 32 << 20

// Read takes a request from stdin.
func Read(in io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(in, maxStdin+1))
	if len(body) > maxStdin {
		return nil, fmt.Errorf("the request is over the limit of %d MiB", maxStdin>>20)
	}
	return body, err
}

// Stdio runs a request, and reports whether its result is ok. If ctx ends, the turn is interrupted.
func (r *Runner) Stdio(ctx context.Context, body []byte, w io.Writer, stream bool) (ok bool, _ error) {
	caller, gone := context.WithCancel(ctx)
	defer gone()
	out := &output{stream: stream, narrow: true, to: w, gone: gone}
	done, _ := r.serve(ctx, caller, body, out.start())
	return done.OK, out.close(done)
}

// Refuse writes the result of a request that could not be run at all.
func Refuse(w io.Writer, stream bool, why error) error {
	out := &output{stream: stream, to: w, gone: func() {}}
	return out.start().close(failure(why.Error()))
}
