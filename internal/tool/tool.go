// Package tool defines what a tool declares and what it is given. A tool never asks for permission and
// never writes to the session's log: it says what a call would touch, and the gate decides.
//
// These packages below it provide tools:
//   - files has read, write, edit, apply_patch, glob and grep.
//   - shell has bash and job, web has web_fetch, and plan has update_plan.
//   - delegate has task and ask_user, and loader has load_tools.
//   - mcp has the tools of MCP servers, and custom has the tools that a request defines.
//
// The others support them: charset decodes files, screen renders terminal output, output masks and cuts it,
// dialect rewrites calls that were meant for other agents' tools, and mcpauth signs in to servers.
//
// To add a tool, write a function that returns a [Tool], with [Declare] for its schema and [Typed] for
// its Prepare. Package plan is the smallest example. A tool that reads a file names it in [Action.Path], so that policy
// judges it, and opens [Call.Path] in [Call.Sandbox]. "Making a change" in docs/architecture.md says where to list the tool.
package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Tool is something that a model can call. A row in internal/view/tools.go may declare how its calls are shown.
type Tool struct {
	model.Tool

	// ReadOnly promises that a call changes nothing. Such calls run in
	// parallel, and are repeated after a crash.
	ReadOnly bool

	// Unchecked leaves the arguments to the tool, whose schema belay cannot compile.
	Unchecked bool

	// Builtin marks one of belay's own tools, which a model may call as it calls other agents' tools of that kind.
	Builtin bool

	// Unlisted marks a tool that runs if it is called, but that the model is not told of.
	Unlisted bool

	// StandsFor names the tools whose work this one does in another form, by [Action.Parts].
	StandsFor []string

	// OnDemand lets the tool be left out of requests, when there are many such tools, until the model loads it.
	OnDemand bool

	// Essential marks a tool that a session may use even if its own permissions allow only the tools that they name.
	Essential bool

	// Styled marks a tool whose result may have been written for a terminal, and is then rendered as a command's output is.
	Styled bool

	// Prepare turns arguments that passed the schema into an action. It has no
	// effects, and may run more than once for a call.
	Prepare func(input json.RawMessage) (Action, error)
}

// ServerPrefix begins the name of each tool that an MCP server supplies.
const ServerPrefix = "mcp__"

// SplitName separates "mcp__SERVER__" from the rest of a tool's name. The prefix is empty if no server supplies the tool.
func SplitName(name string) (prefix, own string) {
	rest, isServed := strings.CutPrefix(name, ServerPrefix)
	_, own, _ = strings.Cut(rest, "__")
	if !isServed || own == "" {
		return "", name
	}
	return strings.TrimSuffix(name, own), own
}

// Source supplies tools that come and go, as those of MCP servers do. It is safe for concurrent use.
type Source interface {
	// Tools is called before every step, and is quick after the first time. It gives
	// the tools to offer, and all that is wrong at present, each in a sentence.
	Tools(ctx context.Context) (tools []Tool, problems []string)

	// Notes gives what the model should know beside those tools, in at most one note for each server. It starts nothing.
	Notes() []session.ToolsNoted

	// Secrets gives the secrets that the source has obtained so far, which the log must mask.
	Secrets() []string

	// Close ends whatever was started.
	Close() error
}

// Action is what one call would touch, and the way to carry it out.
type Action struct {
	// Path is the file or folder that the call reads or, if Change is set,
	// writes, as the model gave it.
	Path string

	// Locate, if it is set, gives the real path that the model means by the real
	// path of Path. It has no effects, and policy judges the path that it gives.
	Locate func(files sandbox.Files, real string) string

	// InOrder marks a read that adds to [Call.Seen], and so waits for the step's
	// earlier calls on the same path.
	InOrder bool

	// Change computes the file's new content from the old, with no effects.
	// The gate uses it to show a diff before anything is written.
	Change func(old File) ([]byte, error)

	// Admit, if it is set, says why Run would refuse a change that can be computed, given [Call.Seen].
	Admit func(old File, seen string) error

	// Removes and From are for a call that deletes the file at Path, or moves the
	// file at From there. Change then only says whether that can be done.
	Removes bool
	From    string

	// Parts are changes that the gate makes in order, in place of Run. It makes none unless all can be computed.
	Parts []Part

	// Command is the shell command that the call runs.
	Command string

	// Access is what the command asks for beyond the sandbox, with paths as the
	// model gave them.
	Access sandbox.Access

	// Sends is text that belay would send to the hosts of Access, for a call that has no
	// command. The gate refuses the call if the text holds a secret or a mask.
	Sends string

	// Contained promises that the call changes files only through commands in the sandbox.
	Contained bool

	// Need says whether the call needs approval.
	Need Need

	// Foreign marks a call that an external agent carries out, while Run waits. It may
	// change any file, and says which besides Path, and how, in Others and Preview.
	Foreign bool
	Others  []string
	Preview string

	// Task and Ask are carried out by the gate, in place of Run.
	Task *Task
	Ask  *Ask

	// Run carries the call out, and returns soon after ctx ends. An error
	// becomes a failed result that the model reads after the call's output.
	Run func(ctx context.Context, call Call) (Result, error)
}

