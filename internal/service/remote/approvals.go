package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// Approvals lists the approval.requested events that can still be answered, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]session.Event, error) {
	return collect(list[session.Event](ctx, c, "/v1/approvals"), 0)
}

// Answer records a decision, and the server carries the turn on.
func (c *Client) Answer(ctx context.Context, a session.Answer) (service.Receipt, error) {
	r, err := c.answer(ctx, a.Approval, wire.Answer{Decision: a.Decision, Reason: a.Reason, By: a.By})
	if given := func(g session.Grant) bool { return g.Approval == a.Approval }; slices.ContainsFunc(r.Grants, given) {
		// The receipt names the person's session, so a grant that is not there is a subagent's.
		own, err := c.Grants(ctx, r.Session)
		r.Subagent = err == nil && !slices.ContainsFunc(own, given)
	}
	return r, err
}

// Reply answers a request that wants text. It never allows a call.
func (c *Client) Reply(ctx context.Context, id, text, by string) (service.Receipt, error) {
	result, _ := json.Marshal(text) // a string always encodes
	return c.answer(ctx, id, wire.Answer{Result: result, By: by})
}

func (c *Client) answer(ctx context.Context, id string, a wire.Answer) (service.Receipt, error) {
	return receipt(post[wire.Receipt](ctx, c, "/v1/approvals/"+segment(id), a))
}

// Grants lists a session's grants, oldest first.
func (c *Client) Grants(ctx context.Context, id string) ([]session.Grant, error) {
	return collect(list[session.Grant](ctx, c, sessionPath(id)+"/grants"), 0)
}

// Revoke takes back a grant, by the ID of the approval that gave it.
func (c *Client) Revoke(ctx context.Context, approval, _ string) error {
	return c.do(ctx, http.MethodDelete, "/v1/grants/"+segment(approval), nil)
}
