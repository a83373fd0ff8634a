package store

import (
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Transaction takes the statements of an append. If one fails, the whole transaction does.
type Transaction interface {
	Exec(query string, args ...any)

	// AddToTotals adds to the totals of a session, and of the sessions that it works for.
	// A nil cost makes their costs unknown, as in [model.Usage.Plus].
	AddToTotals(id string, tokens int64, cost *float64)
}

// KeepImages stores the data of an event's images, each once for all sessions.
func KeepImages(tx Transaction, shelf string, e session.Event) {
	for _, image := range Images(e.Body) {
		tx.Exec("INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", image.Hash, image.Data)
		tx.Exec("INSERT INTO blob_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", shelf, image.Hash)
	}
}

// IndexEvent brings the tables that follow from events up to date with an event.
func (t *Tables) IndexEvent(tx Transaction, shelf string, e session.Event) {
	switch b := e.Body.(type) {
	case session.ApprovalRequested:
		tx.Exec("INSERT INTO approvals (id, session, requested, time) VALUES ($1, $2, $3, "+t.ApprovalPlace+")", b.Approval, e.Session, e.Seq, e.Time)
	case session.ApprovalResolved:
		tx.Exec("UPDATE approvals SET resolved = $1 WHERE id = $2", e.Seq, b.Approval)
	}
	if sum, ok := summarize(e.Body); ok {
		// A session keeps its first title, and the latest value of every other field.
		tx.Exec(`INSERT INTO sessions AS s (id, status, title, dir, model, parent, task, served, created, updated, place)
			VALUES ($1, $7, $3, CAST($4 AS text), $5, $8, $9, $10, $6, $6, `+t.SessionPlace+`) ON CONFLICT (id) DO UPDATE SET
			status = coalesce(nullif($2, ''), s.status), title = coalesce(nullif(s.title, ''), $3), dir = coalesce(nullif($4, ''), s.dir),
			model = coalesce(nullif($5, ''), s.model), served = CASE $5 WHEN '' THEN s.served ELSE $10 END, updated = $6, place = excluded.place`,
			e.Session, sum.Status, sum.Title, sum.Dir, sum.Model, e.Time, New, sum.Parent, sum.Parent != "", sum.Served)
	}
	if text := searchable(e.Body); text != "" {
		tx.Exec("INSERT INTO texts VALUES ($1, $2)", shelf, text)
	}
	if u, by := state.Spent(e.Body); u != (model.Usage{}) {
		// An event that names no model has used the session's.
		tx.Exec("INSERT INTO "+t.SpendingTable+` AS p SELECT id, $2, coalesce(nullif($3, ''), model), $4, $5, $6, $7, $8, $9, $10 FROM sessions WHERE id = $1
			ON CONFLICT (session, time, model, priced) DO UPDATE SET input = p.input + $4, output = p.output + $5,
			cache_read = p.cache_read + $6, cache_write = p.cache_write + $7, cost = p.cost + $8, estimated = p.estimated OR $9`,
			e.Session, e.Time.Truncate(Period), by, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost, u.Estimated, u.Cost != nil)
		tx.AddToTotals(e.Session, u.Input+u.Output+u.CacheRead+u.CacheWrite, u.Cost)
	}
}

// summarize returns the fields of a summary that an event sets, if it sets any.
func summarize(body session.Body) (s Summary, ok bool) {
	switch b := body.(type) {
	case session.Configured:
		s.Dir, s.Model, s.Parent, s.Served = b.Dir, b.Model, b.Parent, b.Served
	case session.Forked:
		s.Dir = b.Dir
	case session.WorkspacePlaced:
		s.Dir = b.Dir
	case session.WorkspaceMoved:
		s.Dir = b.Dir
	case session.Imported:
		s.Dir, s.Model, s.Served = b.Settings.Dir, b.Settings.Model, b.Settings.Served
	case session.TurnStarted:
		s.Status, s.Title = Running, title(b.Prompt)
	case session.TurnResumed:
		s.Status = Running
	case session.TurnParked:
		s.Status = Parked
	case session.TurnFinished:
		s.Status = string(b.Outcome)
	default:
		return s, false
	}
	return s, true
}

func title(prompt string) string {
	const most = 80
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	n := 0
	for i := range line {
		n++
		if n > most {
			return line[:i] + "…"
		}
	}
	return strings.TrimSpace(line)
}

// searchable returns the text of an event by which its session can be found: a prompt, or a turn's answer.
func searchable(body session.Body) string {
	switch b := body.(type) {
	case session.TurnStarted:
		return b.Prompt
	case session.InputDelivered:
		return b.Text
	case session.TurnFinished:
		return b.Output
	}
	return ""
}
