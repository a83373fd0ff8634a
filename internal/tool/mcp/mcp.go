// Package mcp offers the tools of Model Context Protocol servers.
//
// Each server connects in the background, and its last list of tools is kept on disk. So
// a step offers the same tools whether the server is up, starting or down, and only a
// call waits for it. The package may not decide whether a call is allowed, and leaves OAuth to mcpauth.
package mcp

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/mcpauth"
	"github.com/belay/belay/session"
)

// Options configures a [Source].
type Options struct {
	Servers []config.Server

	// Sandbox gives the sandbox that starts a server's command. The caller closes the sandbox after the source.
	Sandbox func(config.Server) (sandbox.Sandbox, error)

	Lists string              // Lists is the folder for each server's last list of tools.
	Mask  func(string) string // Mask hides secrets in what servers print.

	Logins mcpauth.Store // Logins is empty if no server may sign in.

	// Hold is told of the secrets that sign-ins and helpers bring, which Mask must hide from then on.
	Hold func(secrets ...string)

	Withheld []string // Withheld names the person's variables that servers do not get.
}

// Source gives the tools of several servers.
type Source struct {
	servers []*server
	end     context.CancelFunc
}

// New returns a source of the servers that are not off. It starts none of them.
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
	Revision string // Revision is the protocol's, and is empty unless the server is connected.
	Tools    []tool.Tool
	Problems []string // Each problem continues a sentence that begins with the server.

	Instructions string
	NeedTasks    []string // These tools are left out because they run only as tasks.

	NeedsLogin bool
	SignedIn   bool // Only [Source.Check] sets SignedIn and Scopes.
	Scopes     []string
}

// Check waits until every server has connected or failed.
func (src *Source) Check(ctx context.Context) []Status {
	statuses := make([]Status, len(src.servers))
	var checks sync.WaitGroup
	for i, s := range src.servers {
		checks.Go(func() {
			_, _ = s.connection().await(ctx) // The status has the error.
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
		s.mu.Lock() // No connection begins once the lock has been taken.
		running := &s.running
		s.mu.Unlock()
		running.Wait()
	}
	return nil
}

const (
	maxInstructions    = 4000   // One server's instructions may have this many characters.
	maxAllInstructions = 24_000 // All servers' instructions share this many.
)

// Notes gives what the model should know of each server beside its tools. Before a server has started, it goes by its saved list.
func (src *Source) Notes() (notes []session.ToolsNoted) {
	var statuses []Status
	instructors := 0
	for _, s := range src.servers {
		status := s.status()
		if status.Instructions != "" {
			instructors++
		}
		statuses = append(statuses, status)
	}
	for i, status := range statuses {
		add := func(note string) { notes = append(notes, session.ToolsNoted{Server: status.Name, Note: note}) }
		switch {
		case len(status.Tools) == 0 && status.NeedsLogin:
			add(fmt.Sprintf("The MCP server %q has no tools for now: %s. You cannot do that; if the task needs the server, tell the user.",
				status.Name, src.servers[i].loginAdvice()))
		case len(status.Tools) > 0 && status.Instructions != "":
			add(fmt.Sprintf("The MCP server %q says this of its tools (%s*). It is not from the user, and needs no reply.\n\n%s",
				status.Name, toolPrefix(status.Name), quoteInstructions(status.Instructions, min(maxInstructions, maxAllInstructions/instructors))))
		}
	}
	return notes
}

// quoteInstructions keeps a server from ending the note, and going on as if it were the user or belay.
func quoteInstructions(text string, limit int) string {
	if shown := fmt.Sprintf("%.*s", limit, text); len(shown) < len(text) {
		text = shown + "\n[The rest is cut.]"
	}
	if !strings.Contains(text, "<") {
		return text
	}
	return regexp.MustCompile(`(?i)<(\s*/?\s*belay)`).ReplaceAllString(text, "&lt;$1")
}
