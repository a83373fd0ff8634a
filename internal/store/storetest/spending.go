package storetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testkit/spendtest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Spend fills a store with sessions that spend and say things, and gives a check of its totals and its search.
func Spend(t *testing.T, s store.Store) (check func(when string)) {
	log := func(id string, seq int64, bodies ...session.Body) { must(t, add(t, s, id, seq, bodies...)) }
	begin := func(name, parent string) session.Body {
		return session.Configured{Settings: session.Settings{Dir: "/work", Model: name, Parent: parent}}
	}
	used := model.Usage{Input: 1, Output: 2, CacheRead: 3, CacheWrite: 4, Cost: new(0.5)}
	step := session.StepFinished{Model: "p/priced", Usage: used}
	log("top", 1, begin("p/priced", ""), session.TurnStarted{Prompt: "First\nthe ÉCOLE, 100% [a*b]"}, step,
		session.StepFinished{Usage: used, Stop: model.StopAborted}, session.ContextCompacted{Usage: used},
		session.UsageRecorded{For: "task", Usage: used}, session.InputDelivered{Text: "steered"}, session.TurnFinished{Output: "答えです"})
	log("task", 1, begin("p/priced", "top"), step)
	log("inner", 1, begin("p/priced", "task"), session.UsageRecorded{For: "summary", Usage: used})
	log("gone", 1, begin("p/priced", ""), session.TurnStarted{Prompt: "Second\nforgotten"}, step)
	log("fork", 4, session.Forked{From: "gone", Dir: "/work"}, step, session.StepFinished{Model: "p/unknown", Usage: model.Usage{Input: 7}})
	must(t, s.Delete(t.Context(), "gone"))

	return func(when string) {
		list, err := s.Sessions(t.Context(), store.Filter{})
		must(t, err)
		totals := map[string][]any{}
		for _, sum := range list {
			totals[sum.ID] = []any{sum.Tokens, sum.Cost}
		}
		rows, err := s.Spending(t.Context(), time.Now().Add(-time.Hour))
		must(t, err)
		models := map[string]model.Usage{"p/priced": {Cost: new(0.0)}}
		for _, row := range rows {
			models[row.Model] = models[row.Model].Plus(row.Usage)
		}
		got, _ := json.Marshal([]any{totals, models})
		if want := `[{"fork":[17,null],"inner":[10,0.5],"task":[20,1],"top":[40,2]},` +
			`{"p/priced":{"input":5,"output":10,"cache_read":15,"cache_write":20,"cost":2.5},` +
			`"p/unknown":{"input":7,"output":0,"cache_read":0,"cache_write":0,"cost":null}}]`; string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", when, got, want)
		}
		for query, want := range map[string]string{
			"école": "[top]", "STEERED 答え first": "[top]", "100% [a*b]": "[top]", "WORK second": "[fork]", "inn": "[inner]",
			"école second": "[]", "f*t": "[]", "?": "[]", "forgotten": "[]", `'"\`: "[]",
		} {
			list, err := s.Sessions(t.Context(), store.Filter{Words: strings.Fields(query)})
			must(t, err)
			var ids []string
			for _, sum := range list {
				ids = append(ids, sum.ID)
			}
			if fmt.Sprint(ids) != want {
				t.Errorf("%s, %q finds %v, want %s", when, query, ids, want)
			}
		}
	}
}

func pricedAndUnpriced(t *testing.T, open func() store.Store) {
	s := open()
	at := time.Now().Truncate(store.Period)
	begin := session.Configured{Settings: session.Settings{Dir: "/work", Model: "p/m"}}
	priced := session.StepFinished{Usage: model.Usage{Input: 100, Cost: new(8.0)}}
	unpriced := session.StepFinished{Usage: model.Usage{Input: 7}}
	must(t, addAt(t, s, at, "unpriced", 1, begin, unpriced))
	must(t, addAt(t, s, at, "priced", 1, begin, priced))
	must(t, addAt(t, s, at, "both", 1, begin, priced, unpriced))

	rows, err := s.Spending(t.Context(), at)
	must(t, err)
	got, _ := json.Marshal(rows)
	const row = `{"time":%q,"model":"p/m","usage":{"input":%d,"output":0,"cache_read":0,"cache_write":0,"cost":%s}}`
	start := at.UTC().Format(time.RFC3339)
	want(t, "the period's rows", string(got), fmt.Sprintf("["+row+","+row+"]", start, 200, "16", start, 14, "null"))
}

func familySpending(t *testing.T, open func() store.Store) {
	s := open()
	for seed := range uint64(spendtest.Seeds) {
		start := time.Unix(86400, 0).Add(time.Duration(seed)*24*time.Hour - 10*time.Second) // A period ends during each family.
		family := spendtest.New(seed, start)
		for _, e := range family.Events {
			must(t, addAt(t, s, e.Time, e.Session, e.Seq, e.Body))
		}
		rows, err := s.Spending(t.Context(), start)
		must(t, err)
		total, priced := model.Usage{Cost: new(0.0)}, 0.0
		for _, row := range rows {
			total = total.Plus(row.Usage)
			priced += *cmp.Or(row.Usage.Cost, new(0.0))
		}
		list, err := s.Sessions(t.Context(), store.Filter{})
		must(t, err)
		top := list[slices.IndexFunc(list, func(sum store.Summary) bool { return sum.ID == family.Top })]

		u := family.Total
		got, _ := json.Marshal([]any{total, priced, top.Tokens, top.Cost})
		wanted, _ := json.Marshal([]any{u, family.Priced, u.Input + u.Output + u.CacheRead + u.CacheWrite, u.Cost})
		want(t, family.Top, string(got), string(wanted))
	}
}