// Part is a call within a call. Rules see a part under its own tool's name, and under the name of the whole call's tool.
type Part struct {
	Tool  Tool
	Input json.RawMessage
}

// File is a file as it stands before a change.
type File struct {
	Path   string // Path is the real path.
	Data   []byte
	Exists bool

	// Files holds the file, and whatever its project says about it, such as its encoding.
	Files sandbox.Files
}

// Task is work for a subagent.
type Task struct {
	Prompt   string
	ReadOnly bool
}

// Ask is a request whose answer is the call's result. The turn parks for it as for an approval.
type Ask struct {
	Kind session.RequestKind
	Text string
}

// Need is a call's own requirement for approval. Deny rules hold whatever it is.
type Need int

// These are the requirements.
const (
	ByPolicy Need = iota
	Never         // The call touches only the session's own things, such as its plan.
	Always        // Only a person's answer or grant, or the mode "all", lets the call run.
)

// Call is what a running action may use.
type Call struct {
	ID      string
	Sandbox sandbox.Sandbox

	// Path is the real path of [Action.Path]: the one that policy judged. From is likewise that of [Action.From].
	Path, From string

	// Access is [Action.Access] with the real paths that policy judged.
	Access sandbox.Access

	// Guarded reports whether a real path under Path would need a verdict of its
	// own to be read, as a credential file does. A search must pass over it.
	// It may be nil.
	Guarded func(path string) bool

	// Seen is the [Result.Seen] of the session's last call that gave one for Path.
	Seen string

	// Output takes text as it is produced, as a terminal would. It is shown live, saved
	// against a crash and cut to a head and a tail, and it begins the call's result.
	Output io.Writer

	// Collect gives a place for output that outlasts the call.
	Collect func() Collector

	// Progress is shown and not kept. It may be nil.
	Progress func(model.Progress)
}

// Collector treats output as [Call.Output] does, for the results of later calls. It is not safe for concurrent use.
type Collector interface {
	io.Writer

	// Take gives what has come since the last time. Until the output has
	// ended, it holds back an end that could be a part of a character or a secret.
	Take(ended bool) string
}

// Result is what a call returns. It counts even beside an error.
type Result struct {
	Text   string // Text follows what was written to [Call.Output]. Past [MaxText] it is cut, and kept whole in a file.
	Images []model.Image

	// Documents are PDFs. Not every model is shown them, so Text must say what to do without.
	Documents []model.Document

	// Seen is a fingerprint of the file at [Call.Path] as the model now knows
	// it, so that a later write can tell whether someone else has changed it.
	Seen string

	// SeenFiles and Diff stand for Seen, Before and After in a call that changed several files. The keys are real paths.
	SeenFiles map[string]string
	Diff      string

	// Before and After are the content of a file that the call replaced whole.
	Before, After []byte

	// Background reports that the call left processes running.
	Background bool
}

// MaxText is the most bytes of a [Result.Text] that reach the model.
const MaxText = 64 << 10

// Typed makes a [Tool.Prepare] that decodes the arguments into In.
func Typed[In any](prepare func(In) (Action, error)) func(json.RawMessage) (Action, error) {
	return func(input json.RawMessage) (Action, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return Action{}, err
		}
		return prepare(in)
	}
}

// Declare describes a tool that takes only the given properties, which are the members of a JSON object.
func Declare(name, description, properties string, required ...string) model.Tool {
	schema := `{"type":"object","properties":{` + properties + `},"required":["` + strings.Join(required, `","`) + `"],"additionalProperties":false}`
	return model.Tool{Name: name, Description: description, Schema: json.RawMessage(schema)}
}

// Checkable reports whether the gate can check arguments against a schema.
// References are left to the tool, since a loop of them would overflow the validator's stack.
func Checkable(schema []byte) bool {
	plain := schema
	if bytes.Contains(schema, []byte(`\u`)) { // An escape could hide a key.
		value, _ := DecodeJSON(schema)
		plain = EncodeJSON(value)
	}
	var parsed jsonschema.Schema
	hasReferences := bytes.Contains(plain, []byte(`"$ref"`)) || bytes.Contains(plain, []byte(`"$dynamicRef"`))
	if hasReferences || json.Unmarshal(schema, &parsed) != nil {
		return false
	}
	_, err := parsed.Resolve(nil)
	return err == nil && slices.Contains([]string{"", "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"}, parsed.Schema)
}

// Masked masks the text of a result and of its error. An error with nothing to mask is returned as it is.
func Masked(result Result, err error, mask func(string) string) (Result, error) {
	result.Text = mask(result.Text)
	if err != nil {
		if text := mask(err.Error()); text != err.Error() {
			err = errors.New(text)
		}
	}
	return result, err
}

// DecodeJSON decodes the first value in data, and keeps every digit of its numbers. It reports whether data is just that value.
func DecodeJSON(data []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil, false
	}
	_, err := decoder.Token()
	return value, errors.Is(err, io.EOF)
}

// EncodeJSON encodes a value that JSON can hold, with its keys in order and with "<" and "&" as they are.
func EncodeJSON(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Such a value always encodes.
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}
