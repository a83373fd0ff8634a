// Package mcptest has MCP servers, on stdio and HTTP, with the bad habits of real ones.
// They speak revision 2025-11-25, and avoid the SDK, which would not let them misbehave.
// The package uses none of belay's own code.
package mcptest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Flag is the first argument that makes [Main] serve.
const Flag = "--mcp-server"

type object = map[string]any

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Cursor, Name string
		Arguments    json.RawMessage
	}
}

// Main serves and exits if the first argument is [Flag]. A test binary calls Main before anything else.
// The server prints on stdout and floods stderr, exits on a first request that is not
// "initialize", and has a last page that leads to itself.
func Main() {
	if len(os.Args) < 2 || os.Args[1] != Flag {
		return
	}
	fmt.Println("Server starting {on stdio}")
	fmt.Fprint(os.Stderr, strings.Repeat("a line of the log\n", 10_000))
	in := bufio.NewScanner(os.Stdin)
	for first := true; in.Scan(); first = false {
		var r request
		if json.Unmarshal(in.Bytes(), &r) != nil || first && r.Method != "initialize" {
			syscall.Exit(2)
		}
		if result := answer(r); result != nil {
			_ = json.NewEncoder(os.Stdout).Encode(object{"jsonrpc": "2.0", "id": r.ID, "result": result}) // If the output has closed, the input ends too.
		}
	}
	syscall.Exit(0)
}

func answer(r request) object {
	tool := func(name, schema string) object {
		return object{"name": name, "inputSchema": json.RawMessage(schema), "annotations": object{"readOnlyHint": name == "env"}}
	}
	const plain = `{"type": "object"}`
	switch {
	case r.Method == "initialize":
		return object{"protocolVersion": "2025-11-25", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "mcptest", "version": "1"}}
	case r.Method == "tools/list" && r.Params.Cursor == "":
		return object{"nextCursor": "2", "tools": []object{tool("env", plain), tool("die", plain), tool("hang", plain)}}
	case r.Method == "tools/list":
		return object{"nextCursor": "2", "tools": []object{
			tool("env", plain),
			tool("docs.echo", `{"anyOf": [{"properties": {"list": {"type": "array"}}}, {"properties": {"map": {"type": "object"}}}]}`),
			tool("lookahead", `{"type": "object", "properties": {"text": {"type": "string", "pattern": "^(?!no)"}}}`),
			tool("unsendable", `{"type": "string"}`),
		}}
	case r.Method == "tools/call":
		return call(r.Params.Name, string(r.Params.Arguments))
	}
	return nil
}

func call(name, arguments string) object {
	text := name + " got " + arguments
	switch name {
	case "env":
		text = strings.Join(os.Environ(), "\n")
	case "die":
		fmt.Fprintln(os.Stderr, "out of luck with", os.Getenv("OWN_TOKEN"))
		syscall.Exit(7)
	case "lookahead":
		return object{"content": []object{{"type": "text", "text": text}}, "structuredContent": object{"id": 1311768467463790321}}
	case "hang":
		_ = os.WriteFile("hanging", []byte("yes"), 0o600) // A test waits for this file.
		return nil
	}
	return object{"content": []object{{"type": "text", "text": text}}}
}
