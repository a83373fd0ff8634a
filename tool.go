package belay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Tool is a Go function that the model can call. Make one with [NewTool].
type Tool struct {
	tool tool.Tool
	err  error // Open reports this.
}

// ToolOptions describes a tool.
type ToolOptions struct {
	Name        string // Name is a letter or "_", then up to 63 letters, digits, "_" and "-".
	Description string // The model reads this.

	// ReadOnly promises that the function has no side effects. Its calls then
	// run in parallel and are repeated after a crash, and no mode asks about
	// them. Any other function runs at most once for each call.
	ReadOnly bool

	// Need says whether its calls need approval. For that to depend on the
	// arguments, give the input type a method "Need() belay.Need" instead.
	Need Need
}

// Need is a tool's own requirement for approval. Ask and deny rules hold
// whatever it is.
type Need int

// These are the requirements.
const (
	NeedByPolicy = Need(tool.ByPolicy)
	NeedNever    = Need(tool.Never)
	NeedAlways   = Need(tool.Always) // NeedAlways asks even if a rule allows the call, unless the mode is "all" or a grant covers it.
)

// NewTool makes a tool of a function. In must be a struct or a map: its schema
// is inferred, with descriptions from `jsonschema` tags and fields optional if
// they are omitempty or omitzero, and arguments are checked against it. The
// model gets a string Out as it is, any other as JSON, and an error as a failed
// result. The function should return soon after its context ends.
//
// [Open] reports a name or a type that will not do.
func NewTool[In, Out any](opts ToolOptions, run func(context.Context, In) (Out, error)) Tool {
	schema, err := schemaOf[In]()
	return Tool{err: err, tool: tool.Tool{
		Tool:     model.Tool{Name: opts.Name, Description: opts.Description, Schema: schema},
		ReadOnly: opts.ReadOnly,
		Prepare: tool.Typed(func(in In) (tool.Action, error) {
			need := opts.Need
			if own, ok := any(&in).(interface{ Need() Need }); ok {
				need = own.Need()
			}
			return tool.Action{Need: tool.Need(need), Run: func(ctx context.Context, _ tool.Call) (tool.Result, error) {
				out, err := run(ctx, in)
				if err != nil {
					return tool.Result{}, err
				}
				if text, ok := any(out).(string); ok {
					return tool.Result{Text: text}, nil
				}
				data, err := json.Marshal(out)
				return tool.Result{Text: string(data)}, err
			}}, nil
		}),
	}}
}

func schemaOf[In any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, err
	}
	if schema.Type != "object" {
		return nil, errors.New("its input must be a struct or a map")
	}
	return json.Marshal(schema)
}

func unwrap(tools []Tool) ([]tool.Tool, error) {
	portable := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`) // Every provider accepts these names.
	names := map[string]bool{}
	var inner []tool.Tool
	for _, t := range tools {
		name, err := t.tool.Name, t.err
		if !portable.MatchString(name) {
			err = errors.New(`a name is a letter or "_", then up to 63 letters, digits, "_" and "-"`)
		} else if names[name] {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("%w tool %q: %w", session.ErrInvalid, name, err)
		}
		names[name] = true
		inner = append(inner, t.tool)
	}
	return inner, nil
}
