package acpagent

import (
	"context"
	"errors"
	"fmt"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func (a *agent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	t, err := a.thread(req.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	p, err := readPrompt(req.Prompt)
	if err != nil {
		return acp.PromptResponse{}, a.refuse(err)
	}
	r := t.next()
	defer r.end()
	defer context.AfterFunc(ctx, func() {
		if !a.gone() { // If the editor has gone, leave decides what becomes of the turn.
			r.stop(session.ErrCancelled)
		}
	})()
	response, err := r.conclude(r.prompt(p))
	return response, a.refuse(err)
}

func (r *run) prompt(p service.Prompt) (service.Result, error) {
	for _, warning := range r.warnings {
		r.feed.note("Warning: " + r.agent.Mask(warning))
	}
	r.warnings = nil
	p.Session, p.Private, p.Settings = string(r.id), r.private(), r.settings()
	p.Settings.Kit = r.servers.kit
	result, err := r.client.Run(r.ctx, p, r.feed.see)
	if errors.Is(err, session.ErrParked) { // A prompt in place of an answer gives the parked turn up.
		_, err = r.client.Cancel(r.ctx, p.Session, r.agent.by())
		if err == nil {
			result, err = r.client.Run(r.ctx, p, r.feed.see)
		}
	}
	return result, err
}

// resumeAfter carries the turn on once a request has been answered, which ends its context.
func (t *thread) resumeAfter(request context.Context) {
	r := t.next()
	context.AfterFunc(request, func() {
		defer r.end()
		if r.ctx.Err() != nil {
			return
		}
		if _, err := r.conclude(t.client.ResumeWith(r.ctx, string(t.id), r.private(), t.feed.see)); err != nil {
			t.feed.note("The turn did not go on: " + t.agent.Mask(err.Error()))
		}
	})
}

func (r *run) private() *service.Private {
	editor := &service.Editor{Mode: func() string { return r.current().Approve }}
	if fs := r.agent.editor.Load().ClientCapabilities.Fs; fs.ReadTextFile { // A write with no read would replace unsaved work.
		editor.Buffers = editorFiles{r, fs.WriteTextFile}
	}
	return &service.Private{Secrets: r.servers.secrets, Responder: r.ask, Editor: editor}
}

// conclude says how a run came to rest.
func (r *run) conclude(result service.Result, err error) (acp.PromptResponse, error) {
	r.showSubagents()
	response := acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: turnUsage(result.Usage)}
	wasStopped := r.ctx.Err() != nil && (err == nil || errors.Is(err, context.Cause(r.ctx)))
	switch {
	case wasStopped, err == nil && result.Outcome == session.Interrupted:
		response.StopReason = acp.StopReasonCancelled
	case err != nil:
		return response, err
	case result.Parked:
		for _, a := range result.Approvals {
			r.feed.note(howToAnswer(a))
		}
		response.Usage = nil
	case result.Reason == session.ReasonOutputLimit || result.Reason == session.ReasonMaxTokens:
		response.StopReason = acp.StopReasonMaxTokens
	case result.Reason == session.ReasonMaxSteps:
		response.StopReason = acp.StopReasonMaxTurnRequests
	case result.Reason == session.ReasonRefusal:
		response.StopReason = acp.StopReasonRefusal
	case result.Outcome == session.Failed:
		return response, fmt.Errorf("the turn failed (%s): %s", result.Reason, result.Error)
	}
	return response, nil
}

func turnUsage(u model.Usage) *acp.Usage {
	return &acp.Usage{
		InputTokens: u.Input, OutputTokens: u.Output, CachedReadTokens: &u.CacheRead, CachedWriteTokens: &u.CacheWrite, TotalTokens: view.Tokens(u),
	}
}
