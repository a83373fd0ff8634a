// Package mcp offers the tools of Model Context Protocol servers.
//
// Each server connects in the background, and its last list of tools is kept on disk. So
// a step offers the same tools whether the server is up, starting or down, and only a
// call waits for it.
package mcp

import (
	"context"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/mcpauth"
)

// Options configures a [Source].
type Options struct {
	Servers []config.Server

	// Sandbox gives the one that starts a server's command. The caller closes it, after the source.
	Sandbox func(config.Server) (sandbox.Sandbox, error)

	Lists string              // the folder for each server's last list of tools
	Mask  func(string) string // hides secrets in what servers print

	Logins mcpauth.Store // empty if no server may sign in

	// Hold is told of the secrets that sign-ins and helpers bring, which Mask must hide from then on.
	Hold func(secrets ...string)

	Withheld []string // the person's variables that servers do not get
}

// Source gives the tools of several servers.
type Source struct {
	servers []*server
	end     context.CancelFunc
}

// New starts nothing. It passes over servers that are off.
func New(opts Options) *Source {
	life, end := context.WithCancel(context.Background())
	src := &Source{end: end}
	for _, def := range opts.Servers {
		if def.Off == "" {
			src.servers = append(src.servers, newServer(life, def, opts))
		}
	}
	return src
}

// Tools implements [tool.Source].
func (src *Source) Tools(ctx context.Context) (tools []tool.Tool, problems []string) {
	for _, s := range src.servers {
		s.connection()
	}
	for _, s := range src.servers {
		s.awaitList(ctx)
		status := s.status()
		tools = append(tools, status.Tools...)
		for _, problem := range status.Problems {
			problems = append(problems, fmt.Sprintf("the MCP server %q %s", status.Name, problem))
		}
	}
	return tools, problems
}

// Status is how a server stands.
type Status struct {
	Name     string
	Revision string // of the protocol; empty unless it is connected
	Tools    []tool.Tool
	Problems []string // each continues a sentence that begins with the server

	Instructions string
	NeedTasks    []string // the tools that are left out because they run only as tasks

	NeedsLogin bool
	SignedIn   bool // only [Source.Check] sets it, and the scopes
	Scopes     []string
}

// Check waits until every server has connected or failed.
func (src *Source) Check(ctx context.Context) []Status {
	statuses := make([]Status, len(src.servers))
	var checks sync.WaitGroup
	for i, s := range src.servers {
		checks.Go(func() {
			_, _ = s.connection().await(ctx) // the status has the error
			statuses[i] = s.status()
			if s.account != nil {
				statuses[i].Scopes, statuses[i].SignedIn = s.account.SignedIn()
			}
		})
	}
	checks.Wait()
	return statuses
}

// Close implements [tool.Source].
func (src *Source) Close() error {
	src.end()
	for _, s := range src.servers {
		s.mu.Lock() // no connection is begun after this
		running := &s.running
		s.mu.Unlock()
		running.Wait()
	}
	return nil
}
