package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// maxFile leaves room in a line for the escapes of JSON.
const maxFile = 4 << 20

// covered finds a running call that the gate has allowed, and that a request for a file or a terminal is a part of.
func (g *guest) covered(by func(*call) bool) (at tool.Call, found bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.exchange != nil {
		for _, c := range g.exchange.calls {
			if c.running() && c.asked && by(c) {
				return c.at, true
			}
		}
	}
	return at, false
}

// onFile does what the agent asks with a file, by the real path that the gate has judged.
func (g *guest) onFile(ctx context.Context, c agent.Call, do func(real string) (report string, _ error)) error {
	path, err := g.Sandbox.Resolve(c.Paths[0])
	if err != nil {
		return err
	}
	// Permission to change or search a file is not permission to read it, though an edit begins with a read.
	isFreeRead := c.ReadOnly && g.t.Readable(path)
	allows := func(open *call) bool {
		bothWrite := !open.ReadOnly && !c.ReadOnly
		return open.at.Path == path && (isFreeRead || open.Tool == c.Tool || bothWrite)
	}
	if _, ok := g.covered(allows); ok {
		_, err = do(path)
		return err
	}
	failure := make(chan error, 1) // This keeps the kind of error, which the result's text does not.
	f, err := g.perform(ctx, c, standIn(c, func(_ context.Context, at tool.Call) (tool.Result, error) {
		report, err := do(at.Path)
		failure <- err
		return tool.Result{Text: report}, err
	}))
	if err != nil || f.Status == session.OK {
		return err
	}
	select {
	case err = <-failure:
	default:
	}
	return cmp.Or(err, errors.New(f.Output))
}

// readFile gives the text with no secret masked, since the agent may write it back.
func (g *guest) readFile(ctx context.Context, r sdk.ReadTextFileRequest) (sdk.ReadTextFileResponse, error) {
	content := make(chan string, 1)
	err := g.onFile(ctx, agent.Read(r.Path, g.Sandbox.Dir()), func(path string) (string, error) {
		f, err := g.Sandbox.Open(path)
		if err != nil {
			return "", err
		}
		defer f.Close()
		data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
		if len(data) > maxFile {
			return "", fmt.Errorf("%s is over the limit of %d MiB", r.Path, maxFile>>20)
		}
		lines, first := slices.Collect(strings.Lines(string(data))), max(*cmp.Or(r.Line, new(int64(1))), 1)
		lines = lines[min(first-1, int64(len(lines))):]
		if r.Limit != nil {
			lines = lines[:min(max(*r.Limit, 0), int64(len(lines)))]
		}
		content <- strings.Join(lines, "")
		return fmt.Sprintf("The agent was given %d lines, from line %d.", len(lines), first), err
	})
	if err != nil {
		return sdk.ReadTextFileResponse{}, err
	}
	return sdk.ReadTextFileResponse{Content: <-content}, nil
}

func (g *guest) writeFile(ctx context.Context, r sdk.WriteTextFileRequest) (struct{}, error) {
	return struct{}{}, g.onFile(ctx, agent.Write(r.Path, r.Content, g.Sandbox.Dir()), func(path string) (string, error) {
		if err := g.Sandbox.WriteFile(path, []byte(r.Content)); err != nil {
			return "", err
		}
		return fmt.Sprintf("Wrote %d bytes.", len(r.Content)), nil
	})
}
