package acpagent

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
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
			r.stop(state.ErrCancelled)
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
	result, err := r.sessions.Run(r.ctx, p, r.feed.see)
	if errors.Is(err, session.ErrParked) { // A prompt in place of an answer gives the parked turn up.
		_, err = r.sessions.Cancel(r.ctx, p.Session, r.agent.by())
		if err == nil {
			result, err = r.sessions.Run(r.ctx, p, r.feed.see)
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
		if _, err := r.conclude(t.sessions.ResumeWith(r.ctx, string(t.id), r.private(), t.feed.see)); err != nil {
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

// readPrompt keeps each mention in its place in the sentence, and puts what is embedded after it.
func readPrompt(blocks []acp.ContentBlock) (p service.Prompt, err error) {
	var said, attached strings.Builder
	var images []string
	apart := false // Two texts in a row must not run together.
	for _, b := range blocks {
		switch {
		case b.Text != nil:
			if apart {
				said.WriteString("\n")
			}
			said.WriteString(b.Text.Text)
		case b.Image != nil:
			images = append(images, b.Image.Data)
		case b.ResourceLink != nil:
			said.WriteString(mention(b.ResourceLink.Uri))
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			r := b.Resource.Resource.TextResourceContents
			said.WriteString(mention(r.Uri))
			fmt.Fprintf(&attached, "\n\n%s:\n%s", mention(r.Uri), fenced(r.Text))
		case b.Resource != nil && b.Resource.Resource.BlobResourceContents != nil:
			r := b.Resource.Resource.BlobResourceContents
			said.WriteString(mention(r.Uri))
			if r.MimeType != nil && strings.HasPrefix(*r.MimeType, "image/") {
				images = append(images, r.Blob)
			}
		default:
			return p, fmt.Errorf("%w prompt: belay takes text, images and resources", session.ErrInvalid)
		}
		apart = b.Text != nil || b.Image != nil && apart
	}
	for i, encoded := range images {
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return p, fmt.Errorf("%w image %d of the prompt: %w", session.ErrInvalid, i+1, err)
		}
		p.Images = append(p.Images, model.Image{Data: data})
	}
	p.Text = said.String() + attached.String()
	if strings.TrimSpace(p.Text) == "" && len(images) > 0 {
		p.Text = "[image]"
	}
	return p, state.CheckPrompt(p.Text)
}

// mention names a file by the path that tools take. A fragment says which lines are meant.
func mention(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		uri = strings.TrimSuffix(u.Path+"#"+u.Fragment, "#")
	}
	return "[@" + uri + "]"
}

// fenced makes text a block of Markdown that nothing in it can end.
func fenced(text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

// These say how long an editor may take. An editor may ask the person before it writes.
const (
	readTime  = 10 * time.Second
	writeTime = 5 * time.Minute
)

// editorFiles are the editor's buffers, for as long as a run lasts.
type editorFiles struct {
	*run
	writable bool
}

func (f editorFiles) Read(path string) (string, error) {
	ctx, cancel := context.WithTimeout(f.ctx, readTime)
	defer cancel()
	r, err := f.agent.conn.ReadTextFile(ctx, acp.ReadTextFileRequest{SessionId: f.id, Path: filepath.Join(f.cwd, path)})
	return r.Content, err
}

func (f editorFiles) Write(path, text string) error {
	if !f.writable {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(f.ctx, writeTime)
	defer cancel()
	_, err := f.agent.conn.WriteTextFile(ctx, acp.WriteTextFileRequest{SessionId: f.id, Path: filepath.Join(f.cwd, path), Content: text})
	return err
}
