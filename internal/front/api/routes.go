package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/front/console"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/wire"
)

func (s *Server) routes() {
	const one = "/v1/sessions/{id}"
	s.api = newAPI(s.mux)
	route(s, "GET /health", 200, "health", "Say whether the server takes turns", s.health, needsNoToken)
	route(s, "GET /v1/models", 200, "listModels", "List known models, with context windows and prices", s.models)
	route(s, "GET /v1/roots", 200, "listRoots", "List the folders under which sessions may work", s.roots)
	route(s, "GET /v1/usage", 200, "listUsage", "List tokens and cost by model and quarter of an hour, oldest first", s.spending)
	route(s, "POST "+signInPath, 200, "signIn", "Trade the token for a browser's cookie", s.signIn)
	route(s, "DELETE "+signInPath, 204, "signOut", "Have the browser drop its cookie", s.signOut)

	route(s, "POST /v1/sessions", 201, "createSession", "Make a session", s.create)
	route(s, "GET /v1/sessions", 200, "listSessions", "List sessions, most recently active first", s.sessions)
	route(s, "GET "+one, 200, "getSession", "Say how a session stands", result(admit.Session.Describe))
	route(s, "DELETE "+one, 204, "deleteSession", "Delete a session, cancelling its turn first", noResult(admit.Session.Remove))
	route(s, "GET "+one+"/events", 200, "streamEvents", "Replay a session's events, then follow them", s.events, sends("text/event-stream", &huma.Schema{Ref: schemas + "Update"}))
	route(s, "GET "+one+"/frames", 200, "streamFrames", "", s.frames)
	route(s, "GET "+one+"/log", 200, "listEvents", "List a session's events", listEvents)
	route(s, "GET "+one+"/usage", 200, "getUsage", "Add up a session's tokens and cost", result(admit.Session.Usage))
	route(s, "GET "+one+"/tools", 200, "listTools", "List the tools that a session's model is offered", result(admit.Session.Tools))

	route(s, "POST "+one+"/prompts", 202, "prompt", "Start a turn, queue one, or steer the one that is open", prompt)
	route(s, "POST "+one+"/cancel", 200, "cancel", "End the open turn; between turns, drop the queue", result(admit.Session.Cancel))
	route(s, "POST "+one+"/resume", 200, "resume", "Carry on a parked or crashed turn, or queued input", result(admit.Session.Resume))
	route(s, "POST "+one+"/secrets", 200, "sendSecrets", "Send a session's secrets again, and carry it on", secrets)
	route(s, "POST "+one+"/compact", 204, "compact", "Have the conversation summarised before the model is next asked", noResult(admit.Session.Compact))

	route(s, "GET /v1/approvals", 200, "listApprovals", "List what waits for an answer, oldest first", s.approvals)
	route(s, "POST /v1/approvals/{id}", 200, "answer", "Answer an approval or a question, or give a client tool's result", s.answer)
	route(s, "GET "+one+"/grants", 200, "listGrants", "List what a session may do without asking again", result(admit.Session.Grants))
	route(s, "DELETE /v1/grants/{id}", 204, "revoke", "Take back a grant, by the ID of the approval that gave it", s.revoke)

	route(s, "GET "+one+"/diff", 200, "diff", "Give what the agent has changed, as a patch", diff)
	route(s, "POST "+one+"/undo", 200, "undo", "Take back what the agent changed", optionalBody(admit.Session.Undo))
	route(s, "POST "+one+"/redo", 200, "redo", "Reverse the last undo", optionalBody(admit.Session.Redo))
	route(s, "POST "+one+"/checkpoints", 204, "checkpoint", "Take a checkpoint to undo to", checkpoint)
	route(s, "POST "+one+"/fork", 201, "fork", "Start a new session from the end of a turn", optionalBody(admit.Session.Fork))
	route(s, "POST "+one+"/export", 200, "exportSession", "Give a session and its changes as one file", export, sends("application/octet-stream", &huma.Schema{Type: huma.TypeString, Format: "binary"}))
	route(s, "POST "+importPath, 201, "importSession", "Make an exported session's changes, and take it over", s.importBundle)

	s.mux.Handle("GET /openapi.json", document(s.api))
	s.mux.HandleFunc("GET /metrics", s.metrics)
	for pattern, file := range console.Routes() {
		s.mux.Handle(pattern, file)
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, wire.Refusal(http.StatusNotFound, "no such route: "+r.Method+" "+r.URL.Path))
	})
}

// route registers an operation. If its input has a [SessionPath], it runs only for a session that the server may act on.
func route[In, Out any](s *Server, pattern string, status int, id, summary string, handle func(context.Context, *In) (*Out, error), describe ...func(*huma.Operation)) {
	method, path, _ := strings.Cut(pattern, " ")
	op := huma.Operation{
		Method: method, Path: path, DefaultStatus: status, OperationID: id, Summary: summary,
		Hidden:       summary == "",           // Such a route is the console's own, and no part of the API.
		MaxBodyBytes: -1, BodyReadTimeout: -1, // The guard has read the body.
	}
	for _, add := range describe {
		add(&op)
	}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (out *Out, err error) {
		if p, ok := any(in).(sessionRequest); ok {
			err = p.open(ctx, s.service)
		}
		if err == nil {
			out, err = handle(ctx, in)
		}
		if err != nil {
			return nil, s.failure(ctx, err)
		}
		return out, nil
	})
}

func sends(mediaType string, s *huma.Schema) func(*huma.Operation) {
	return func(op *huma.Operation) {
		op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{mediaType: {Schema: s}}}}
	}
}

func needsNoToken(op *huma.Operation) { op.Security = []map[string][]string{{}} }

// failure gives an error's form on the wire, and logs an error that is the server's own fault.
func (s *Server) failure(ctx context.Context, err error) *wire.Error {
	e := wire.ErrorOf(err)
	if e.Status == http.StatusInternalServerError && ctx.Err() == nil {
		s.opts.Log.Error("a request failed", "error", err)
	}
	return e
}

// SessionPath is exported only because huma fills no field of an unexported type.
type SessionPath struct {
	ID      string `path:"id"`
	session admit.Session
}

type sessionRequest interface {
	open(context.Context, *admit.Service) error
}

func (p *SessionPath) open(ctx context.Context, c *admit.Service) (err error) {
	p.session, err = c.Open(ctx, p.ID)
	return err
}

type withBody[T any] struct {
	SessionPath
	Body T
}

// result makes a handler of a session's method that takes nothing.
func result[Out any](method func(admit.Session, context.Context) (Out, error)) func(context.Context, *SessionPath) (*response[Out], error) {
	return func(ctx context.Context, in *SessionPath) (*response[Out], error) {
		return respond(method(in.session, ctx))
	}
}

// noResult is [result] for a method that also gives nothing.
func noResult(method func(admit.Session, context.Context) error) func(context.Context, *SessionPath) (*nothing, error) {
	return func(ctx context.Context, in *SessionPath) (*nothing, error) { return nil, method(in.session, ctx) }
}

// optionalBody is [result] for a method that takes a body, which a request may leave out.
func optionalBody[In, Out any](method func(admit.Session, context.Context, In) (Out, error)) func(context.Context, *withBody[*In]) (*response[Out], error) {
	return func(ctx context.Context, in *withBody[*In]) (*response[Out], error) {
		return respond(method(in.session, ctx, orZero(in.Body)))
	}
}

type (
	response[T any] struct{ Body T }
	nothing         struct{}
)

func respond[T any](body T, err error) (*response[T], error) { return &response[T]{body}, err }

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
