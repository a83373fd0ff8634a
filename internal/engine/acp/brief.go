package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// maxHistory bounds the bytes of a transcript, to about 25,000 tokens.
const maxHistory = 100_000

// denial is a person's refusal of a call, given while no agent ran. The agent
// never had that answer and may well issue the call again, so the denial holds once more.
type denial struct {
	call   state.Call
	result engine.Result
}

// settleLeftovers settles the calls that an earlier run left open, whose approvals have all been answered.
// belay runs the calls of its own tools now. An approved call that the agent must run stays open, for the agent to issue again.
func (g *guest) settleLeftovers(ctx context.Context) (err error) {
	for _, c := range g.t.State().Turn.Calls {
		isOurs := slices.ContainsFunc(g.tools, func(t model.Tool) bool { return t.Name == c.Tool })
		switch {
		case c.Finished != nil:
		case c.Started != nil:
			err = g.t.Record(session.CallFinished{Call: c.ID, Status: session.Unknown, Output: cutShort})
		case isOurs || c.Answer != nil && !c.Answer.Decision.Allows():
			var result engine.Result
			result, err = g.t.Pass(ctx, c.ID, nil)
			if result.Code == engine.Denied && c.Request != nil && c.Request.Kind == "" {
				g.denials = append(g.denials, denial{c, result})
			}
		case c.Answer != nil:
			g.held = append(g.held, c)
		default:
			err = g.t.Record(engine.Cancelled.Result(c.ID, notRun).CallFinished)
		}
		if err != nil {
			return err
		}
	}
	if results := lastResults(g.t.State()); len(results) > 0 {
		g.news = []string{engine.Excerpt(strings.Join(results, "\n\n"), maxHistory)}
	}
	for _, c := range g.held {
		g.news = append(g.news, fmt.Sprintf("Your call of %s %s has been approved. It has not run: issue it again now, exactly as before.", c.Tool, plain(c.Input)))
	}
	return nil
}

// lastResults gives the results of the step at which a turn was stopped, since the agent may never have had them.
func lastResults(s state.State) (results []string) {
	for _, c := range s.Turn.Calls {
		if c.Finished != nil {
			results = append(results, resultOf(c.Tool, c.Input, c.Finished.Output))
		}
	}
	for i := len(s.Messages) - 1; i > lastRequest(s.Messages) && s.Messages[i].Role != model.RoleAssistant; i-- {
		for _, r := range s.Messages[i].Results {
			parts := s.Messages[i-1].Parts
			if j := slices.IndexFunc(parts, func(p model.Part) bool { return p.Call == r.Call }); j >= 0 {
				results = append(results, resultOf(r.Tool, parts[j].Input, r.Output))
			}
		}
	}
	return results
}

const (
	notRun   = "This call did not run, because the agent did not go on with it."
	cutShort = "The agent was stopped while this call ran. It may have partly run: check before you repeat it."
)

func resultOf(name string, input []byte, output string) string {
	return fmt.Sprintf("Your call of %s %s has this result: %s", name, engine.Excerpt(plain(input), 2000), engine.Excerpt(output, tool.MaxText))
}

// plain undoes the escapes that JSON does not need, which a model might copy into a command.
func plain(input []byte) string {
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(input))
}

// brief makes the next prompt, out of what the log holds and the agent's context lacks.
func (g *guest) brief(s state.State) ([]sdk.ContentBlock, error) {
	first := len(s.Messages) // This becomes the index of the first message that waits for a reply.
	for first > 0 && s.Messages[first-1].Role == model.RoleUser {
		first--
	}
	var texts []string
	if !g.hasContext && s.System != "" {
		texts = append(texts, s.System)
	}
	if !g.hasContext && first > 0 {
		texts = append(texts, "<belay>The conversation so far:\n\n"+engine.Excerpt(engine.Transcript(s.Messages[:first]), maxHistory)+"</belay>")
	}
	var images []sdk.ContentBlock
	request := lastRequest(s.Messages)
	for i, m := range s.Messages {
		isNew := i >= first
		if g.hasContext {
			isNew = s.Origins[i] > s.Agent.Seq
		}
		unheard := m.Role == model.RoleUser && isNew
		if unheard {
			texts = append(texts, m.Parts[0].Text)
		} else if i == request { // The agent was stopped, perhaps before it had saved even the request.
			g.news = append(g.news, "Carry on with this request from where you were:\n"+engine.Excerpt(m.Parts[0].Text, maxHistory/4))
		}
		switch {
		case !g.takesImages && unheard && i == request && len(m.Images) > 0:
			return nil, engine.Fail(session.ReasonAgentError, errors.New("the agent "+g.Profile.Name+" takes no images"))
		case g.takesImages && (unheard || i == request && !g.hasContext):
			for _, image := range m.Images {
				images = append(images, sdk.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType))
			}
		}
	}
	if len(g.news) > 0 {
		texts = append(texts, "<belay>"+strings.Join(g.news, "\n\n")+"</belay>")
	}
	g.news = nil
	return append([]sdk.ContentBlock{sdk.TextBlock(cmp.Or(strings.Join(texts, "\n\n"), "Carry on."))}, images...), nil
}

// lastRequest finds the last message with a person's words in it.
func lastRequest(messages []*model.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == model.RoleUser && !strings.HasSuffix(m.Parts[0].Text, "</belay>") {
			return i
		}
	}
	return len(messages)
}
