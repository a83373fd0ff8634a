package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
			return s.service.SessionsAfter(ctx, service.Summary{Place: c.time, ID: c.id}, limit, strings.Fields(in.Search)...)
		},
		place: func(found service.Summary) cursor { return cursor{time: found.Place, id: found.ID} },
		shows: func(found service.Summary) (bool, error) { return s.service.Serves(found.Dir), nil },
	}.page(in.Paging))
}

type spendingRequest struct {
	Since time.Time `query:"since" doc:"By default 30 days ago"`
}

func (s *Server) spending(ctx context.Context, in *spendingRequest) (*response[wire.Page[service.Spending]], error) {
	return singlePage(s.service.Spending(ctx, cmp.Or(in.Since, time.Now().AddDate(0, 0, -30))))
}

type approvalsRequest struct {
	Paging
	Session string `query:"session" doc:"Only this session's own"`
}

func (s *Server) approvals(ctx context.Context, in *approvalsRequest) (*response[wire.Page[wire.Approval]], error) {
	return respond(list[wire.Approval]{
		after: func(c cursor, limit int) (approvals []wire.Approval, _ error) {
			last := session.Event{Time: c.time, Seq: c.seq, Session: c.id}
			events, err := s.service.ApprovalsPage(ctx, service.ApprovalFilter{Session: in.Session, After: last, Limit: limit})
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
	err := s.service.Check(ctx, id)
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
	events, err := s.service.Page(ctx, in.ID, in.After)
	if err != nil || len(events) == 0 {
		return singlePage(events, err)
	}
	page := wire.Page[session.Event]{Items: events[:min(len(events), in.Limit)]}
	last, more := page.Items[len(page.Items)-1].Seq, events[len(page.Items):]
	if len(more) == 0 {
		more, err = s.service.Page(ctx, in.ID, last)
	}
	if len(more) > 0 {
		page.Next = strconv.FormatInt(last, 10)
	}
	return respond(page, err)
}

func (s *Server) models(context.Context, *nothing) (*response[wire.Page[catalog.Entry]], error) {
	return singlePage(s.service.Models())
}

func (s *Server) roots(context.Context, *nothing) (*response[wire.Page[wire.Root]], error) {
	var roots []wire.Root
	for _, dir := range s.service.Host.Roots {
		roots = append(roots, wire.Root{Dir: dir})
	}
	return singlePage(roots, nil)
}

func (s *Server) tools(ctx context.Context, in *SessionPath) (*response[wire.Page[wire.Tool]], error) {
	offered, err := s.service.Tools(ctx, in.ID)
	var tools []wire.Tool
	for _, t := range offered {
		tools = append(tools, wire.Tool(t))
	}
	return singlePage(tools, err)
}

// Paging is exported only because huma fills no field of an unexported type.
type Paging struct {
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// cursor is a place in a list that is ordered by time. It stays good when its item is gone.
type cursor struct {
	time time.Time
	seq  int64
	id   string
}

const cursorFormat = "%d~%d~%s"

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.time.UnixMicro(), c.seq, c.id) }

func parseCursor(text string) (c cursor, _ error) {
	if text == "" {
		return c, nil
	}
	var micro int64
	if _, err := fmt.Sscanf(text, cursorFormat, &micro, &c.seq, &c.id); err != nil {
		return c, fmt.Errorf("%w after: give the next of an earlier page", session.ErrInvalid)
	}
	c.time = time.UnixMicro(micro).UTC()
	return c, nil
}

// list is read in batches, and a server shows only some of its items.
type list[T any] struct {
	after func(c cursor, limit int) ([]T, error)
	place func(T) cursor
	shows func(T) (bool, error)
}

func (l list[T]) page(p Paging) (wire.Page[T], error) {
	page := wire.Page[T]{Items: []T{}}
	at, err := parseCursor(p.After)
	for more := true; more && err == nil; {
		var batch []T
		batch, err = l.after(at, p.Limit+1)
		for _, item := range batch {
			shown, err := l.shows(item)
			switch {
			case err != nil:
				return page, err
			case shown && len(page.Items) == p.Limit:
				page.Next = l.place(page.Items[p.Limit-1]).String()
				return page, nil
			case shown:
				page.Items = append(page.Items, item)
			}
			at = l.place(item)
		}
		more = len(batch) > p.Limit
	}
	return page, err
}

// singlePage answers with a list that is short by nature.
func singlePage[T any](items []T, err error) (*response[wire.Page[T]], error) {
	return respond(wire.Page[T]{Items: append([]T{}, items...)}, err)
}
