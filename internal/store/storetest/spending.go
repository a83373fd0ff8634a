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

// MixedRows is SQL for the rows that the last release's index of spending had after [SpendMixed]. It sums tokens with
// and without a price, and %s stands for the period's time. The log does not account for all that "short" has spent.
const MixedRows = `INSERT INTO spending VALUES ('both', %[1]s, 'p/first', 107, 0, 0, 0, NULL, true), ('both', %[1]s, 'p/second', 5, 0, 0, 0, 1, false),
	('fork', %[1]s, 'p/second', 23, 0, 0, 0, NULL, false), ('short', %[1]s, 'p/short', 999, 0, 0, 0, NULL, false)`

// SpendMixed fills a store with sessions that use tokens with and without a price, in the period that starts at a time.
// It gives a check of a store that has those logs, and has been migrated from [MixedRows].
func SpendMixed(t *testing.T, s store.Store, at time.Time) (check func(migrated store.Store)) {
	log := func(id string, seq int64, bodies ...session.Body) {
		must(t, addAt(t, s, at.Add(time.Minute), id, seq, bodies...))
	}
	choose := func(name string) session.Body {
		return session.Configured{Settings: session.Settings{Dir: "/work", Model: name}}
	}
	priced := func(input int64, cost float64) model.Usage { return model.Usage{Input: input, Cost: &cost} }
	log("both", 1, choose("p/first"), session.StepFinished{Model: "p/first", Usage: priced(60, 6)},
		session.ContextCompacted{Summary: "\x00", Usage: model.Usage{Input: 40, Cost: new(2.0), Estimated: true}},
		session.UsageRecorded{Usage: model.Usage{Input: 7}}, session.UsageRecorded{For: "task", Usage: priced(1, 1)},
		session.StepFinished{Model: "p/first", Usage: priced(1, 1), Stop: model.StopAborted},
		choose("p/second"), session.StepFinished{Model: "p/second", Usage: priced(5, 1)})
	log("fork", 9, session.Forked{From: "both", Dir: "/work"}, session.UsageRecorded{Usage: priced(20, 4)}, session.UsageRecorded{Usage: model.Usage{Input: 3}})
	log("short", 1, choose("p/short"), session.UsageRecorded{Usage: priced(1, 1)}, session.UsageRecorded{Usage: model.Usage{Input: 1}})

	return func(migrated store.Store) {
		must(t, addAt(t, migrated, at, "both", 9, session.UsageRecorded{Usage: priced(1, 1)}, session.UsageRecorded{Usage: model.Usage{Input: 1}}))
		rows, err := migrated.Spending(t.Context(), at)
		must(t, err)
		var got []string
		for _, row := range rows {
			cost, _ := json.Marshal(row.Usage.Cost)
			got = append(got, fmt.Sprintf("%s %d %s %t", row.Model, row.Usage.Input, cost, row.Usage.Estimated))
		}
		want(t, "the migrated rows", strings.Join(got, ", "),
			"p/first 100 8 true, p/first 7 null false, p/second 26 6 false, p/second 4 null false, p/short 999 null false")
	}
}
