// Package schema compiles the JSON Schema that a turn's answer must fit, and
// refuses a schema that is not safe to validate with. It fetches nothing that a schema refers to.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/session"
)

// Compile reads an output schema. It gives nil for a session that has none.
func Compile(text string) (*jsonschema.Resolved, error) {
	if text == "" {
		return nil, nil
	}
	resolved, err := resolve([]byte(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w output schema: %w", session.ErrInvalid, err)
	}
	return resolved, nil
}

func resolve(data []byte) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	refs := refCheck{done: map[uintptr]bool{}}
	if err := json.Unmarshal(data, &refs.root); err != nil {
		return nil, err
	}
	if err := errors.Join(json.Unmarshal(data, &schema), refs.walk(refs.root, true)); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	// Resolve lets through a dialect that Validate then refuses.
	if err := resolved.Validate(nil); err != nil && strings.Contains(err.Error(), "cannot validate version") {
		return nil, err
	}
	return resolved, nil
}

// refCheck refuses a schema that leads back to itself without going into the
// value. Validating that would overflow the stack, which ends the process.
type refCheck struct {
	root any
	done map[uintptr]bool // The key is a schema's address. The value is false while that schema is being followed.
}

func (c refCheck) walk(node any, top bool) (err error) {
	children, _ := node.([]any)
	if schema, ok := node.(map[string]any); ok {
		_, dynamic := schema["$dynamicRef"].(string)
		if _, based := schema["$id"].(string); dynamic || based && !top {
			return errors.New("$dynamicRef, and $id below the top, are not supported")
		}
		children, err = slices.Collect(maps.Values(schema)), c.follow(schema)
	}
	for _, child := range children {
		if err == nil {
			err = c.walk(child, false)
		}
	}
	return err
}

func (c refCheck) follow(node any) error {
	schema, ok := node.(map[string]any)
	if !ok {
		return nil
	}
	id := reflect.ValueOf(schema).Pointer()
	done, met := c.done[id]
	if done {
		return nil
	}
	if met {
		return errors.New("a $ref leads back to itself")
	}
	c.done[id] = false
	next := []any{schema["not"], schema["if"], schema["then"], schema["else"]}
	for _, key := range []string{"allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"} {
		list, _ := schema[key].([]any)
		table, _ := schema[key].(map[string]any)
		next = slices.AppendSeq(append(next, list...), maps.Values(table))
	}
	if ref, ok := schema["$ref"].(string); ok {
		pointer, err := url.PathUnescape(ref)
		if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
			return fmt.Errorf(`$ref %q is not supported: write one like "#/$defs/name"`, ref)
		}
		next = append(next, atPointer(c.root, pointer))
	}
	for _, node := range next {
		if err := c.follow(node); err != nil {
			return err
		}
	}
	c.done[id] = true
	return nil
}

func atPointer(node any, pointer string) any {
	for _, key := range strings.Split(pointer, "/")[1:] {
		list, _ := node.([]any)
		table, _ := node.(map[string]any)
		node = table[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			node = list[i]
		}
	}
	return node
}
