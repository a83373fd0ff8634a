package api

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

type sessionsRequest struct {
	Paging
	Search string `query:"q" maxLength:"200" doc:"Words that must all be, in any case, in its ID, folder, model, prompts or answers"`
}

func (s *Server) sessions(ctx context.Context, in *sessionsRequest) (*response[wire.Page[service.Summary]], error) {
	return respond(list[service.Summary]{
		after: func(c cursor, limit int) ([]service.Summary, error) {
			return s.client.SessionsAfter(ctx, service.Summary{Place: c.time, ID: c.id}, limit, strings.Fields(in.Search)...)
		},
		place: func(found service.Summary) cursor { return cursor{time: found.Place, id: found.ID} },
		shows: func(found service.Summary) (bool, error) { return s.client.Serves(found.Dir), nil },
	}.page(in.Paging))
}

type spendingRequest struct {
	Since time.Time `query:"since" doc:"By default 30 days ago"`
}

func (s *Server) spending(ctx context.Context, in *spendingRequest) (*response[wire.Page[service.Spending]], error) {
	return whole(s.client.Spending(ctx, cmp.Or(in.Since, time.Now().AddDate(0, 0, -30))))
}

type approvalsRequest struct {
	Paging
	Session string `query:"session" doc:"Only this session's own"`
}

func (s *Server) approvals(ctx context.Context, in *approvalsRequest) (*response[wire.Page[wire.Approval]], error) {
	return respond(list[wire.Approval]{
		after: func(c cursor, limit int) (approvals []wire.Approval, _ error) {
			last := session.Event{Time: c.time, Seq: c.seq, Session: c.id}
			events, err := s.client.ApprovalsPage(ctx, service.ApprovalFilter{Session: in.Session, After: last, Limit: limit})
			for _, e := range events {
				approvals = append(approvals, wire.Approval{Event: e})
			}
			return approvals, err
		},
		place: func(a wire.Approval) cursor { return cursor{a.Time, a.Seq, a.Session} },
		shows: func(a wire.Approval) (bool, error) { return s.shows(ctx, a.Session) },
	}.page(in.Paging))
}

// shows reports whether a session still exists and is within the server's reach.
func (s *Server) shows(ctx context.Context, id string) (bool, error) {
	err := s.client.Check(ctx, id)
	if errors.Is(err, session.ErrNotFound) || errors.Is(err, service.ErrForbidden) {
		return false, nil
	}
	return err == nil, err
}

type logRequest struct {
	SessionPath
	After int64 `query:"after" minimum:"0" doc:"A seq"`
	Limit int   `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"A page also ends at about a megabyte"`
}

func (s *Server) log(ctx context.Context, in *logRequest) (*response[wire.Page[session.Event]], error) {
	events, err := s.client.Page(ctx, in.ID, in.After)
	if err != nil || len(events) == 0 {
		return whole(events, err)
	}
	page := wire.Page[session.Event]{Items: events[:min(len(events), in.Limit)]}
	last, more := page.Items[len(page.Items)-1].Seq, events[len(page.Items):]
	if len(more) == 0 {
		more, err = s.client.Page(ctx, in.ID, last)
	}
	if len(more) > 0 {
		page.Next = strconv.FormatInt(last, 10)
	}
	return respond(page, err)
}

func (s *Server) models(context.Context, *nothing) (*response[wire.Page[catalog.Entry]], error) {
	return whole(s.client.Models())
}

func (s *Server) roots(context.Context, *nothing) (*response[wire.Page[wire.Root]], error) {
	var roots []wire.Root
	for _, dir := range s.client.Host.Roots {
		roots = append(roots, wire.Root{Dir: dir})
	}
	return whole(roots, nil)
}

func (s *Server) tools(ctx context.Context, in *SessionPath) (*response[wire.Page[wire.Tool]], error) {
	offered, err := s.client.Tools(ctx, in.ID)
	var tools []wire.Tool
	for _, t := range offered {
		tools = append(tools, wire.Tool(t))
	}
	return whole(tools, err)
}
