package client

import (
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/llamacpp"
	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// llamas holds the llama.cpp back ends that a client's sessions share.
type llamas struct{ servers llamacpp.Pool }

func (l *llamas) close() error {
	l.servers.Close()
	return nil
}

// llama gives a model named llama/ID.
func (c *Client) llama(p provider.Config, s session.Settings) (backend, error) {
	if p.BaseURL != "" {
		return served(c.llamas.servers.Existing(c.llamaOptions(p, s))), nil
	}
	if b, ok, err := c.inProcess(p, s); ok {
		return b, err
	}
	files, err := local.New(local.Options{Dir: s.Dir, Env: c.personalEnv})
	if err != nil {
		return backend{}, err
	}
	m, err := c.llamas.servers.Spawn(c.llamaOptions(p, s), llamacpp.Launch{
		Args: s.LlamaArgs, Files: files, Getenv: c.env.Get,
		Sandbox: func() (sandbox.Sandbox, error) { return c.serverSandbox(s.Dir) },
	})
	if err != nil {
		return backend{}, fmt.Errorf("%w model: %w", session.ErrInvalid, err)
	}
	return served(m), nil
}

func served(m *llamacpp.Model) backend {
	return backend{Model: m, connect: m.Connect, release: m.Release}
}

func (c *Client) llamaOptions(p provider.Config, s session.Settings) llamacpp.Options {
	k, _ := kit.Parse(s.Kit) // wiring has checked it
	return llamacpp.Options{
		Lent:   k.Endpoint.Key != "" || len(k.Endpoint.Headers) > 0,
		Config: p, Slots: filepath.Join(c.paths.Home, "slots"), Warn: c.opts.Warn,
		Adapt: func(m model.Model, nativeTools bool) model.Model {
			if s.ToolCalls == "text" || s.ToolCalls == "" && !nativeTools {
				return texttool.Wrap(m)
			}
			return m
		},
	}
}

// serverSandbox confines nothing, and has none of our keys in its environment.
func (c *Client) serverSandbox(dir string) (sandbox.Sandbox, error) {
	cfg, _, err := c.config(dir)
	if err != nil {
		return nil, err
	}
	return local.New(local.Options{Dir: dir, Env: c.personalEnv.Without(cfg.Secrets)})
}
