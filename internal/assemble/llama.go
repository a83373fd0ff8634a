package assemble

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/llamacpp"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/internal/provider/window"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// llama gives a model named llama/ID.
func (ms *Models) llama(p provider.Config, s session.Settings) (backend, error) {
	if p.BaseURL != "" {
		return served(ms.llamas.Existing(ms.llamaOptions(p, s))), nil
	}
	if b, ok, err := ms.inProcess(p, s); ok {
		return b, err
	}
	files, err := ms.home.Archive.Open(s.Dir)
	if err != nil {
		return backend{}, err
	}
	m, err := ms.llamas.Spawn(ms.llamaOptions(p, s), llamacpp.Launch{
		Args: s.LlamaArgs, Files: files, Getenv: ms.home.Env.Get,
		Sandbox: func() (sandbox.Sandbox, error) { return ms.serverSandbox(s.Dir) },
	})
	if err != nil {
		return backend{}, fmt.Errorf("%w model: %w", session.ErrInvalid, err)
	}
	return served(m), nil
}

func served(m *llamacpp.Model) backend {
	return backend{Model: m, connect: m.Connect, release: m.Release}
}

func (ms *Models) llamaOptions(p provider.Config, s session.Settings) llamacpp.Options {
	k, _ := kit.Parse(s.Kit) // The kit has been checked.
	return llamacpp.Options{
		Lent:   k.Endpoint.Key != "" || len(k.Endpoint.Headers) > 0,
		Config: p, Slots: filepath.Join(ms.home.Paths.Home, "slots"), Warn: ms.home.Warn,
		Adapt: func(m model.Model, nativeTools bool) model.Model {
			if s.ToolCalls == "text" || s.ToolCalls == "" && !nativeTools {
				return texttool.Wrap(m)
			}
			return m
		},
	}
}

// serverSandbox confines nothing, and has none of our keys in its environment.
func (ms *Models) serverSandbox(dir string) (sandbox.Sandbox, error) {
	cfg, _, err := ms.home.Config(dir)
	if err != nil {
		return nil, err
	}
	return ms.home.personalSandbox(cfg, dir, nil)
}

// ollama gives a model whose window the server is asked for.
func (ms *Models) ollama(p provider.Config, s session.Settings) backend {
	const tight = 8192 // With less, the system prompt and the tools leave little room for work.
	b, ask := plain(openai.New(p), s), window.Ollama(p)
	b.connect = func(ctx context.Context, show func(model.Progress)) (int, error) {
		tokens := ask(ctx, show)
		if tokens > 0 && tokens < tight {
			ms.smallWindow.Do(func() {
				ms.home.Warn(fmt.Sprintf("Ollama loaded %s with a context of only %d tokens; start it with OLLAMA_CONTEXT_LENGTH=64000, or as much as fits", p.ID, tokens))
			})
		}
		return tokens, nil
	}
	return b
}

// unknownServer gives a model behind a Chat Completions server of unknown make. If that turns out to
// be one of the other local servers, and the model is in no catalogue, it too is asked for the window.
func (ms *Models) unknownServer(p provider.Config, s session.Settings, listed bool) backend {
	m := ms.llamas.Unknown(ms.llamaOptions(p, s))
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
