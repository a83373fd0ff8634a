package turn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// check finds a job's tool, checks its arguments and fills in what it would do.
// An error is for the model to read.
func (t *turn) check(j *job) error {
	if j.standIn != nil {
		j.tool = *j.standIn
	} else if i := slices.IndexFunc(t.tools, func(tl tool.Tool) bool { return tl.Name == j.Tool }); i >= 0 {
		j.tool = t.tools[i]
	} else {
		var names []string
		for _, tl := range t.tools {
			if !tl.Unlisted {
				names = append(names, tl.Name)
			}
		}
		return fmt.Errorf("unknown_tool: There is no tool named %.100q. The tools are: %s", j.Tool, bounded(strings.Join(names, ", "), 4000))
	}
	if j.Malformed != "" {
		return misfit(j.tool, "The call did not run, because its arguments are cut off or not a JSON object: "+bounded(j.Malformed, 400))
	}
	input, err := t.log.exactInput(t.writing, j.Call)
	if err != nil {
		return err
	}
	t.log.learn(string(input))
	// The strict check alone refuses what decoding would turn into U+FFFD.
	if !jsontext.Value(input).IsValid(jsontext.AllowDuplicateNames(true)) && json.Valid(input) {
		return invalid(errors.New(`the call did not run, because an escape from \ud800 to \udfff in it is only half of a character; write the character itself`))
	}
	if err := t.schemas.validate(j.tool, input); err != nil {
		return misfit(j.tool, err.Error())
	}
	j.action, err = j.tool.Prepare(input)
	if _, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); isWrongType {
		return misfit(j.tool, err.Error())
	} else if err != nil {
		return invalid(err)
	}
	if j.action.Path != "" {
		if j.path, err = t.Sandbox.Resolve(j.action.Path); err != nil {
			return err
		}
	}
	j.path = t.locate(*j, j.path)
	if j.others, err = t.resolve(j.action.Others); err != nil {
		return err
	}
	if j.action.From != "" {
		if j.from, err = t.Sandbox.Resolve(j.action.From); err != nil {
			return err
		}
		j.from = t.locate(*j, j.from)
		j.others = append(j.others, j.from)
	}
	if err := t.checkParts(j); err != nil {
		return err
	}
	j.request = policy.Request{
		Tool: j.Tool, Via: j.via, Input: input, ReadOnly: j.tool.ReadOnly, Need: j.action.Need,
		Path: j.path, Command: j.action.Command, Access: j.action.Access,
	}
	access := &j.request.Access
	if access.ReadPaths, err = t.resolve(access.ReadPaths); err == nil {
		access.WritePaths, err = t.resolve(access.WritePaths)
	}
	return err
}

// locate gives the real path that a job means by one that it names. A hook sees a path as the model
// typed it, so a call that has one gets no look-alike. Its error gives the right spelling instead.
func (t *turn) locate(j job, real string) string {
	isHooked := func(on session.HookPoint) bool { return t.hooked(on, cmp.Or(j.via, j.Tool)) }
	if j.action.Locate == nil || slices.ContainsFunc([]session.HookPoint{session.BeforeCall, session.OnApproval, session.AfterCall}, isHooked) {
		return real
	}
	return j.action.Locate(t.Sandbox, real)
}

func invalid(err error) error {
	return fmt.Errorf("invalid_tool_arguments: %s", bounded(err.Error(), 2000))
}

// maxSchemaShown bounds the schema that an error repeats.
const maxSchemaShown = 4 << 10

// misfit is the error for arguments of the wrong form, and gives the right one.
func misfit(tl tool.Tool, problem string) error {
	return fmt.Errorf("%w\nThe schema of %s is: %s", invalid(errors.New(problem)), tl.Name, bounded(string(tl.Schema), maxSchemaShown))
}

func (t *turn) resolve(paths []string) (resolved []string, _ error) {
	for _, path := range paths {
		path, err := t.Sandbox.Resolve(path)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

// schemas compiles each tool's schema when it is first needed.
type schemas map[string]*jsonschema.Resolved

func (s schemas) validate(tl tool.Tool, input json.RawMessage) error {
	if tl.Unchecked {
		return nil
	}
	schema := s[string(tl.Schema)]
	if schema == nil {
		var parsed jsonschema.Schema
		err := json.Unmarshal(tl.Schema, &parsed)
		if err == nil {
			schema, err = parsed.Resolve(nil)
		}
		if err != nil {
			return fmt.Errorf("the schema of %s is broken: %w", tl.Name, err)
		}
		s[string(tl.Schema)] = schema
	}
	var args map[string]any
	if err := json.Unmarshal(input, &args); err != nil {
		return err
	}
	// Models often write null for an optional field that they mean to leave out.
	maps.DeleteFunc(args, func(name string, value any) bool {
		return value == nil && !slices.Contains(schema.Schema().Required, name)
	})
	if err := schema.Validate(args); err != nil {
		return fmt.Errorf("%s", strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return nil
}
