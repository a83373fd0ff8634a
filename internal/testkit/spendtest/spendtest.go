// Package spendtest makes random logs whose spending is known, so that every counter
// can be held to the same figures. It keeps its own sums, and may not use any counter's code.
package spendtest

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Seeds is how many families each counter is tested with.
const Seeds = 50

// Family is one turn of a session, with the turns of its subagents.
type Family struct {
	Top    string          // Top is the ID of the session that the others work for.
	Events []session.Event // Events has all the logs, in the order of their appends.

	// Total is what they all used. With an odd seed, some requests may have no price, and then Total has no cost.
	Total model.Usage

	// Priced is the cost of the requests that have a price.
	Priced float64

	random *rand.Rand
	mixed  bool
	seqs   map[string]int64
}

// New makes the family of a seed, whose events begin at a time.
func New(seed uint64, start time.Time) *Family {
	f := &Family{Top: fmt.Sprint("top", seed), random: rand.New(rand.NewPCG(seed, 0)), mixed: seed%2 == 1, seqs: map[string]int64{}}
	f.turn(f.Top, "", 2, func(used model.Usage) { f.Total = used })
	for i := range f.Events {
		f.Events[i].Time = start.Add(time.Duration(i) * time.Second)
	}
	return f
}

// Log returns the events of one session.
func (f *Family) Log(id string) (log []session.Event) {
	for _, e := range f.Events {
		if e.Session == id {
			log = append(log, e)
		}
	}
	return log
}

func (f *Family) add(id string, body session.Body) {
	f.seqs[id]++
	f.Events = append(f.Events, session.Event{Session: id, Seq: f.seqs[id], Body: body})
}

// turn writes a session's log, and reports its total so far after each request, as a subagent does.
func (f *Family) turn(id, parent string, depth int, report func(model.Usage)) {
	total := model.Usage{Cost: new(0.0)}
	spend := func(body func(model.Usage) session.Body) {
		used := f.usage()
		f.add(id, body(used))
		total = total.Plus(used)
		report(total)
	}
	step := func(parts ...model.Part) {
		spend(func(u model.Usage) session.Body {
			return session.StepFinished{Model: "p/m", Stop: model.StopEnd, Parts: parts, Usage: u}
		})
	}
	f.add(id, session.Configured{Settings: session.Settings{Dir: "/work", Model: "p/m", Parent: parent}})
	f.add(id, session.TurnStarted{Turn: 1, Prompt: "Go."})
	for n := range f.random.IntN(6) {
		switch kind := f.random.IntN(5); {
		case kind == 0:
			spend(func(u model.Usage) session.Body { return session.UsageRecorded{For: "attempt", Model: "p/m", Usage: u} })
			f.add(id, session.StepRetried{Attempt: 1, Error: "cut"})
		case kind == 1:
			spend(func(u model.Usage) session.Body { return session.UsageRecorded{For: "summary", Usage: u} })
		case kind == 2:
			spend(func(u model.Usage) session.Body { return session.ContextCompacted{FirstKept: f.seqs[id] + 1, Usage: u} })
		case depth > 0:
			call, child := fmt.Sprint("c", n), fmt.Sprint(id, "-", n)
			step(model.Part{Kind: model.Call, Call: call, Tool: "task", Input: []byte("{}")})
			f.add(id, session.CallStarted{Call: call, Tool: "task", Input: []byte("{}"), Child: child})
			before := total
			f.turn(child, id, depth-1, func(used model.Usage) {
				f.add(id, session.UsageRecorded{For: "task", Call: call, Usage: used})
				total = before.Plus(used)
				report(total)
			})
			f.add(id, session.CallFinished{Call: call, Tool: "task", Status: session.OK})
		}
	}
	step(model.Part{Kind: model.Text, Text: "Done."})
	f.add(id, session.TurnFinished{Turn: 1, Outcome: session.Completed, Usage: total, SessionUsage: total})
}

// usage draws costs that add up exactly in any order.
func (f *Family) usage() model.Usage {
	u := model.Usage{Input: 1 + f.random.Int64N(1000), Output: f.random.Int64N(100), CacheRead: f.random.Int64N(1000), CacheWrite: f.random.Int64N(100)}
	if !f.mixed || f.random.IntN(4) > 0 {
		u.Cost = new(float64(f.random.IntN(64)) / 64)
		f.Priced += *u.Cost
	}
	return u
}
