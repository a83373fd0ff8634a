package admit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Sessions lists the sessions that the server may act on and that have some words, most recently active first.
func (c *Service) Sessions(ctx context.Context, p wire.Paging, words []string) (wire.Page[service.Summary], error) {
	return list[service.Summary]{
		after: func(at cursor, limit int) ([]service.Summary, error) {
			return c.local.SessionsAfter(ctx, service.Summary{Place: at.time, ID: at.id}, limit, words...)
		},
		place: func(found service.Summary) cursor { return cursor{time: found.Place, id: found.ID} },
		shows: func(found service.Summary) (bool, error) { return c.serves(found.Dir), nil },
	}.page(p)
}

// Approvals lists what can still be answered in those sessions or, given an ID, in that one, oldest first.
func (c *Service) Approvals(ctx context.Context, p wire.Paging, id string) (wire.Page[wire.Approval], error) {
	return list[wire.Approval]{
		after: func(at cursor, limit int) (approvals []wire.Approval, _ error) {
			last := session.Event{Time: at.time, Seq: at.seq, Session: at.id}
			events, err := c.local.Home.Store.Pending(ctx, store.PendingFilter{Session: id, After: last, Limit: limit})
			for _, e := range events {
				approvals = append(approvals, wire.Approval{Event: e})
			}
			return approvals, err
		},
		place: func(a wire.Approval) cursor { return cursor{a.Time, a.Seq, a.Session} },
		shows: func(a wire.Approval) (bool, error) {
			if local.IsExpired(a.Event) {
				return false, nil
			}
			_, err := c.Open(ctx, a.Session)
			if errors.Is(err, session.ErrNotFound) || errors.Is(err, service.ErrForbidden) {
				return false, nil
			}
			return err == nil, err
		},
	}.page(p)
}

// Spending lists what the sessions that a host serves have used since a time, oldest first.
func (c *Service) Spending(ctx context.Context, since time.Time) (wire.Page[service.Spending], error) {
	var list []service.Spending
	rows, err := c.local.Home.Store.Spending(ctx, since)
	served := map[string]bool{}
	for _, row := range rows {
		if _, known := served[row.Dir]; !known {
			served[row.Dir] = c.serves(row.Dir)
		}
		switch last := len(list) - 1; {
		case !served[row.Dir]:
		case last >= 0 && list[last].Joins(row):
			list[last].Usage = list[last].Usage.Plus(row.Usage)
		default:
			list = append(list, service.Spending{Time: row.Time, Model: row.Model, Usage: row.Usage})
		}
	}
	return singlePage(list, err)
}

// Models lists the known models.
func (c *Service) Models() (wire.Page[catalog.Entry], error) { return singlePage(c.local.Models()) }

// Roots lists the folders under which sessions may work.
func (c *Service) Roots() (wire.Page[wire.Root], error) {
	var roots []wire.Root
	for _, dir := range c.local.Home.Host.Roots {
		roots = append(roots, wire.Root{Dir: dir})
	}
	return singlePage(roots, nil)
}

// Log lists up to limit events after a seq, and about a megabyte of them at most.
func (s Session) Log(ctx context.Context, after int64, limit int) (wire.Page[session.Event], error) {
	events, err := s.c.local.Home.Store.Read(ctx, s.id, after)
	if err != nil || len(events) == 0 {
		return singlePage(events, err)
	}
	page := wire.Page[session.Event]{Items: events[:min(len(events), limit)]}
	last, more := page.Items[len(page.Items)-1].Seq, events[len(page.Items):]
	if len(more) == 0 {
		more, err = s.c.local.Home.Store.Read(ctx, s.id, last)
	}
	if len(more) > 0 {
		page.Next = strconv.FormatInt(last, 10)
	}
	return page, err
}

// SubagentLog yields the events so far of a subagent that the session's log names.
func (s Session) SubagentLog(ctx context.Context, id string) iter.Seq2[session.Event, error] {
	if _, err := s.c.Open(ctx, id); err != nil {
		return func(yield func(session.Event, error) bool) { yield(session.Event{}, err) }
	}
	return s.c.local.Log(ctx, id)
}

// Has reports whether the log reaches a seq. If the log cannot be read, its next reader hears why.
func (s Session) Has(ctx context.Context, seq int64) bool {
	events, err := s.c.local.Home.Store.Read(ctx, s.id, seq-1)
	return err != nil || len(events) > 0
}

// Grants lists the session's grants, oldest first.
func (s Session) Grants(ctx context.Context) (wire.Page[session.Grant], error) {
	return singlePage(s.c.local.Grants(ctx, s.id))
}

// Tools lists what the session's model would be offered.
func (s Session) Tools(ctx context.Context) (wire.Page[wire.Tool], error) {
	offered, err := s.c.local.Tools(ctx, s.id)
	var tools []wire.Tool
	for _, t := range offered {
		tools = append(tools, wire.Tool(t))
	}
	return singlePage(tools, err)
}

// singlePage holds a list that is short by nature.
func singlePage[T any](items []T, err error) (wire.Page[T], error) {
	return wire.Page[T]{Items: append([]T{}, items...)}, err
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

func (l list[T]) page(p wire.Paging) (wire.Page[T], error) {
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
