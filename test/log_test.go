package test

import (
	"encoding/json"
	"slices"
	"strings"
)

// event is an event as `belay log --json` prints it. It is spelled out here, and not imported, so that a
// renamed field fails a test.
type event struct {
	Type, Session, Time     string
	Seq                     int
	Prompt, Text            string
	Call, Tool, Status      string
	Approval, Decision, By  string
	Outcome, Reason, Output string
	Preview, Model, Approve string
	Dir                     string
	BaseURL                 string `json:"base_url"`
	Input                   any    // Input is a call's arguments, or the seq of a queued prompt.
	Inputs                  []int
	Continues               bool
	Parts                   []struct{ Call string }
}

type events []event

// decodeLines leaves out a last line that a kill has cut.
func decodeLines[T any](w *world, text string) (items []T) {
	w.Helper()
	for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		var item T
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			w.Fatalf("not one JSON object a line: %v\n%s", err, line)
		}
		items = append(items, item)
	}
	return items
}

func (es events) of(typ string) events {
	return slices.DeleteFunc(slices.Clone(es), func(e event) bool { return e.Type != typ })
}

// list joins a field of the events of a type.
func (es events) list(typ string, field func(event) string) string {
	var values []string
	for _, e := range es.of(typ) {
		values = append(values, field(e))
	}
	return strings.Join(values, ", ")
}

func (es events) endings() string {
	return es.list("turn.finished", func(e event) string { return e.Outcome + "/" + e.Reason })
}

func (es events) statuses() string {
	return es.list("call.finished", func(e event) string { return e.Status })
}

func (w *world) log(id string) events {
	w.Helper()
	return decodeLines[event](w, w.belay(0, "log", "--json", id).stdout)
}

func (w *world) approvals() events {
	w.Helper()
	return decodeLines[event](w, w.belay(0, "approvals", "--json").stdout)
}

// approval returns the ID of the one approval that waits.
func (w *world) approval() string {
	w.Helper()
	waiting := w.approvals()
	if len(waiting) != 1 {
		w.Fatalf("want one approval, got %+v", waiting)
	}
	return waiting[0].Approval
}

// sessions gives each session as "ID status", the most recent first.
func (w *world) sessions() string {
	w.Helper()
	var rows []string
	for _, s := range decodeLines[struct{ ID, Status string }](w, w.belay(0, "sessions", "--json").stdout) {
		rows = append(rows, s.ID+" "+s.Status)
	}
	return strings.Join(rows, ", ")
}

// checkPrefixes checks that each request to the model extends the one before.
func (w *world) checkPrefixes() {
	w.Helper()
	requests := w.model.Requests()
	for i := 1; i < len(requests); i++ {
		if err := requests[i].Extends(requests[i-1]); err != nil {
			w.Error(err)
		}
	}
}

// checkedLog checks the log of "s" and returns it. That session must have no open turn, and be the only one to have asked the model.
func (w *world) checkedLog() events {
	w.Helper()
	w.checkPrefixes()
	log := w.log("s")
	w.checkLog(log)
	return log
}

func (w *world) checkLog(log events) {
	w.Helper()
	if w.checkLogSoFar(log) {
		w.Error("the last turn has not ended")
	}
}

// checkLogSoFar checks the rules that a log obeys at any moment, and reports whether a turn is open.
func (w *world) checkLogSoFar(log events) bool {
	w.Helper()
	inTurn, open, started := false, map[string]bool{}, map[string]bool{}
	for i, e := range log {
		require := func(ok bool, fault string) {
			if w.Helper(); !ok {
				w.Errorf("%s: %+v", fault, e)
			}
		}
		require(e.Seq == i+1, "seq has a gap")
		switch e.Type {
		case "turn.started":
			require(!inTurn, "a turn starts within another")
			inTurn = true
		case "step.finished":
			require(inTurn && (len(open) > 0) == e.Continues, "a step comes outside a turn, or before the last one's results")
			for _, part := range e.Parts {
				if part.Call != "" {
					open[part.Call] = true
				}
			}
		case "call.started":
			require(open[e.Call] && !started[e.Call], "a call starts twice, or after its result")
			started[e.Call] = true
		case "call.finished":
			require(open[e.Call], "a result has no open call")
			delete(open, e.Call)
		case "turn.finished":
			require(inTurn && len(open) == 0, "a turn ends twice, or with a call open")
			inTurn = false
		}
	}
	return inTurn
}
