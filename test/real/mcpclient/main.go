//go:build real

// Command mcpclient puts belay's MCP client before the conformance suite, which gives it a
// URL. It stands in for the model: it makes the calls that the scenario names, or else calls
// every tool.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/mcp"
)

type call struct {
	Name      string
	Arguments json.RawMessage
}

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	servers, err := config.ParseServers(fmt.Appendf(nil, `{"s": {"url": %q}}`, url), "the suite", nil, ".")
	if err != nil {
		return err
	}
	lists, err := os.MkdirTemp("", "mcpclient-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(lists) }()
	source := mcp.New(mcp.Options{Servers: servers, Lists: lists, Mask: func(text string) string { return text }})
	defer source.Close()
	status := source.Check(ctx)[0]
	if status.Revision == "" {
		return fmt.Errorf("the server %q", status.Problems)
	}
	for _, c := range plan(status.Tools) {
		i := slices.IndexFunc(status.Tools, func(t tool.Tool) bool { return t.Name == c.Name })
		if i < 0 {
			return fmt.Errorf("%s is not offered: %q", c.Name, status.Problems)
		}
		action, err := status.Tools[i].Prepare(c.Arguments)
		if err != nil {
			return err
		}
		if _, err := action.Run(ctx, tool.Call{Output: io.Discard}); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return nil
}

func plan(tools []tool.Tool) (calls []call) {
	var given struct{ ToolCalls []call }
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // Most scenarios have no context.
	for _, c := range given.ToolCalls {
		calls = append(calls, call{"mcp__s__" + c.Name, c.Arguments})
	}
	if calls != nil {
		return calls
	}
	for _, t := range tools {
		arguments := []byte("{}")
		switch t.Name {
		case "mcp__s__add_numbers":
			arguments = []byte(`{"a": 2, "b": 3}`)
		case "mcp__s__json_schema_echo":
			arguments = fmt.Appendf(nil, `{"schema": %s}`, tools[0].Schema)
		}
		calls = append(calls, call{t.Name, arguments})
	}
	return calls
}
