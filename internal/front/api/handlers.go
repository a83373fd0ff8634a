package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

type healthResponse struct {
	Status int
	Body   map[string]any
}

func (s *Server) health(context.Context, *nothing) (*healthResponse, error) {
	r := &healthResponse{http.StatusOK, map[string]any{"status": "ok"}}
	maps.Copy(r.Body, s.opts.Runner.Health())
	if s.draining.Load() {
		r.Status, r.Body["status"] = http.StatusServiceUnavailable, "draining"
	} else if s.service.Server.Ready() != nil {
		r.Status, r.Body["status"] = http.StatusServiceUnavailable, "unavailable"
	}
	return r, nil
}

func (s *Server) models(context.Context, *nothing) (*response[wire.Page[catalog.Entry]], error) {
	return respond(s.service.Models())
}

func (s *Server) roots(context.Context, *nothing) (*response[wire.Page[wire.Root]], error) {
	return respond(s.service.Roots())
}

type spendingRequest struct {
	Since time.Time `query:"since" doc:"By default 30 days ago"`
}

func (s *Server) spending(ctx context.Context, in *spendingRequest) (*response[wire.Page[service.Spending]], error) {
	return respond(s.service.Spending(ctx, cmp.Or(in.Since, time.Now().AddDate(0, 0, -30))))
}

func (s *Server) create(ctx context.Context, in *struct{ Body *wire.Create }) (*response[wire.Session], error) {
	return respond(s.service.Create(ctx, orZero(in.Body)))
}

type sessionsRequest struct {
	wire.Paging
	Search string `query:"q" maxLength:"200" doc:"Words that must all be, in any case, in its ID, folder, model, prompts or answers"`
}

func (s *Server) sessions(ctx context.Context, in *sessionsRequest) (*response[wire.Page[service.Summary]], error) {
	return respond(s.service.Sessions(ctx, in.Paging, strings.Fields(in.Search)))
}

type logRequest struct {
	SessionPath
	After int64 `query:"after" minimum:"0" doc:"A seq"`
	Limit int   `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"A page also ends at about a megabyte"`
}

func listEvents(ctx context.Context, in *logRequest) (*response[wire.Page[session.Event]], error) {
	return respond(in.session.Log(ctx, in.After, in.Limit))
}

type promptRequest struct {
	SessionPath
	Key         string `header:"Idempotency-Key" maxLength:"255" doc:"A prompt whose key one of the session's last thousand had is not taken again"`
	Traceparent string `header:"traceparent" maxLength:"512" doc:"The span to put the turn's trace under"`
	Body        wire.Prompt
}

func prompt(ctx context.Context, in *promptRequest) (*response[wire.Accepted], error) {
	return respond(in.session.Prompt(ctx, in.Body, session.Origin{Key: in.Key, Traceparent: in.Traceparent}))
}

func secrets(ctx context.Context, in *withBody[wire.Secrets]) (*response[wire.Session], error) {
	return respond(in.session.Supply(ctx, in.Body))
}

type approvalsRequest struct {
	wire.Paging
	Session string `query:"session" doc:"Only this session's own"`
}

func (s *Server) approvals(ctx context.Context, in *approvalsRequest) (*response[wire.Page[wire.Approval]], error) {
	return respond(s.service.Approvals(ctx, in.Paging, in.Session))
}

type answerRequest struct {
	ID   string `path:"id"`
	Body wire.Answer
}

func (s *Server) answer(ctx context.Context, in *answerRequest) (*response[service.Receipt], error) {
	return respond(s.service.Answer(ctx, in.ID, in.Body))
}

type revokeRequest struct {
	ID string `path:"id"`
}

func (s *Server) revoke(ctx context.Context, in *revokeRequest) (*nothing, error) {
	return nil, s.service.Revoke(ctx, in.ID)
}

type diffRequest struct {
	SessionPath
	Turn      int  `query:"turn" minimum:"0" doc:"Only this turn, even if it is undone"`
	Uncertain bool `query:"uncertain" doc:"Include the changes that may not be the agent's"`
	Ignored   bool `query:"ignored" doc:"Include the files that git ignores"`
}

func diff(ctx context.Context, in *diffRequest) (*response[wire.Diff], error) {
	return respond(in.session.Diff(ctx, service.Diff{Turn: in.Turn, Uncertain: in.Uncertain, Ignored: in.Ignored}))
}

func checkpoint(ctx context.Context, in *withBody[wire.Checkpoint]) (*nothing, error) {
	return nil, in.session.Checkpoint(ctx, in.Body.Label)
}

type exportRequest struct {
	SessionPath
	Credentials bool `query:"credentials" doc:"Include changes to files such as .env"`
	Ignored     bool `query:"ignored" doc:"Include the files that git ignores"`
}

func export(ctx context.Context, in *exportRequest) (*huma.StreamResponse, error) {
	// The bundle goes through a file, so that a failure is a status and a slow reader does not hold the session.
	draft, err := os.CreateTemp("", "belay-export-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(draft.Name())
	leftOut, err := in.session.Export(ctx, draft, service.Export{Credentials: in.Credentials, Ignored: in.Ignored})
	if err == nil {
		_, err = draft.Seek(0, io.SeekStart)
	}
	if err != nil {
		draft.Close()
		return nil, err
	}
	return &huma.StreamResponse{Body: func(h huma.Context) {
		defer draft.Close()
		h.SetHeader("Content-Type", "application/octet-stream")
		for _, path := range leftOut[:min(len(leftOut), 100)] {
			h.AppendHeader(wire.LeftOutHeader, url.PathEscape(path))
		}
		_, _ = io.Copy(h.BodyWriter(), draft) // The reader may have gone.
	}}, nil
}

// importPath is the one route whose body is not JSON.
const importPath = "/v1/imports"

type importRequest struct {
	ID      string `query:"id" doc:"In place of the session's own"`
	Dir     string `query:"dir" doc:"A copy of the project, under a root; by default an empty workspace of the session's own"`
	Model   string `query:"model"`
	Approve string `query:"approve"`
	Sandbox string `query:"sandbox"`
	RawBody []byte `contentType:"application/octet-stream"`
}

func (s *Server) importBundle(ctx context.Context, in *importRequest) (*response[service.Imported], error) {
	asked := settings.Of(session.Settings{Dir: in.Dir, Model: in.Model, Approve: in.Approve, Sandbox: in.Sandbox})
	r, err := s.service.Import(ctx, bytes.NewReader(in.RawBody), int64(len(in.RawBody)), in.ID, asked)
	r.Files, r.Approvals = append([]service.File{}, r.Files...), append([]session.ApprovalRequested{}, r.Approvals...)
	return respond(r, blameBundle(err))
}

// blameBundle makes an import's failure the request's fault, unless it has a kind already or is the file system's.
func blameBundle(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system || wire.ErrorOf(err).Status != http.StatusInternalServerError {
		return err
	}
	return fmt.Errorf("%w bundle: %w", session.ErrInvalid, err)
}
