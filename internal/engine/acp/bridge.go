package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// relay is the script that the agent starts as its MCP server. It makes two named pipes and writes their folder's name
// to "knock", and belay then takes the pipes' other ends. So the endpoint needs no port or token, and works the same in a remote sandbox.
const relay = `d=$(mktemp -d "${0%/*}/mcp.XXXXXX") && mkfifo "$d/in" "$d/out" || exit
echo "${d##*/}" >"${0%/*}/knock"
cat "$d/out" & exec cat >"$d/in"
`

const (
	relayName = "tools"
	maxRelays = 8
)

func (g *guest) relayCommand() []string { return []string{"/bin/sh", g.scratch + "/" + relayName} }

// serveTools serves belay's tools to each relay that the agent starts.
func (g *guest) serveTools(knocks *bufio.Scanner) {
	server := mcp.NewServer(&mcp.Implementation{Name: agent.Server, Version: "1"}, nil)
	for _, t := range g.tools {
		g.offer(server, t)
	}
	var relays errgroup.Group
	relays.SetLimit(maxRelays)
	for knocks.Scan() {
		dir := sandbox.Words(g.scratch + "/" + knocks.Text())
		relays.TryGo(func() error { return g.serveRelay(server, dir) })
	}
}

func (g *guest) offer(server *mcp.Server, t model.Tool) {
	defer func() {
		if p := recover(); p != nil { // The SDK refuses a schema by panicking. If the warning cannot be logged, the next step fails too.
			_ = g.t.Record(session.Warned{Topic: "agent tool " + t.Name, Message: fmt.Sprintf("the agent goes without the tool %s: %v", t.Name, p)})
		}
	}()
	schema := map[string]json.RawMessage{} // Raw messages keep every digit of the schema's numbers.
	_ = json.Unmarshal(t.Schema, &schema)  // A tool without a schema takes any object.
	schema["type"] = json.RawMessage(`"object"`)
	server.AddTool(&mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: schema}, g.callTool)
}

func (g *guest) serveRelay(server *mcp.Server, dir string) error {
	requests, output := io.Pipe()
	input, responses := io.Pipe()
	p, err := g.Sandbox.Start(g.life, sandbox.Command{
		Script: "cd " + dir + " || exit; cat in & exec cat >out", Input: input, Output: output, Errors: io.Discard,
	})
	if err != nil {
		return err
	}
	hangUp := func() {
		_, _ = requests.Close(), input.Close()
		p.Stop()
	}
	defer hangUp()
	defer context.AfterFunc(g.life, hangUp)()
	return server.Run(g.life, &mcp.IOTransport{Reader: requests, Writer: responses})
}

// callTool runs one of belay's tools. The agent learns only what the log holds.
func (g *guest) callTool(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	defer g.serving()()
	f, err := g.perform(ctx, agent.Call{Tool: r.Params.Name, Input: r.Params.Arguments}, nil)
	if err != nil {
		return nil, err
	}
	result := &mcp.CallToolResult{IsError: f.Status != session.OK, Content: []mcp.Content{&mcp.TextContent{Text: f.Output}}}
	for _, image := range f.Images {
		result.Content = append(result.Content, &mcp.ImageContent{Data: image.Data, MIMEType: image.MediaType})
	}
	return result, nil
}
