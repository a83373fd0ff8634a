package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

type diffRequest struct {
	SessionPath
	Turn      int  `query:"turn" minimum:"0" doc:"Only this turn, even if it is undone"`
	Uncertain bool `query:"uncertain" doc:"Include the changes that may not be the agent's"`
	Ignored   bool `query:"ignored" doc:"Include the files that git ignores"`
}

func (s *Server) diff(ctx context.Context, in *diffRequest) (*response[wire.Diff], error) {
	var patch bytes.Buffer
	notes, err := s.service.Diff(ctx, &patch, in.ID, service.Diff{Turn: in.Turn, Uncertain: in.Uncertain, Ignored: in.Ignored})
	if !utf8.Valid(patch.Bytes()) { // A JSON string would change its bytes.
		return respond(wire.Diff{Binary: patch.Bytes(), Notes: notes}, err)
	}
	return respond(wire.Diff{Patch: patch.String(), Notes: notes}, err)
}

func (s *Server) undo(ctx context.Context, in *optionalBody[wire.Undo]) (*response[service.Undone], error) {
	return undone(admit.WhenFree(ctx, s.service, in.ID, func() (service.Undone, error) { return s.service.Undo(ctx, in.ID, service.Undo(orZero(in.Body))) }))
}

func (s *Server) redo(ctx context.Context, in *optionalBody[wire.Redo]) (*response[service.Undone], error) {
	return undone(admit.WhenFree(ctx, s.service, in.ID, func() (service.Undone, error) { return s.service.Redo(ctx, in.ID, orZero(in.Body).DryRun) }))
}

func undone(r service.Undone, err error) (*response[service.Undone], error) {
	r.Files, r.Warnings = append([]service.File{}, r.Files...), append([]string{}, r.Warnings...)
	return respond(r, err)
}

func (s *Server) checkpoint(ctx context.Context, in *withBody[wire.Checkpoint]) (*nothing, error) {
	return admit.WhenFree(ctx, s.service, in.ID, func() (*nothing, error) { return nil, s.service.Checkpoint(ctx, in.ID, in.Body.Label) })
}

func (s *Server) fork(ctx context.Context, in *optionalBody[wire.Fork]) (*response[wire.Forked], error) {
	body := orZero(in.Body)
	id, lacking, err := s.service.Fork(ctx, in.ID, service.Fork{Session: body.ID, Turn: body.Turn, Dir: body.Dir})
	return respond(wire.Forked{ID: id, Lacking: lacking}, err)
}

type exportRequest struct {
	SessionPath
	Credentials bool `query:"credentials" doc:"Include changes to files such as .env"`
	Ignored     bool `query:"ignored" doc:"Include the files that git ignores"`
}

func (s *Server) export(ctx context.Context, in *exportRequest) (*huma.StreamResponse, error) {
	// The bundle goes through a file, so that a failure is a status and a slow reader does not hold the session.
	draft, err := os.CreateTemp("", "belay-export-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(draft.Name())
	choice := service.Export{Credentials: in.Credentials, Ignored: in.Ignored}
	leftOut, err := admit.WhenFree(ctx, s.service, in.ID, func() ([]string, error) { return s.service.Export(ctx, draft, in.ID, choice) })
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
