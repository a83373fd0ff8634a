package kit

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
)

// server conceals the secrets in a server's entry. It leaves an entry of the wrong shape for [Kit.Check] to refuse.
func (c *concealer) server(name string, entry json.RawMessage) json.RawMessage {
	c.need(string(entry))
	return rewrite(entry, func(fields map[string]json.RawMessage) map[string]json.RawMessage {
		for field, data := range fields {
			switch strings.ToLower(field) {
			case "env", "headers":
				fields[field] = rewrite(data, func(values map[string]json.RawMessage) map[string]json.RawMessage {
					for key, value := range values {
						values[key] = rewrite(value, func(text string) string { return c.value(text, "server", name, field, key) })
					}
					return values
				})
			case "url", "serverurl", "httpurl":
				fields[field] = rewrite(data, func(address string) string { return c.url(address, name) })
			case "args":
				fields[field] = rewrite(data, func(args []json.RawMessage) []json.RawMessage { return c.args(args, name) })
			}
		}
		return fields
	})
}

// rewrite changes JSON that is a T, and leaves any other JSON as it is.
func rewrite[T any](data json.RawMessage, change func(T) T) json.RawMessage {
	var value T
	if json.Unmarshal(data, &value) != nil {
		return data
	}
	data, _ = json.Marshal(change(value)) // The value has just been read from JSON.
	return data
}

// part conceals the nth piece of a URL or a command line, if its name or its shape says that it is secret.
func (c *concealer) part(name, value, server, where string, n int) string {
	if !redact.SecretName(name) && !redact.SecretShape(value) {
		return value
	}
	return c.value(value, "server", server, where, fmt.Sprint(n), "secret")
}

// url conceals the secrets in a URL. The host stays, so that the kit shows where its secrets go.
func (c *concealer) url(address, server string) string {
	address, query, asks := strings.Cut(address, "?")
	segments := strings.Split(address, "/")
	for i, segment := range segments {
		const host = 2
		if at := strings.LastIndex(segment, "@"); i == host && at >= 0 {
			user, password, found := strings.Cut(segment[:at], ":")
			if found {
				segments[i] = user + ":" + c.part("password", password, server, "path", i) + segment[at:]
			}
		} else if i > host {
			segments[i] = c.part("", segment, server, "path", i)
		}
	}
	address = strings.Join(segments, "/")
	if !asks {
		return address
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			pairs[i] = name + "=" + c.part(name, value, server, "query", i)
		}
	}
	return address + "?" + strings.Join(pairs, "&")
}

// args conceals the secrets in arguments of the forms "--flag VALUE", "NAME=VALUE" and "Header: VALUE".
func (c *concealer) args(args []json.RawMessage, server string) []json.RawMessage {
	flag := ""
	for i := range args {
		args[i] = rewrite(args[i], func(arg string) string {
			name := flag
			flag = ""
			if strings.HasPrefix(arg, "-") {
				name = ""
			}
			at := strings.IndexAny(arg, "=:")
			switch {
			case at < 0 && strings.HasPrefix(arg, "--"):
				flag = arg
				return arg
			case at > 0 && !redact.SecretName(name) && plainName(arg[:at], maxName) && redact.SecretName(arg[:at]):
				value := strings.TrimLeft(arg[at+1:], " ")
				return strings.TrimSuffix(arg, value) + c.part(arg[:at], value, server, "args", i)
			}
			return c.part(name, arg, server, "args", i)
		})
	}
	return args
}
