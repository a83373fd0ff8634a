package client

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/provider/window"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// ollama gives a model whose window the server is asked for.
func (c *Client) ollama(p provider.Config, s session.Settings) backend {
	const tight = 8192 // With less, the system prompt and the tools leave little room for work.
	b, ask := plain(openai.New(p), s), window.Ollama(p)
	b.connect = func(ctx context.Context, show func(model.Progress)) (int, error) {
		tokens := ask(ctx, show)
		if tokens > 0 && tokens < tight {
			c.smallWindow.Do(func() {
				c.opts.Warn(fmt.Sprintf("Ollama loaded %s with a context of only %d tokens; start it with OLLAMA_CONTEXT_LENGTH=64000, or as much as fits", p.ID, tokens))
			})
		}
		return tokens, nil
	}
	return b
}

// unknownServer gives a model behind a Chat Completions server of unknown make. If that turns out to
// be one of the other local servers, and the model is in no catalogue, it too is asked for the window.
func (c *Client) unknownServer(p provider.Config, s session.Settings, listed bool) backend {
	m := c.llamas.servers.Unknown(c.llamaOptions(p, s))
	b := served(m)
	var ask window.Func
	b.connect = func(ctx context.Context, show func(model.Progress)) (int, error) {
		if tokens, err := m.Connect(ctx, show); listed || m.Refusal() == "" {
			return tokens, err
		}
		if ask == nil {
			ask = window.ByRefusal(p, m.Refusal())
		}
		return ask(ctx, show), nil
	}
	return b
}
