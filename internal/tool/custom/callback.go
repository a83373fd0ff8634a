package custom

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
)

// callback is one call of a tool that the caller serves over HTTP.
type callback struct {
	kit.Tool
	context object
}

func (c callback) run(ctx context.Context, id string, args object) (string, error) {
	c.dropEphemeral(args)
	if err := c.bind(args, c.Bindings); err != nil {
		return "", err
	}
	if c.Direct != nil {
		return c.direct(ctx, args)
	}
	function := object{"name": cmp.Or(c.Ref, c.Name), "arguments": args}
	body, err := c.send(ctx, http.MethodPost, c.URL, object{"data": object{"id": id, "type": "function", "function": function}})
	if err != nil {
		return "", err
	}
	reply := decode(body)
	content, status := reply.at("call", "data")["content"], reply.at("call", "status")
	switch {
	case status["code"] == "STATUS_CODE_ERROR":
		return text(content), failure("the tool failed", status["message"])
	case content == nil:
		return string(body), nil
	}
	return text(content), nil
}

func failure(what string, detail any) error {
	if text(detail) == "" {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %.2000s", what, text(detail))
}

// dropEphemeral takes out the arguments that are notes for a person. Models also put them one level down,
// where they are dropped if the schema shows that they are no real field.
func (c callback) dropEphemeral(args object) {
	properties := decode(c.Schema).at("properties")
	for _, name := range c.Ephemeral {
		delete(args, name)
		for key := range args {
			fields := properties.at(key, "properties")
			_, declared := fields[name]
			isNote := !declared || fields.at(name)["x-ag-ephemeral"] == true
			if fields != nil && isNote {
				delete(args.at(key), name)
			}
		}
	}
}

// bind copies values from the run's context into o. It fails if the context lacks one, since a value from the model must never stand in.
func (c callback) bind(o object, bindings map[string]string) error {
	for _, path := range slices.Sorted(maps.Keys(bindings)) {
		value, found := c.context.get(strings.TrimPrefix(bindings[path], kit.ContextPrefix))
		if !found {
			return fmt.Errorf("the run's context has no %s, which %s is bound to", bindings[path], path)
		}
		o.set(path, value)
	}
	return nil
}

// direct calls an endpoint itself. The fixed body overrides the arguments, and the bindings override both.
func (c callback) direct(ctx context.Context, args object) (string, error) {
	body := args
	if c.Direct.ArgsInto != "" {
		body = object{}
		body.set(c.Direct.ArgsInto, map[string]any(args))
	}
	body.merge(decode(c.Direct.Body))
	if err := c.bind(body, c.Direct.Context); err != nil {
		return "", err
	}
	path, err := fillPath(c.Direct.Path, body)
	if err != nil {
		return "", err
	}
	address, err := c.DirectURL(path)
	if err != nil {
		return "", err
	}
	reply, err := c.send(ctx, c.Direct.Method, address, body)
	return string(reply), err
}

// fillPath moves the values of a path's parameters out of the body.
func fillPath(path string, body object) (_ string, err error) {
	var names []string
	path = regexp.MustCompile(`\{[A-Za-z_][\w.-]*\}`).ReplaceAllStringFunc(path, func(parameter string) string {
		name := parameter[1 : len(parameter)-1]
		value, _ := body.get(name)
		switch value.(type) {
		case string, json.Number, bool:
		default:
			value = nil
		}
		names = append(names, name)
		if text(value) == "" {
			err = fmt.Errorf("%s must be given, as text or a number", name)
		}
		return strings.ReplaceAll(url.QueryEscape(text(value)), "+", "%20") // This form is safe in a path and in a query.
	})
	for _, name := range names {
		holder, key := body.holder(name)
		delete(holder, key)
	}
	return path, err
}

// send makes one request. It follows no redirect, which could take the headers elsewhere.
func (c callback) send(ctx context.Context, method, address string, body object) ([]byte, error) {
	var data []byte
	if method == http.MethodPost || method == http.MethodPut {
		data = []byte(text(body))
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if kind := text(c.context.at("run")["kind"]); kind != "" {
		req.Header.Set("X-Agenta-Run-Kind", kind)
	}
	for name, value := range c.Headers {
		req.Header.Set(name, value)
	}
	resp, err := outbound.Transport().RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("the callback failed: %w", err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch {
	case resp.StatusCode/100 != 2:
		return nil, failure(fmt.Sprint("the callback answered HTTP ", resp.StatusCode), decode(reply)["detail"])
	case err != nil:
		return nil, fmt.Errorf("the callback's answer was cut off: %w", err)
	case len(reply) > maxReply:
		return nil, errTooLong
	}
	return reply, nil
}

// object is a JSON object whose numbers keep their digits.
type object map[string]any

// decode gives an empty object for data that holds no object.
func decode(data []byte) object {
	value, _ := tool.DecodeJSON(data)
	if o, ok := value.(map[string]any); ok {
		return o
	}
	return object{}
}

// at gives the object under these keys, or nil.
func (o object) at(keys ...string) object {
	for _, key := range keys {
		o, _ = o[key].(map[string]any)
	}
	return o
}

// holder gives the object, or nil, that would hold the last key of a dotted path.
func (o object) holder(path string) (object, string) {
	keys := strings.Split(path, ".")
	return o.at(keys[:len(keys)-1]...), keys[len(keys)-1]
}

func (o object) get(path string) (value any, found bool) {
	holder, key := o.holder(path)
	value, found = holder[key]
	return value, found
}

// set stores a value at a dotted path, and replaces whatever is in the way.
func (o object) set(path string, value any) {
	key, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		o[key] = value
		return
	}
	if o.at(key) == nil {
		o[key] = map[string]any{}
	}
	o.at(key).set(rest, value)
}

// merge merges another object into o, and the other's values win.
func (o object) merge(over object) {
	for key, value := range over {
		if o.at(key) != nil && over.at(key) != nil {
			o.at(key).merge(over.at(key))
		} else {
			o[key] = value
		}
	}
}

// text gives a string as it is, null as nothing, and anything else as JSON.
func text(value any) string {
	if s, ok := value.(string); ok || value == nil {
		return s
	}
	return string(tool.EncodeJSON(value))
}
