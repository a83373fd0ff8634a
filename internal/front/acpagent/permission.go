package acpagent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// ask is the run's responder. If the editor cannot answer, it abstains, and the turn parks.
// When ctx ends the SDK withdraws the request, and drops a reply that comes after.
func (r *run) ask(ctx context.Context, q service.Question) (session.Answer, error) {
	if q.Kind != "" { // The call wants text, which a permission request cannot give.
		return session.Answer{}, nil
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(r.present, withdraw)()
	child := ""
	if q.Session != string(r.id) {
		child = q.Session
	}
	request := acp.RequestPermissionRequest{SessionId: r.id, ToolCall: r.feed.asking(ctx, child, q), Options: permissionOptions(q)}
	if child != "" {
		r.follow(child)
	}
	if err := ctx.Err(); err != nil {
		return session.Answer{}, err
	}
	decided := make(chan session.Decision, 1)
	var put bool
	for {
		// A turn keeps the mode that it began in, so a mode that is picked later answers for the person.
		mode, changed := r.pickedMode()
		if d, ok := map[string]session.Decision{"all": session.Allow, "none": session.Deny}[mode]; ok {
			return session.Answer{Decision: d, By: r.agent.by() + " (mode " + mode + ")"}, nil
		}
		if !put {
			put = true
			go func() { decided <- r.request(ctx, request) }()
		}
		select {
		case d := <-decided:
			return session.Answer{Decision: d, By: r.agent.by()}, nil
		case <-changed:
		}
	}
}

// request gives no decision for an error, or for an option that was not offered.
func (r *run) request(ctx context.Context, request acp.RequestPermissionRequest) session.Decision {
	response, err := r.agent.conn.RequestPermission(ctx, request)
	picked := response.Outcome.Selected
	switch {
	case err != nil || ctx.Err() != nil:
	case response.Outcome.Cancelled != nil: // The person has cancelled the turn.
		r.stop(state.ErrCancelled)
		<-ctx.Done()
	case picked != nil && slices.ContainsFunc(request.Options, func(o acp.PermissionOption) bool { return o.OptionId == picked.OptionId }):
		return session.Decision(picked.OptionId)
	}
	return ""
}

func permissionOptions(q service.Question) []acp.PermissionOption {
	option := func(d session.Decision, kind acp.PermissionOptionKind, name string) acp.PermissionOption {
		return acp.PermissionOption{OptionId: acp.PermissionOptionId(d), Kind: kind, Name: name}
	}
	options := []acp.PermissionOption{option(session.Allow, acp.PermissionOptionKindAllowOnce, "Allow")}
	if len(q.Grants) > 0 {
		options = append(options, option(session.AllowSession, acp.PermissionOptionKindAllowAlways, "Allow for this session"))
		if q.ForProject {
			options = append(options, option(session.AllowProject, acp.PermissionOptionKindAllowAlways, "Always allow in this project"))
		}
	}
	return append(options, option(session.Deny, acp.PermissionOptionKindRejectOnce, "Deny"))
}

// explain is what a person needs in order to answer, apart from a diff.
func explain(a session.ApprovalRequested, withPreview bool) string {
	text := fmt.Sprintf("Approval %s: %s", a.Approval, a.Reason)
	if withPreview {
		text = a.Preview + "\n\n" + text
	}
	if len(a.Grants) > 0 {
		text += "\nFor the session or project, it would allow: " + strings.Join(a.Grants, ", ")
	}
	return display.Safe(text)
}

func howToAnswer(a session.ApprovalRequested) string {
	how := fmt.Sprintf("`belay approve %[1]s` or `belay deny %[1]s`", a.Approval)
	if a.Kind != "" {
		how = fmt.Sprintf("`belay answer %s TEXT`", a.Approval)
	}
	return fmt.Sprintf("The turn is parked. Answer with %s, and open this session again. A new prompt cancels it.", how)
}

// follow shows, until the run ends, what becomes of a subagent's calls that the editor is asked about.
func (r *run) follow(child string) {
	if _, following := r.subagents.LoadOrStore(child, true); following {
		return
	}
	go seeSubagent(r.feed, child, r.sessions.Watch(r.ctx, child, 0))
}

// showSubagents catches up with the subagents' logs, so that no call is left open when the prompt is answered.
func (r *run) showSubagents() {
	for child := range r.subagents.Range {
		seeSubagent(r.feed, child.(string), r.sessions.Log(context.Background(), child.(string)))
	}
}
