package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// quiet is how long the keyboard must rest before an approval takes keys: what
// is typed as the approval appears was meant for something else.
const quiet = 400 * time.Millisecond

// asking is the approval on the screen.
type asking struct {
	session.ApprovalRequested
	lines    int // lines counts the lines of the preview.
	others   int // others counts the approvals that wait behind this one.
	selected int
	served   bool // A server's session keeps no grants for its project.
	armed    bool // The keyboard has rested, so keys may choose.
	keys     int  // keys counts the keys that were pressed before the approval was armed.
}

type option struct {
	decision session.Decision
	label    string
}

func (q *asking) options() []option {
	options := []option{{session.Allow, "Allow"}, {session.Deny, "Deny, and say why"}}
	if len(q.Grants) > 0 { // These come last, so that a number always means the same.
		options = append(options, option{session.AllowSession, "Allow for the session: " + inWords(q.Grants)})
		if !q.served {
			options = append(options, option{session.AllowProject, "Allow that in every session of this project"})
		}
	}
	return options
}

// inWords spares a person the syntax of the commonest grants.
func inWords(grants []string) string {
	words := slices.Clone(grants)
	for i, grant := range grants {
		for _, form := range [][3]string{
			{"exact(", ") in .", "running `%s`"}, {"network for exact(", ")", "the network for `%s`"},
			{"network(", ")", "reaching %s"}, {"write(", ")", "writing %s"}, {"read(", ")", "reading %s"},
		} {
			if rest, ok := strings.CutPrefix(grant, form[0]); ok && strings.HasSuffix(rest, form[1]) {
				words[i] = fmt.Sprintf(form[2], strings.TrimSuffix(rest, form[1]))
			}
		}
	}
	return strings.Join(words, ", ")
}

// ask shows the oldest approval that waits. It prints the preview, so that all of the preview can be read.
func (a *app) ask() {
	waiting := slices.DeleteFunc(slices.Clone(a.standing.Approvals), func(r session.ApprovalRequested) bool {
		return a.answered[r.Approval] || !a.t.State.Turn.Open
	})
	if q := a.asking; q != nil && slices.ContainsFunc(waiting, func(r session.ApprovalRequested) bool { return r.Approval == q.Approval }) {
		q.others = len(waiting) - 1
		return
	}
	a.asking = nil
	if a.menu != nil && a.menu.aboutApproval {
		a.menu = nil
	}
	if len(waiting) == 0 {
		return
	}
	a.asking = &asking{ApprovalRequested: waiting[0], lines: a.t.Preview(waiting[0]), others: len(waiting) - 1, served: a.t.State.Settings.Served != ""}
	a.arm()
}

func (a *app) arm() {
	q := a.asking
	q.keys++
	keys := q.keys
	a.screen.after(quiet, func() { q.armed = q.armed || q.keys == keys })
}

// approvalKey takes a key that chooses. No letter does, so that "stop" or "yes, but" can only ever be text.
func (a *app) approvalKey(k tea.KeyPressMsg) (mine bool) {
	q := a.asking
	if q == nil {
		return false
	}
	options := q.options()
	number := slices.Index([]string{"1", "2", "3", "4"}[:len(options)], k.String())
	showsOptions := q.Kind == "" && a.editor.Text() == ""
	chooses := number >= 0 || slices.Contains([]string{"up", "down", "enter"}, k.String())
	mine = showsOptions && chooses
	switch {
	case !q.armed:
		a.arm()
	case !mine:
	case k.String() == "up":
		q.selected = max(0, q.selected-1)
	case k.String() == "down":
		q.selected = min(len(options)-1, q.selected+1)
	default:
		if number >= 0 {
			q.selected = number
		}
		a.decide(q.ApprovalRequested, options[q.selected].decision)
	}
	return mine
}

func (a *app) decide(r session.ApprovalRequested, decision session.Decision) {
	if decision != session.Deny {
		a.answer(r, decision, "")
		return
	}
	a.menu = &menu{
		title: "Why not? The model will read this.", hint: "enter denies, with or without a reason · esc goes back", free: true, optional: true, aboutApproval: true,
		chosen: func(reason string) { a.answer(r, session.Deny, reason) },
	}
}

func (a *app) answer(r session.ApprovalRequested, decision session.Decision, text string) {
	answered, served := a.answered, a.t.State.Settings.Served != ""
	answered[r.Approval] = true
	a.standing.Status = ""
	a.inOrder(func(ctx context.Context) (then, error) {
		receipt, err := a.record(ctx, r, decision, text)
		if err != nil && !errors.Is(err, session.ErrAnswered) {
			return func() { delete(answered, r.Approval) }, err // The approval is then asked again.
		}
		if err == nil && !receipt.Live && !served { // A server carries its sessions on by itself.
			err = a.wake(receipt.Session)
		}
		return a.glance, err
	})
}

func (a *app) record(ctx context.Context, r session.ApprovalRequested, decision session.Decision, text string) (service.Receipt, error) {
	if r.Kind != "" {
		return a.Sessions.Reply(ctx, r.Approval, text, a.By)
	}
	return a.Sessions.Answer(ctx, session.Answer{Approval: r.Approval, Decision: decision, Reason: text, By: a.By})
}

func (a *app) drawApproval() []string {
	q, theme := a.asking, a.t.Theme
	bar, layout := theme.Warn.Draw("┃ "), a.t.Layout
	layout.Width -= 2
	title, hint := "Allow "+q.Tool+": "+display.RequestSubject(q.ApprovalRequested), "↑↓ and enter, or a number · esc interrupts"
	if q.Kind != "" {
		title, hint = "The agent waits for your answer.", "type it below · esc interrupts"
	} else if a.editor.Text() != "" {
		hint = "send or clear your text to choose"
	}
	lines := layout.Hang("", theme.Bold, theme.Bold, title)
	var facts []string
	if q.Kind == "" && q.Reason != "" {
		facts = append(facts, display.Line(q.Reason, 400))
	}
	if q.lines > a.screen.height-12 {
		facts = append(facts, "scroll up for all "+view.Plural(q.lines, "line"))
	}
	if q.others > 0 {
		facts = append(facts, fmt.Sprint(q.others, " more waiting"))
	}
	if !q.Deadline.IsZero() {
		facts = append(facts, "times out at "+q.Deadline.Local().Format(time.TimeOnly))
	}
	if len(facts) > 0 {
		lines = append(lines, layout.Hang("", theme.Dim, theme.Dim, strings.Join(facts, " · "))...)
	}
	for i, o := range q.options() {
		mark, style := fmt.Sprintf("  %d ", i+1), paint.Pen("")
		if !q.armed || a.editor.Text() != "" {
			style = theme.Dim
		} else if i == q.selected {
			mark, style = fmt.Sprintf("▸ %d ", i+1), theme.Accent.And(theme.Bold)
		}
		if q.Kind == "" {
			lines = append(lines, layout.Hang(mark, style, style, o.label)...)
		}
	}
	if !q.armed {
		hint = "…"
	}
	return paint.Hang(append(lines, theme.Dim.Draw(hint)), bar, bar)
}
