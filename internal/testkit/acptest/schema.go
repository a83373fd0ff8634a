package acptest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// message identifies a type of message. The name of its definition ends with its kind.
type message struct {
	method, kind string
	from         Side
}

type schema struct {
	names map[message]string // names holds the name of each message's definition.

	// byName has a property for each definition, so that all the definitions are resolved only once.
	byName *jsonschema.Resolved
}

var sdkSchemas = sync.OnceValues(func() ([]*schema, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk").Output()
	if err != nil {
		return nil, fmt.Errorf("find the ACP SDK: %w", err)
	}
	dir := filepath.Join(strings.TrimSpace(string(out)), "schema")
	return loadSchemas(filepath.Join(dir, "schema.json"), filepath.Join(dir, "schema.unstable.json"))
})

func loadSchemas(files ...string) (schemas []*schema, _ error) {
	for _, file := range files {
		s, err := loadSchema(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		schemas = append(schemas, s)
	}
	return schemas, nil
}

func loadSchema(file string) (*schema, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var whole jsonschema.Schema
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	s := &schema{names: map[message]string{}}
	root := jsonschema.Schema{Defs: whole.Defs, Properties: map[string]*jsonschema.Schema{"Error": {Ref: "#/$defs/Error"}}}
	for name, def := range whole.Defs {
		for _, m := range defines(name, def) {
			s.names[m], root.Properties[name] = name, &jsonschema.Schema{Ref: "#/$defs/" + name}
		}
	}
	s.byName, err = root.Resolve(nil)
	return s, err
}

// defines lists the messages that a definition describes. The definition's x-side is the side that serves the method.
func defines(name string, def *jsonschema.Schema) (messages []message) {
	method, _ := def.Extra["x-method"].(string)
	server, _ := def.Extra["x-side"].(string)
	for _, kind := range []string{"Request", "Response", "Notification"} {
		for _, from := range []Side{Agent, Client} {
			sends := server == "protocol" || (Side(server) == from) == (kind == "Response")
			if method != "" && strings.HasSuffix(name, kind) && sends {
				messages = append(messages, message{method, kind, from})
			}
		}
	}
	return messages
}

func (s *schema) validate(name string, body json.RawMessage) error {
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return fmt.Errorf("it has no %s: %w", name, err)
	}
	if err := s.byName.Validate(map[string]any{name: value}); err != nil {
		return fmt.Errorf("it is no %s: %.2000s", name, err.Error())
	}
	return nil
}
