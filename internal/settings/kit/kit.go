// Package kit defines what a session brings of its own when a request makes it:
// instructions, tools, servers and limits. A kit is stored in the session's
// settings, so its JSON must stay readable, and it holds only the names of secrets.
// The package checks kits and judges calls by them, and runs nothing.
package kit

import (
	"encoding/json"

	"github.com/belay/belay/internal/settings"
)

// Kit is what a session brings. Wherever a field's comment says so, ${NAME} stands for a secret.
type Kit struct {
	Instructions string `json:"instructions,omitempty" doc:"Added to the system prompt, as an AGENTS.md would be"`
	System       string `json:"system,omitempty" doc:"In place of belay's own part of the system prompt"`

	Builtins *[]string `json:"builtins,omitempty" doc:"The only built-in tools to offer; by default all"`
	Tools    []Tool    `json:"tools,omitempty"`
	Skills   []Skill   `json:"skills,omitempty"`

	Servers map[string]json.RawMessage `json:"mcp_servers,omitempty" doc:"As in mcpServers, with ${NAME} for a secret. Commands run in the sandbox"`

	AgentFiles map[string]string `json:"agent_files,omitempty" doc:"By path: all that is in the home of an external agent"`

	Endpoint    Endpoint    `json:"endpoint,omitzero"`
	Permissions Permissions `json:"permissions,omitzero"`
	Trace       Trace       `json:"trace,omitzero"`

	Context json.RawMessage `json:"context,omitempty" doc:"An object whose values tools bind to their arguments"`

	Secrets []string `json:"secrets,omitempty" doc:"The names of the secrets without which no turn runs"`
}

// Endpoint says how the session's model is reached.
type Endpoint struct {
	// Foreign is set if the request chose the base URL, which then gets no key or header of the server's.
	Foreign bool `json:"foreign,omitempty"`

	Provider string `json:"provider,omitempty" doc:"The only one that gets the key and headers; by default that of the model that the kit came with"`

	Key     string            `json:"key,omitempty" doc:"The provider's key, as ${NAME}"`
	Headers map[string]string `json:"headers,omitempty" doc:"Values may hold ${NAME}"`
}

// Bind keeps a key and headers to a model's provider, should the session move to another.
func (e *Endpoint) Bind(model string) {
	if e.Provider == "" && (e.Key != "" || len(e.Headers) > 0) {
		e.Provider = settings.Provider(model)
	}
}

// Trace is what must hold of a session's spans even when its request has gone.
type Trace struct {
	OwnCollector bool `json:"own_collector,omitempty" doc:"Spans never go to the server's collector"`
	NoContent    bool `json:"no_content,omitempty" doc:"Spans have no prompts, replies, arguments or results"`
}

// These are the kinds of tool.
const (
	Callback = "callback" // The tool is an HTTP request to the caller.
	Code     = "code"     // The tool is a function that runs in the sandbox.
	Client   = "client"   // The turn parks until the caller gives the result.
)

// Tool is a tool that a request defines.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty" doc:"JSON Schema of the arguments; by default any object"`
	Kind        string          `json:"kind" enum:"callback,code,client"`
	ReadOnly    bool            `json:"read_only,omitempty"`
	TimeoutMS   int64           `json:"timeout_ms,omitempty"`

	URL     string            `json:"url,omitempty" doc:"Of a callback"`
	Headers map[string]string `json:"headers,omitempty" doc:"Of a callback; values may hold ${NAME}"`
	Ref     string            `json:"ref,omitempty" doc:"What a callback calls the tool; by default its name"`

	Ephemeral []string          `json:"ephemeral,omitempty" doc:"Arguments that a callback is not sent"`
	Bindings  map[string]string `json:"bindings,omitempty" doc:"From a dotted path in what a callback is sent to $ctx.PATH in the context; they override the model"`
	Direct    *Direct           `json:"direct,omitempty"`

	Runtime string            `json:"runtime,omitempty" enum:"python,node"`
	Code    string            `json:"code,omitempty" doc:"Defines main"`
	Env     map[string]string `json:"env,omitempty" doc:"Of code; values may hold ${NAME}"`
}

// Direct makes a callback a plain request to a path at the origin of its URL.
type Direct struct {
	Method   string            `json:"method" enum:"GET,POST,PUT,DELETE"`
	Path     string            `json:"path" doc:"{NAME} is filled in from the body, and taken out of it"`
	Body     json.RawMessage   `json:"body,omitempty" doc:"An object that is laid over the arguments"`
	Context  map[string]string `json:"context,omitempty" doc:"Bindings, by paths in the body"`
	ArgsInto string            `json:"args_into,omitempty" doc:"The dotted path of the arguments in the body; by default its top"`
}

// Skill is a skill with no folder.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Body        string `json:"body"`
	Manual      bool   `json:"manual,omitempty" doc:"The model cannot load it"`
	Files       []File `json:"files,omitempty"`
}

// File comes with a skill.
type File struct {
	Path       string `json:"path"`
	Content    string `json:"content"`
	Executable bool   `json:"executable,omitempty"`
}

// Permissions are a request's own verdicts, which count only where they are stricter than the server's.
// The first of these that fits a call decides: its tool's, its MCP server's, the strictest rule, the default.
type Permissions struct {
	Tools   map[string]string `json:"tools,omitempty" doc:"allow, ask or deny, by tool"`
	Servers map[string]string `json:"servers,omitempty" doc:"allow, ask or deny, by MCP server"`
	Rules   []Rule            `json:"rules,omitempty"`
	Default string            `json:"default,omitempty" enum:"allow,ask,deny,allow_reads"`

	NoAsking bool `json:"no_asking,omitempty" doc:"Deny whatever would ask, by the server's policy too"`
}

// Rule is a verdict on "Name", or on "Name(prefix:*)" by a call's first text argument.
type Rule struct {
	Pattern    string `json:"pattern"`
	Permission string `json:"permission" enum:"allow,ask,deny"`
}

// Parse reads the kit in a session's settings, which may have none.
func Parse(data json.RawMessage) (k Kit, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &k)
	}
	return k, err
}
