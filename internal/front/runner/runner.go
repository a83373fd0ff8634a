// Package runner serves Agenta's runner contract, over HTTP and on stdio.
//
// A request becomes a plan, and a turn's updates become events.
// Both transports go through [Runner.serve], which joins the two to the service.
// The package reaches sessions only through that service, and shows only the items of package view.
package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// Runner runs requests on a service.
type Runner struct {
	// Dir, if it is set, is every run's workspace. It must be under one of the host's roots.
	Dir string

	sessions *admit.Service
	env      config.Env
	busy     sync.Map // busy holds a [visit] for each session that is serving a request.
}

// New makes a runner whose requests are bounded by h.
func New(c *admit.Service, env config.Env) *Runner {
	return &Runner{sessions: c, env: env}
}

// Health gives what the contract adds to the server's /health.
func (r *Runner) Health() map[string]any {
	return map[string]any{"runner": version.String(), "protocol": 1, "engines": []string{"sandbox-agent"}, "harnesses": harnesses()}
}

// run is one request on its way.
type run struct {
	*Runner
	plan
	id       string // id is the ID of belay's session.
	admitted admit.Run
	events   *translator
	out      *output
}

// storedID keeps projects apart, and makes a valid ID of any text.
func storedID(project, sessionID string) string {
	return fmt.Sprintf("runner-%.16x", sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(project), project, sessionID)))
}

// serve is the one path of both transports. The caller context ends when the caller
// has gone, and ctx when even a stored run must stop. An error is in the result too.
func (r *Runner) serve(ctx, caller context.Context, body []byte, out *output) (result, error) {
	q, err := parse(body)
	if err != nil {
		return failure(err.Error()), err
	}
	sessionID, served := q.SessionID, service.ServedRunner
	if blank(sessionID) {
		sessionID, served = service.NewID()+service.NewID(), service.ServedOnce
	}
	n := &run{Runner: r, id: storedID(q.project(), sessionID), events: q.translator(out.stream, out.send), out: out}
	if !q.isB() {
		n.id, served = storedID("", service.NewID()+service.NewID()), service.ServedOnce
	}
	if served == service.ServedOnce {
		ctx = caller
	}
	var rest service.Result
	err = n.prepare(ctx, q, sessionID, served)
	if err == nil {
		rest, err = n.turn(ctx)
		err = cmp.Or(err, unfinished(rest))
		if served == service.ServedOnce && (err != nil || !rest.Parked) {
			// If this fails, the next server to start deletes the session.
			_ = n.admitted.Remove(context.WithoutCancel(ctx))
		}
	}
	if errors.Is(err, errMalformed) || errors.Is(err, service.ErrOverloaded) {
		return failure(n.events.mask.text(err.Error())), err
	}
	if err != nil {
		return n.events.fail(r.env.Mask(n.events.mask.text(err.Error()))), err
	}
	done := n.events.finish(rest)
	done.SessionID, done.Model = sessionID, n.settings.Model
	return done, nil
}

// unfinished says why a turn neither completed nor paused.
func unfinished(r service.Result) error {
	hasAnswer := !r.Parked && (r.Outcome == session.Completed || r.Reason == session.ReasonOutputLimit)
	switch {
	case hasAnswer || len(r.Approvals) > 0:
		return nil
	case r.Parked || r.Outcome == "":
		return fmt.Errorf("%w; send the request again", service.ErrDraining)
	}
	return errors.New(cmp.Or(r.Error, fmt.Sprintf("the run was %s: %s", r.Outcome, r.Reason)))
}

func (n *run) prepare(ctx context.Context, q *request, sessionID, served string) (err error) {
	// An error here comes again below.
	own, _ := n.sessions.AdmitRun(ctx, n.id, served, settings.Layer{}, &n.kit)
	if n.plan, err = q.plan(own.Settings, n.env); err != nil {
		return err
	}
	n.events.mask = newMasker(kit.Masked(n.private.Secrets), n.sessions.Masker)
	n.private.Trace.Session, n.settings.Dir = sessionID, n.Dir
	if err := n.findSkills(q.Skills); err != nil {
		return err
	}
	n.admitted, err = n.sessions.AdmitRun(ctx, n.id, served, settings.Of(n.settings), &n.kit)
	n.settings = n.admitted.Settings
	return err
}

func (n *run) see(u session.Update) {
	n.out.open()
	n.events.see(u)
}
