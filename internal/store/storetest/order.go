package storetest

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// sessionOrder has the clock step back an hour between writes.
func sessionOrder(t *testing.T, open func() store.Store) {
	s, other := open(), open()
	now := time.Now()
	ago := func(hours time.Duration) time.Time { return now.Add(-hours * time.Hour) }
	// list reads one session at a time, so that each comes from a page of its own.
	list := func(f store.Filter) (ids []string) {
		for f.Limit = 1; len(ids) < 10; {
			page, err := s.Sessions(t.Context(), f)
			must(t, err)
			if len(page) == 0 {
				break
			}
			ids = append(ids, page[0].ID)
			f.After = store.Summary{ID: page[0].ID, Place: page[0].Place}
		}
		return ids
	}
	must(t, addAt(t, s, now, "c", 1, in("/w")))
	must(t, addAt(t, other, ago(1), "b", 1, in("/w")))
	must(t, addAt(t, s, ago(2), "a", 2, session.Forked{From: "c", Dir: "/w"}))
	want(t, "the order", list(store.Filter{}), "[a b c]")

	must(t, addAt(t, other, ago(3), "b", 2, session.TurnFinished{Outcome: session.Failed}))
	want(t, "the order after another turn", list(store.Filter{}), "[b a c]")
	want(t, "the order of a search", list(store.Filter{Words: []string{"p/m"}}), "[b a c]")
	latest, err := s.Sessions(t.Context(), store.Filter{Dir: "/w", Limit: 1})
	must(t, err)
	want(t, "the session to continue", latest[0].ID, "b")
	want(t, "its time, in hours ago", now.Sub(latest[0].Updated).Round(time.Hour), "3h0m0s")

	old, err := s.Sessions(t.Context(), store.Filter{Before: ago(1).Add(-time.Minute)})
	must(t, err)
	want(t, "how many have been at rest for over an hour", len(old), "2")
}

// approvalOrder has the clock step back an hour between requests.
func approvalOrder(t *testing.T, open func() store.Store) {
	s := open()
	for i, id := range []string{"c", "b", "a"} {
		at := time.Now().Add(-time.Duration(i) * time.Hour)
		must(t, addAt(t, s, at, id, 1, session.ApprovalRequested{Approval: id}))
	}
	var ids []string
	for f := (store.PendingFilter{Limit: 1}); len(ids) < 10; {
		page, err := s.Pending(t.Context(), f)
		must(t, err)
		if len(page) == 0 {
			break
		}
		f.After = page[0]
		ids = append(ids, f.After.Session)
	}
	want(t, "the order", ids, "[c b a]")
}
