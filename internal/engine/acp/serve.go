package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/sandbox"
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

const maxTerminalOutput, maxTerminals = 1 << 20, 256

// terminal is a command that belay runs for the agent.
type terminal struct {
	process sandbox.Process
	started chan struct{} // This is closed once process is set.
	exited  chan struct{} // This is closed once exit is set.
	exit    sandbox.Exit

	mu     sync.Mutex
	output []byte // Only the end of the output is kept.
	limit  int
	total  int
	told   []sandbox.Refusal
}

// maxTold bounds the refusals that are added to one terminal's output.
const maxTold = 6

// refused adds to the output what the sandbox has kept the command from doing, since there is no other way to tell the agent.
func (t *terminal) refused(r sandbox.Refusal) {
	t.mu.Lock()
	isNews := len(t.told) < maxTold && !slices.Contains(t.told, r)
	if isNews {
		t.told = append(t.told, r)
	}
	t.mu.Unlock()
	if isNews {
		_, _ = fmt.Fprintf(t, "[Sandbox: %s. %s.]\n", r.What, r.Remedy) // A terminal takes every write.
	}
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += len(p)
	t.output = append(t.output, p...)
	t.output = t.output[max(0, len(t.output)-t.limit):]
	return len(p), nil
}

func (t *terminal) run(ctx context.Context, at tool.Call, cmd sandbox.Command) (_ tool.Result, err error) {
	cmd.Output, cmd.Refused = io.MultiWriter(t, at.Output), t.refused
	if t.process, err = at.Sandbox.Start(ctx, cmd); err != nil {
		return tool.Result{}, err
	}
	close(t.started)
	defer close(t.exited)
	defer context.AfterFunc(ctx, t.process.Stop)()
	t.exit, err = t.process.Wait()
	if err == nil && t.exit.Code != 0 {
		err = fmt.Errorf("exit code %d", t.exit.Code)
	}
	return tool.Result{Background: t.exit.Lingering}, err
}

// script gives the command of a request, without the shell that an agent may have put around it.
func script(r sdk.CreateTerminalRequest) string {
	switch shell := slices.Contains([]string{"sh", "bash"}, path.Base(r.Command)); {
	case len(r.Args) == 0:
		return r.Command
	case shell && len(r.Args) == 2 && (r.Args[0] == "-c" || r.Args[0] == "-lc"):
		return r.Args[1]
	}
	return sandbox.Words(append([]string{r.Command}, r.Args...)...)
}

// createTerminal returns once the command has started, or been refused.
func (g *guest) createTerminal(ctx context.Context, r sdk.CreateTerminalRequest) (response sdk.CreateTerminalResponse, _ error) {
	c := agent.Shell(cmp.Or(script(r), "true"), *cmp.Or(r.Cwd, new("")), g.Sandbox.Dir())
	cmd := sandbox.Command{Script: c.Command}
	for _, v := range r.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	t := &terminal{started: make(chan struct{}), exited: make(chan struct{})}
	t.limit = int(min(max(*cmp.Or(r.OutputByteLimit, new(int64(maxTerminalOutput))), 0), maxTerminalOutput))
	run := func(ctx context.Context, at tool.Call) (tool.Result, error) { return t.run(ctx, at, cmd) }

	refusal := make(chan error, 1)
	at, covered := g.covered(func(open *call) bool {
		isFirstRun := open.Command == c.Command && !open.spawned // An approval is for one run.
		open.spawned = open.spawned || isFirstRun
		return isFirstRun
	})
	unrequested, withdraw := context.WithCancel(g.life)
	defer context.AfterFunc(ctx, withdraw)()
	go func() {
		defer withdraw()
		if covered {
			_, err := run(unrequested, at)
			refusal <- err
			return
		}
		f, err := g.perform(unrequested, c, standIn(c, run))
		refusal <- cmp.Or(err, errors.New(f.Output))
	}()
	select {
	case <-t.started:
	case err := <-refusal:
		if !closed(t.started) {
			return response, err
		}
	}
	id := rand.Text()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.terminals[id] = t
	if len(g.terminals) > maxTerminals {
		g.fail(fault("has over %d terminals that it has not released", maxTerminals))
	}
	return sdk.CreateTerminalResponse{TerminalId: sdk.TerminalId(id)}, nil
}

func (g *guest) useTerminal(ctx context.Context, method, id string) (any, error) {
	g.mu.Lock()
	t := g.terminals[id]
	if method == sdk.ClientMethodTerminalRelease {
		delete(g.terminals, id)
	}
	g.mu.Unlock()
	switch {
	case t == nil:
		return nil, fmt.Errorf("terminal %.80q: %w", id, fs.ErrNotExist)
	case method == sdk.ClientMethodTerminalOutput:
		status := t.status() // This comes first, so that an exit never comes with only part of the output.
		t.mu.Lock()
		defer t.mu.Unlock()
		return sdk.TerminalOutputResponse{Output: strings.ToValidUTF8(string(t.output), ""), Truncated: t.total > len(t.output), ExitStatus: status}, nil
	case method != sdk.ClientMethodTerminalWaitForExit:
		t.process.Stop()
	}
	select {
	case <-t.exited:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if method == sdk.ClientMethodTerminalWaitForExit {
		return t.status(), nil
	}
	return struct{}{}, nil
}

func (t *terminal) status() *sdk.TerminalExitStatus {
	switch {
	case !closed(t.exited):
		return nil
	case t.exit.Signal != "":
		return &sdk.TerminalExitStatus{Signal: &t.exit.Signal}
	}
	return &sdk.TerminalExitStatus{ExitCode: new(int64(t.exit.Code))}
}
