// Package storetest is the suite that every store passes.
package storetest

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Run tests a kind of store. Fresh makes an empty one, and gives a way to open it as another process would.
func Run(t *testing.T, fresh func(*testing.T) (open func() store.Store)) {
	for name, test := range map[string]func(*testing.T, func() store.Store){
		"writers race for each seq": race, "logs are exact": exact, "drafts and snapshots": drafts, "one owner": owners,
		"feed": feed, "forks": forks, "objects": objects, "arguments and marks": arguments,
		"lists": lists, "approvals": approvals,
		"an ID is used again": reuse, "the order of sessions": sessionOrder, "the order of approvals": approvalOrder,
		"a price is kept beside tokens that have none": pricedAndUnpriced, "the index counts what a family spent": familySpending,
		"spending and search": func(t *testing.T, open func() store.Store) { Spend(t, open())("as appended") },
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func add(t *testing.T, s store.Store, id string, seq int64, bodies ...session.Body) error {
	return addAt(t, s, time.Now(), id, seq, bodies...)
}

func addAt(t *testing.T, s store.Store, at time.Time, id string, seq int64, bodies ...session.Body) error {
	b := store.Batch{Session: id}
	for i, body := range bodies {
		r, err := store.Encode(session.Event{Session: id, Seq: seq + int64(i), Time: at.UTC().Truncate(time.Microsecond), Body: body})
		if err != nil {
			return err
		}
		b.Records = append(b.Records, r)
	}
	return s.Append(t.Context(), b)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, what string, got any, wanted string) {
	t.Helper()
	if text := fmt.Sprint(got); text != wanted {
		t.Errorf("%s: got %.300s, want %.300s", what, text, wanted)
	}
}

func fails(t *testing.T, what string, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Errorf("%s gave %v, want %v", what, err, wanted)
	}
}

func all(t *testing.T, s store.Store, id string) (events []session.Event) {
	t.Helper()
	for e, err := range store.Events(t.Context(), s, id, 0) {
		must(t, err)
		events = append(events, e)
	}
	return events
}

func in(dir string) session.Body {
	return session.Configured{Settings: session.Settings{Dir: dir, Model: "p/m"}}
}

func picture(data string) []model.Image {
	return []model.Image{{Hash: store.Hash([]byte(data)), Data: []byte(data)}}
}

func race(t *testing.T, open func() store.Store) {
	stores := make([]store.Store, 4)
	var wg sync.WaitGroup
	for i := range stores {
		wg.Go(func() { stores[i] = open() }) // The stores also race to create the database.
	}
	wg.Wait()

	const sessions, length = 3, 20
	var wins atomic.Int64
	for i := range 24 {
		wg.Go(func() {
			for seq := int64(1); seq <= length; seq++ {
				if err := add(t, stores[i%4], fmt.Sprint(i%sessions), seq, session.InputQueued{Text: "x"}); err == nil {
					wins.Add(1)
				} else {
					fails(t, "a loser", err, store.ErrConflict)
				}
			}
		})
	}
	wg.Wait()
	want(t, "wins, and a log's length", []any{wins.Load(), len(all(t, stores[0], "1"))}, "[60 20]")
	fails(t, "a gap", add(t, stores[0], "1", length+2, session.InputQueued{}), store.ErrConflict)
	fails(t, "a new log's second event", add(t, stores[0], "new", 2, session.InputQueued{}), store.ErrConflict)
}

func exact(t *testing.T, open func() store.Store) {
	s, odd, large := open(), "\x00 <é> \\u0000 '", strings.Repeat("x", 700<<10)
	must(t, add(t, s, "s", 1, in("/w"), session.TurnStarted{Prompt: odd, Images: picture("\x00\xff")},
		session.CallFinished{Output: large}, session.CallFinished{Output: large}, session.CallFinished{Output: large}))
	events := all(t, open(), "s")
	started, _ := events[1].Body.(session.TurnStarted)
	want(t, "the prompt and image", started.Prompt+string(started.Images[0].Data), odd+"\x00\xff")
	page, err := s.Read(t.Context(), "s", 1)
	want(t, "the log, and a page of it", []any{len(events), len(page), err, events[0].Time.Location()}, "[5 3 <nil> UTC]")

	must(t, add(t, s, "s", 6, session.ApprovalRequested{Approval: "taken"}))
	if add(t, s, "s", 7, session.InputQueued{}, session.ApprovalRequested{Approval: "taken"}) == nil {
		t.Error("two approvals have one ID")
	}
	want(t, "the log after a batch that failed", len(all(t, s, "s")), "6")
	want(t, "a log that no ID names", all(t, s, "\x00\xff"), "[]")
}

func drafts(t *testing.T, open func() store.Store) {
	s := open()
	must(t, add(t, s, "s", 1, in("/w")))
	for _, b := range []store.Batch{
		{Save: []store.Draft{{Key: "text", Part: 10, Text: "\xa9"}, {Key: "text", Part: 2, Text: "old"}, {Key: "call:\x00", Text: "a"}, {Key: "gone", Text: "x"}}, Snapshot: []byte("1")},
		{Drop: []string{"gone", "call:\x00"}, Save: []store.Draft{{Key: "text", Part: 2, Text: "caf\xc3"}, {Key: "call:\x00", Part: 1, Text: "b"}}, Snapshot: []byte("2")},
	} {
		b.Session = "s"
		must(t, s.Append(t.Context(), b))
	}
	check := func(wanted string) {
		t.Helper()
		saved, err := s.Drafts(t.Context(), "s")
		snapshot, snapshotErr := s.Snapshot(t.Context(), "s")
		want(t, "drafts and snapshot", []any{saved, string(snapshot), errors.Join(err, snapshotErr)}, wanted)
	}
	check("[map[call:\x00:b text:café] 2 <nil>]")
	must(t, s.Delete(t.Context(), "s"))
	check("[map[]  <nil>]")
}

func owners(t *testing.T, open func() store.Store) {
	a, b := open(), open()
	for _, owner := range []store.Store{a, b, b} {
		release, err := owner.Own(t.Context(), "s")
		must(t, err)
		for _, other := range []store.Store{a, b} {
			_, err := other.Own(t.Context(), "s")
			fails(t, "a second claim", err, session.ErrBusy)
			owned, err := other.Owned(t.Context(), "s")
			want(t, "owned", []any{owned, err}, "[true <nil>]")
			must(t, add(t, other, "s", int64(len(all(t, other, "s"))+1), session.InputQueued{})) // Any process may append.
		}
		release()
		owned, err := a.Owned(t.Context(), "s")
		want(t, "owned after its release", []any{owned, err}, "[false <nil>]")
	}
}

func feed(t *testing.T, open func() store.Store) {
	a, b := open(), open()
	notices := make(chan store.Notice, 1000)
	defer a.Subscribe("s", func(n store.Notice) { notices <- n })()
	await := func(what string, is func(store.Notice) bool) {
		t.Helper()
		for limit := time.After(time.Minute); ; {
			select {
			case n := <-notices:
				if is(n) {
					return
				}
			case <-limit:
				t.Fatal("no notice of", what)
			}
		}
	}
	must(t, add(t, a, "s", 1, in("/w")))
	await("its own append", func(n store.Notice) bool { e, ok := n.Update.(session.Event); return ok && e.Seq == 1 })
	must(t, add(t, b, "s", 2, session.InputQueued{}))
	await("another's append", func(n store.Notice) bool { return n.Seq == 2 })
	must(t, b.Append(t.Context(), store.Batch{Session: "s", Save: []store.Draft{{Key: "text", Text: "x"}}}))
	await("another's draft", func(n store.Notice) bool { return n.Seq == 2 })
	must(t, b.Delete(t.Context(), "s"))
	await("the deletion", func(n store.Notice) bool { return n == store.Notice{} })
}

func forks(t *testing.T, open func() store.Store) {
	s := open()
	must(t, add(t, s, "a", 1, in("/w"), session.TurnStarted{Prompt: "one", Images: picture("shared")}, session.InputQueued{Text: "only a's"}))
	must(t, add(t, s, "b", 3, session.Forked{From: "a", Dir: "/b"}))
	must(t, add(t, s, "c", 4, session.Forked{From: "b", Dir: "/c"}))
	fails(t, "a fork of nothing", add(t, s, "d", 2, session.Forked{From: "none"}), session.ErrNotFound)
	want(t, "its log", all(t, s, "d"), "[]")
	for _, step := range [][2]string{{"", "b"}, {"b", "a"}, {"a", ""}} {
		if step[0] != "" {
			must(t, s.Delete(t.Context(), step[0]))
		}
		events := all(t, s, "c")
		found, err := s.Sessions(t.Context(), store.Filter{ID: "c"})
		must(t, err)
		want(t, "after deleting "+step[0], []any{len(events), events[0].Session, events[2].Body.Type(), string(store.Images(events[1].Body)[0].Data), found[0].Title, found[0].Dir, found[0].Parent},
			"[4 c session.forked shared one /c "+step[1]+"]")
	}
}

// reuse deletes a session that has a fork, and gives its ID to another, twice.
func reuse(t *testing.T, open func() store.Store) {
	s := open()
	for _, word := range []string{"first", "second", "third"} {
		want(t, "the log before the "+word, all(t, s, "s"), "[]")
		must(t, add(t, s, "s", 1, in("/w"), session.TurnStarted{Prompt: "title\n" + word, Images: picture(word)}, session.ApprovalRequested{Approval: "ask"}))
		must(t, add(t, s, "of "+word[:2], 3, session.Forked{From: "s"}))
		pending, err := s.Pending(t.Context(), store.PendingFilter{})
		must(t, err)
		found, err := s.Sessions(t.Context(), store.Filter{Words: []string{word}})
		must(t, err)
		want(t, "the "+word, []any{len(pending), pending[0].Session, len(found), found[0].ID, all(t, s, "s")[0].Session}, "[1 s 1 s s]")
		must(t, s.Delete(t.Context(), "s"))
		fails(t, "a fork of what is deleted", add(t, s, "late", 2, session.Forked{From: "s"}), session.ErrNotFound)
	}
	for _, word := range []string{"second", "first", "third"} {
		started, _ := all(t, s, "of "+word[:2])[1].Body.(session.TurnStarted)
		want(t, "a fork's prompt and image", started.Prompt+" "+string(started.Images[0].Data), "title\n"+word+" "+word)
		must(t, s.Delete(t.Context(), "of "+word[:2]))
	}
}

func objects(t *testing.T, open func() store.Store) {
	s := open()
	object := func(name byte, children ...[32]byte) store.Object {
		return store.Object{Hash: [32]byte{name}, Data: []byte{name}, Children: children}
	}
	shared, private, loose := object('s'), object('p'), object('l')
	inner := object('i', private.Hash, shared.Hash, shared.Hash)
	treeA, treeB := object('A', inner.Hash), object('B', shared.Hash)
	stored := func() (names string) {
		for _, name := range []byte("spliAB") {
			data, err := s.Object(t.Context(), [32]byte{name})
			if names += string(data); err != nil {
				fails(t, "an object", err, store.ErrMissing)
			}
		}
		return names
	}
	fails(t, "a tree without its child", s.PutObjects(t.Context(), "b", []store.Object{treeB}, nil), store.ErrMissing)
	fails(t, "a root that is not stored", s.PutObjects(t.Context(), "b", nil, [][32]byte{treeB.Hash}), store.ErrMissing)
	must(t, add(t, s, "a", 1, in("/w")))
	must(t, s.PutObjects(t.Context(), "a", []store.Object{shared, private, shared, loose, inner, treeA}, [][32]byte{treeA.Hash, treeA.Hash}))
	must(t, s.PutObjects(t.Context(), "b", []store.Object{shared, treeB}, [][32]byte{treeB.Hash}))
	must(t, add(t, s, "fork", 2, session.Forked{From: "a"}))
	for _, step := range [][2]string{{"a", "spiAB"}, {"fork", "sB"}, {"b", ""}} {
		must(t, s.Delete(t.Context(), step[0]))
		want(t, "what is left after "+step[0], stored(), step[1])
	}
}

func arguments(t *testing.T, open func() store.Store) {
	s := open()
	must(t, add(t, s, "s", 1, in("/w")))
	calls := []string{"../a", "b\x001"}
	kept := func() (inputs []string) {
		for _, call := range calls {
			if input, err := s.Arguments(t.Context(), "s", call); err == nil {
				inputs = append(inputs, string(input))
			}
		}
		return inputs
	}
	for i, call := range calls {
		must(t, s.KeepArguments(t.Context(), "s", call, fmt.Append(nil, i)))
	}
	want(t, "the arguments", kept(), "[0 1]")
	must(t, s.ForgetArguments(t.Context(), "s", calls[1:]))
	want(t, "those spared", kept(), "[1]")
	for _, step := range [][2]int64{{5, 0}, {3, 5}, {9, 5}, {9, 9}} {
		was, err := s.Advance(t.Context(), "s", "mark", step[0])
		want(t, "the mark", []any{was, err}, fmt.Sprint([]any{step[1], nil}))
	}
	must(t, s.Delete(t.Context(), "s"))
	was, err := s.Advance(t.Context(), "s", "mark", 1)
	want(t, "a deleted session's", []any{kept(), was, err}, "[[] 0 <nil>]")
}

func lists(t *testing.T, open func() store.Store) {
	s := open()
	with := func(s session.Settings) session.Body { s.Model = "p/m"; return session.Configured{Settings: s} }
	must(t, add(t, s, "done", 1, with(session.Settings{Dir: "/a"}), session.TurnStarted{Prompt: "first\nline"}, session.TurnStarted{Prompt: "second"}, session.TurnFinished{Outcome: session.Failed}))
	must(t, add(t, s, "once", 1, with(session.Settings{Dir: "/b", Served: "once"}), session.TurnStarted{}, session.TurnParked{}))
	must(t, add(t, s, "running", 1, with(session.Settings{Dir: "/b", Served: "api"}), session.TurnStarted{}, session.WorkspacePlaced{Dir: "/a"}))
	must(t, add(t, s, "task", 1, with(session.Settings{Dir: "/a", Parent: "running"})))
	everything, err := s.Sessions(t.Context(), store.Filter{})
	must(t, err)
	want(t, "a summary", []any{everything[3].Status, everything[3].Title, everything[0].Status, everything[0].Task, everything[1].Served}, "[failed first new true api]")
	for wanted, f := range map[string]store.Filter{
		"[task running once done]": {}, "[task running]": {Limit: 2}, "[once done]": {After: everything[1]}, "[once]": {ID: "once"},
		"[running once]": {Unfinished: true}, "[task]": {TasksOf: "running"}, "[running done]": {Dir: "/a"}, "[done]": {Before: time.Now().Add(time.Hour)},
	} {
		found, err := s.Sessions(t.Context(), f)
		must(t, err)
		var ids []string
		for _, sum := range found {
			ids = append(ids, sum.ID)
		}
		want(t, fmt.Sprintf("%+v", f), ids, wanted)
	}
}

func approvals(t *testing.T, open func() store.Store) {
	s := open()
	ask := func(id string) session.Body { return session.ApprovalRequested{Approval: id} }
	must(t, add(t, s, "a", 1, ask("1"), ask("2"), ask("3"), session.ApprovalResolved{Approval: "2"}))
	must(t, add(t, s, "b", 1, ask("4")))
	pending := func(f store.PendingFilter) (ids string) {
		events, err := s.Pending(t.Context(), f)
		must(t, err)
		for _, e := range events {
			ids += e.Body.(session.ApprovalRequested).Approval
		}
		return ids
	}
	want(t, "what waits", []string{pending(store.PendingFilter{}), pending(store.PendingFilter{Session: "b"}), pending(store.PendingFilter{After: all(t, s, "a")[0], Limit: 1})}, "[134 4 3]")
	both, err := s.Approval(t.Context(), "2")
	must(t, err)
	want(t, "an approval's events", []int64{both[0].Seq, both[len(both)-1].Seq}, "[2 4]")
	must(t, s.Delete(t.Context(), "a"))
	_, err = s.Approval(t.Context(), "2")
	fails(t, "a deleted approval", err, session.ErrNotFound)
	want(t, "what still waits", pending(store.PendingFilter{}), "4")
}
