package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func (c *client) session(ctx context.Context, id string) (wire.Session, error) {
	return get[wire.Session](ctx, c, sessionPath(id))
}

// root gives the person's session that a session works for, or that session itself.
func (c *client) root(ctx context.Context, id string) (wire.Session, error) {
	s, err := c.session(ctx, id)
	for err == nil && s.Task {
		s, err = c.session(ctx, s.Parent)
	}
	return s, err
}

func running(s wire.Session) bool { return s.Status == "running" || s.Status == "waiting" }

// finished reports whether a session has no open turn and no queue.
func finished(s wire.Session) bool { return (s.Turn == 0 || s.Result != nil) && s.Queued == 0 }

func (c *client) Sessions(ctx context.Context, limit int) ([]service.Summary, error) {
	return collect(list[service.Summary](ctx, c, "/v1/sessions"), limit)
}

// Latest gives the session that was last active in one of the server's workspaces or, if dir is empty, in any.
func (c *client) Latest(ctx context.Context, dir string) (string, error) {
	if dir != "" && !path.IsAbs(dir) {
		return "", fmt.Errorf("%w workspace: to continue on a server, give its whole path there", session.ErrInvalid)
	}
	for s, err := range list[service.Summary](ctx, c, "/v1/sessions") {
		// A runner's sessions belong to its caller.
		isAPersons := !s.Task && (s.Served == "" || s.Served == service.ServedAPI)
		isHere := dir == "" || s.Dir == path.Clean(dir)
		if err != nil || isAPersons && isHere {
			return s.ID, err
		}
	}
	return "", fmt.Errorf("a session to continue on the server: %w", session.ErrNotFound)
}

func (c *client) Log(ctx context.Context, id string) iter.Seq2[session.Event, error] {
	return list[session.Event](ctx, c, sessionPath(id)+"/log")
}

func (c *client) Usage(ctx context.Context, id string) (service.Usage, error) {
	return get[service.Usage](ctx, c, sessionPath(id)+"/usage")
}

func (c *client) Models() ([]catalog.Entry, error) {
	return collect(list[catalog.Entry](context.Background(), c, "/v1/models"), 0)
}

// Delete refuses a session that is running, whose turn the server would cancel.
func (c *client) Delete(ctx context.Context, id string) error {
	if s, err := c.session(ctx, id); err != nil {
		return err
	} else if running(s) {
		return fmt.Errorf("session %s is busy: %w", id, session.ErrBusy)
	}
	return c.do(ctx, http.MethodDelete, sessionPath(id), nil)
}

// Send records steering or a follow-up. Between turns, the server runs it at once.
func (c *client) Send(ctx context.Context, id string, input session.InputQueued) (service.Receipt, error) {
	if _, err := c.prompt(ctx, id, wire.Prompt{Text: input.Text, Delivery: input.Delivery}, input.Images); err != nil {
		return service.Receipt{Session: id}, err
	}
	s, err := c.root(ctx, id)
	waits := s.Status == "parked" && len(s.Approvals) > 0
	return service.Receipt{Session: s.ID, Live: !waits, Pending: len(s.Approvals), Queued: s.Queued}, err
}

func (c *client) Cancel(ctx context.Context, id, _ string) (service.Receipt, error) {
	// The server would call this a success like any other.
	if s, err := c.session(ctx, id); err != nil {
		return service.Receipt{}, err
	} else if finished(s) {
		return service.Receipt{}, fmt.Errorf("session %s: %w", id, session.ErrNoTurn)
	}
	return post[service.Receipt](ctx, c, sessionPath(id)+"/cancel", nil)
}

func (c *client) Compact(ctx context.Context, id, _ string) error {
	return c.do(ctx, http.MethodPost, sessionPath(id)+"/compact", nil)
}

func (c *client) Glance(ctx context.Context, id string) (service.Glance, error) {
	s, err := c.session(ctx, id)
	return service.Glance{Status: s.Status, Approvals: s.Approvals}, err
}

func (c *client) Tools(ctx context.Context, id string) ([]model.Tool, error) {
	return collect(list[model.Tool](ctx, c, sessionPath(id)+"/tools"), 0)
}

