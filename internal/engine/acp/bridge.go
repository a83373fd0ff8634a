package acp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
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

// scratchScript makes a folder and prints its path. It then prints whatever is written to
// the pipe "knock" in that folder, and removes the folder when it is stopped.
const scratchScript = `d=$(mktemp -d "${TMPDIR:-/tmp}/belay-agent.XXXXXX") && mkfifo "$d/knock" || exit
trap 'rm -rf "$d"' EXIT; trap exit TERM
exec 3<>"$d/knock"; echo "$d"; cat <&3 & wait`

// makeScratch makes a temporary folder in the sandbox, and fills it with the files that the agent is launched with.
// It works through commands, since their /tmp may be one that belay itself cannot reach.
func (g *guest) makeScratch(ctx context.Context) error {
	lines, err := g.startHelper(ctx, sandbox.Command{Script: scratchScript}, "")
	if err != nil {
		return err
	}
	g.scratch = lines.Text()

	choice, files := g.Choice, map[string]string{}
	choice.Scratch = g.scratch
	if len(g.tools) > 0 {
		choice.Tools = g.relayCommand()
		files[relayName] = relay
		go g.serveTools(lines)
	}
	g.launch = g.Profile.Launch(choice)
	maps.Copy(files, g.launch.Files)
	if g.Home != nil {
		files["home/.keep"] = ""
	}
	for name, content := range g.Home {
		files["home/"+name] = content
	}
	for name, content := range files {
		file := g.scratch + "/" + name
		script := fmt.Sprintf("mkdir -p %s && cat >%s && chmod 700 %[2]s", sandbox.Words(path.Dir(file)), sandbox.Words(file))
		if _, err := g.output(ctx, sandbox.Command{Script: script, Input: strings.NewReader(content)}); err != nil {
			return err
		}
	}
	return nil
}

// startHelper starts a command that lasts as long as the agent does, and returns its output with the first line scanned.
// If the command prints no line, the error is ifSilent followed by the command's stderr.
func (g *guest) startHelper(ctx context.Context, cmd sandbox.Command, ifSilent string) (*bufio.Scanner, error) {
	printed, output := io.Pipe()
	stderr := tool.NewBuffer(1 << 10)
	cmd.Output, cmd.Errors = output, stderr
	p, err := g.Sandbox.Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	go func() {
		_, err := p.Wait()
		output.CloseWithError(cmp.Or(err, errors.New(strings.TrimSpace(stderr.String()))))
	}()
	g.stopHelpers = append(g.stopHelpers, func() { _ = printed.Close() }, p.Stop)
	defer context.AfterFunc(ctx, func() { output.CloseWithError(context.Cause(ctx)) })()
	lines := bufio.NewScanner(printed)
	lines.Buffer(nil, 1<<20) // The tunnel's lines are the longest, and Node reads 64 KiB at a time.
	if !lines.Scan() {
		return nil, fmt.Errorf("%s%w", ifSilent, lines.Err())
	}
	return lines, nil
}

// output runs a command to its end, and gives what it printed.
func (g *guest) output(ctx context.Context, cmd sandbox.Command) (string, error) {
	stdout, stderr := tool.NewBuffer(1<<20), tool.NewBuffer(1<<10)
	cmd.Output, cmd.Errors = stdout, stderr
	exit, err := sandbox.Run(ctx, g.Sandbox, cmd)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}
