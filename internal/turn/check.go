package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// checker works out what a call would touch, and whether it may run. It records nothing and runs nothing.
// It is safe for concurrent use.
type checker struct {
	*Parts
	log     *OwnedLog
	tools   *toolbox
	changes *changes
	writing context.Context

	mu      sync.Mutex
	schemas map[string]*jsonschema.Resolved
}

// check finds a job's tool, checks its arguments and fills in what the call would touch. An error is for the model to read.
func (c *checker) check(j *job) (err error) {
	if j.standIn != nil {
		j.tool = *j.standIn
	} else if j.tool, err = c.tools.find(j.Tool); err != nil {
		return err
	}
	input, err := c.prepare(j)
	if err != nil {
		return err
	}
	if err := c.resolvePaths(j); err != nil {
		return err
	}
	for _, p := range j.action.Parts {
		part := job{Call: state.Call{ID: j.ID, Tool: p.Tool.Name, Input: p.Input}, standIn: &p.Tool, via: j.Tool}
		if err := c.check(&part); err != nil {
			return err
		}
		j.parts = append(j.parts, part)
	}
	access := j.action.Access
	if access.ReadPaths, err = c.resolve(access.ReadPaths); err == nil {
		access.WritePaths, err = c.resolve(access.WritePaths)
	}
	j.request = policy.Request{
		Tool: j.Tool, Via: j.via, Input: input, ReadOnly: j.tool.ReadOnly, Need: j.action.Need,
		Path: j.path, Command: j.action.Command, Access: access,
	}
	return err
}

// prepare has a job's tool turn the arguments into an action, and gives the exact arguments.
func (c *checker) prepare(j *job) (json.RawMessage, error) {
	if j.Malformed != "" {
		return nil, misfit(j.tool, "The call did not run, because its arguments are cut off or not a JSON object: "+bounded(j.Malformed, 400))
	}
	input, err := c.log.exactInput(c.writing, j.Call)
	if err != nil {
		return nil, err
	}
	c.log.learn(string(input))
	// Only the strict check refuses what decoding would turn into U+FFFD.
	if !jsontext.Value(input).IsValid(jsontext.AllowDuplicateNames(true)) && json.Valid(input) {
		return nil, invalid(`the call did not run, because an escape from \ud800 to \udfff in it is only half of a character; write the character itself`)
	}
	if err := c.validate(j.tool, input); err != nil {
		return nil, misfit(j.tool, err.Error())
	}
	j.action, err = j.tool.Prepare(input)
	switch _, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); {
	case isWrongType:
		return nil, misfit(j.tool, err.Error())
	case err != nil:
		return nil, invalid(err.Error())
	}
	return input, nil
}

func (c *checker) resolvePaths(j *job) (err error) {
	if j.path, err = c.locate(*j, j.action.Path); err != nil {
		return err
	}
	if j.others, err = c.resolve(j.action.Others); err != nil || j.action.From == "" {
		return err
	}
	j.from, err = c.locate(*j, j.action.From)
	j.others = append(j.others, j.from)
	return err
}

// locate gives the real path that the model means by a path. A tool may correct a slip in the spelling, but not
// if the call has a hook, which sees the path as the model typed it. The call's error then gives the right spelling.
func (c *checker) locate(j job, path string) (real string, err error) {
	if path != "" {
		real, err = c.Sandbox.Resolve(path)
	}
	isHooked := c.Hooks.has(cmp.Or(j.via, j.Tool), session.BeforeCall, session.OnApproval, session.AfterCall)
	if err != nil || j.action.Locate == nil || isHooked {
		return real, err
	}
	return j.action.Locate(c.Sandbox, real), nil
}

func invalid(problem string) error {
	return fmt.Errorf("invalid_tool_arguments: %s", bounded(problem, 2000))
}

// maxSchemaShown bounds the schema that an error repeats.
const maxSchemaShown = 4 << 10

// misfit is the error for arguments of the wrong form. It shows the schema.
func misfit(tl tool.Tool, problem string) error {
	return fmt.Errorf("%w\nThe schema of %s is: %s", invalid(problem), tl.Name, bounded(string(tl.Schema), maxSchemaShown))
}

func (c *checker) resolve(paths []string) (resolved []string, _ error) {
	for _, path := range paths {
		path, err := c.Sandbox.Resolve(path)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

func (c *checker) validate(tl tool.Tool, input json.RawMessage) error {
	if tl.Unchecked {
		return nil
	}
	schema, err := c.compile(tl.Schema)
	if err != nil {
		return fmt.Errorf("the schema of %s is broken: %w", tl.Name, err)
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
		return errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return nil
}

// compile compiles each schema only once.
func (c *checker) compile(text json.RawMessage) (_ *jsonschema.Resolved, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schemas[string(text)] == nil {
		var parsed jsonschema.Schema
		if err = json.Unmarshal(text, &parsed); err == nil {
			c.schemas[string(text)], err = parsed.Resolve(nil)
		}
	}
	return c.schemas[string(text)], err
}
