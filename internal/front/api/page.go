package api

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// Paging is exported only because huma fills no field of an unexported type.
type Paging struct {
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// cursor is a place in a list that is ordered by time. It holds when its item is gone.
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

// list is one that is read in batches, and of which a server shows only some.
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
			if shown, err := l.shows(item); err != nil {
				return page, err
			} else if shown && len(page.Items) == p.Limit {
				page.Next = l.place(page.Items[p.Limit-1]).String()
				return page, nil
			} else if shown {
				page.Items = append(page.Items, item)
			}
			at = l.place(item)
		}
		more = len(batch) > p.Limit
	}
	return page, err
}

// whole answers with a list that is short by nature.
func whole[T any](items []T, err error) (*response[wire.Page[T]], error) {
	return respond(wire.Page[T]{Items: append([]T{}, items...)}, err)
}