func (c *client) Approvals(ctx context.Context) ([]session.Event, error) {
	return collect(list[session.Event](ctx, c, "/v1/approvals"), 0)
}

// Answer records a decision, and the server carries the turn on.
func (c *client) Answer(ctx context.Context, a session.Answer) (service.Receipt, error) {
	r, err := c.answer(ctx, a.Approval, wire.Answer{Decision: a.Decision, Reason: a.Reason, By: a.By})
	if given := func(g session.Grant) bool { return g.Approval == a.Approval }; slices.ContainsFunc(r.Grants, given) {
		// The receipt names the person's session, so a grant that is not there is a subagent's.
		own, err := c.Grants(ctx, r.Session)
		r.Subagent = err == nil && !slices.ContainsFunc(own, given)
	}
	return r, err
}

func (c *client) Reply(ctx context.Context, id, text, by string) (service.Receipt, error) {
	result, _ := json.Marshal(text) // A string always encodes.
	return c.answer(ctx, id, wire.Answer{Result: result, By: by})
}

func (c *client) answer(ctx context.Context, id string, a wire.Answer) (service.Receipt, error) {
	return post[service.Receipt](ctx, c, "/v1/approvals/"+segment(id), a)
}

func (c *client) Grants(ctx context.Context, id string) ([]session.Grant, error) {
	return collect(list[session.Grant](ctx, c, sessionPath(id)+"/grants"), 0)
}

func (c *client) Revoke(ctx context.Context, approval, _ string) error {
	return c.do(ctx, http.MethodDelete, "/v1/grants/"+segment(approval), nil)
}

func (c *client) Diff(ctx context.Context, w io.Writer, id string, opts service.Diff) ([]service.File, error) {
	d, err := get[wire.Diff](ctx, c, fmt.Sprintf("%s/diff?turn=%d&uncertain=%t&ignored=%t", sessionPath(id), opts.Turn, opts.Uncertain, opts.Ignored))
	if err == nil {
		_, err = w.Write(append(d.Binary, d.Patch...)) // One of the two is empty.
	}
	return d.Notes, err
}

func (c *client) Undo(ctx context.Context, id string, u service.Undo) (service.Undone, error) {
	return post[service.Undone](ctx, c, sessionPath(id)+"/undo", wire.Undo(u))
}

func (c *client) Redo(ctx context.Context, id string, dryRun bool) (service.Undone, error) {
	return post[service.Undone](ctx, c, sessionPath(id)+"/redo", wire.Redo{DryRun: dryRun})
}

func (c *client) Checkpoint(ctx context.Context, id, label string) error {
	return c.do(ctx, http.MethodPost, sessionPath(id)+"/checkpoints", wire.Checkpoint{Label: label})
}

func (c *client) Fork(ctx context.Context, from string, f service.Fork) (id string, lacking []string, _ error) {
	r, err := post[wire.Forked](ctx, c, sessionPath(from)+"/fork", wire.Fork{ID: f.Session, Turn: f.Turn, Dir: f.Dir})
	return r.ID, r.Lacking, err
}

// Export writes a session's bundle, and gives the first hundred changed paths that it lacks.
func (c *client) Export(ctx context.Context, w io.Writer, id string, choice service.Export) (leftOut []string, _ error) {
	response, err := c.send(ctx, http.MethodPost, fmt.Sprint(sessionPath(id), "/export?credentials=", choice.Credentials, "&ignored=", choice.Ignored), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/octet-stream" {
		return nil, c.foreign("its answer is no bundle")
	}
	for _, escaped := range response.Header.Values(wire.LeftOutHeader) {
		if path, err := url.PathUnescape(escaped); err == nil {
			leftOut = append(leftOut, path)
		}
	}
	_, err = io.Copy(w, response.Body)
	return leftOut, err
}

// Import has the server take a bundle's session over. Of the flags, it takes Dir, Model, Approve and Sandbox.
func (c *client) Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags settings.Layer) (service.Imported, error) {
	query := url.Values{"id": {id}, "dir": {flags.Dir}, "model": {flags.Model}, "approve": {flags.Approve}, "sandbox": {flags.Sandbox}}
	return post[service.Imported](ctx, c, "/v1/imports?"+query.Encode(), io.NewSectionReader(r, 0, size))
}
