package acpagent

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/settings/kit"
)

// servers are an editor's MCP servers, as a kit that is safe to store and its secrets.
type servers struct {
	kit      json.RawMessage // kit is nil if there are no servers.
	secrets  map[string]string
	problems []string // They say why servers are left out.
}

// newServers leaves out a server that is invalid, which should not cost the person their
// session, and a server whose name the config has, which is most likely the same server.
func newServers(given []acp.McpServer, configured []string) servers {
	s := servers{secrets: map[string]string{kit.EditorServers: ""}}
	all := kit.Kit{Servers: map[string]json.RawMessage{}, Secrets: []string{kit.EditorServers}}
	for _, server := range given {
		name, entry, held := entryOf(server)
		supplied := maps.Clone(held)
		one := kit.Kit{Servers: map[string]json.RawMessage{name: entry}}
		one.Conceal(supplied)
		switch _, err := one.ParseServers(supplied, "/"); {
		case err != nil:
			s.problems = append(s.problems, fmt.Sprintf("the editor's MCP server %q is left out: %v", name, err))
		case all.Servers[name] != nil:
			s.problems = append(s.problems, fmt.Sprintf("the editor has two MCP servers named %q, and the second is left out", name))
		case !slices.Contains(configured, name):
			all.Servers[name] = entry
			maps.Copy(s.secrets, held)
		}
	}
	if len(all.Servers) > 0 {
		all.Conceal(s.secrets)
		s.kit, _ = json.Marshal(all) // Its entries have just been encoded.
	}
	return s
}

// entryOf puts a server in the form of mcpServers, and gives the secrets that it then names.
func entryOf(server acp.McpServer) (name string, entry json.RawMessage, secrets map[string]string) {
	fields, secrets := map[string]any{}, map[string]string{}
	// A secret is named for its place, so that a parked turn never gives it to another server.
	hide := func(value string, place ...any) string {
		secret := fmt.Sprintf("EDITOR_VALUE_%.6X", sha256.Sum256(fmt.Appendln(nil, plainName(name), place)))
		secrets[secret] = value
		return "${" + secret + "}"
	}
	// A kit takes "${" for a reference, except in what a secret holds.
	literal := func(value string, place ...any) string {
		if strings.Contains(value, "${") {
			return hide(value, place...)
		}
		return value
	}
	remote := func(kind, address string, headers []acp.HttpHeader) {
		values := map[string]string{}
		for _, h := range headers {
			values[h.Name] = literal(h.Value, "header", h.Name)
		}
		// The host must stay in the kit, so that the kit says where its secrets go.
		if parts := strings.SplitN(address, "/", 4); len(parts) == 4 && mayHoldKey(parts[3]) {
			address = strings.Join(parts[:3], "/") + "/" + hide(parts[3], "url")
		}
		fields["type"], fields["url"], fields["headers"] = kind, address, values
	}
	switch {
	case server.Http != nil:
		name = server.Http.Name
		remote("http", server.Http.Url, server.Http.Headers)
	case server.Sse != nil:
		name = server.Sse.Name
		remote("sse", server.Sse.Url, server.Sse.Headers)
	case server.Stdio != nil:
		name = server.Stdio.Name
		args, env := []string{}, map[string]string{}
		for i, arg := range server.Stdio.Args {
			args = append(args, literal(arg, "arg", i))
		}
		for _, v := range server.Stdio.Env {
			env[v.Name] = literal(v.Value, "env", v.Name)
		}
		fields["command"], fields["args"], fields["env"] = literal(server.Stdio.Command, "command"), args, env
	}
	entry, _ = json.Marshal(fields) // The fields hold only text.
	return plainName(name), entry, secrets
}

// mayHoldKey reports whether a path has room for a key. Hosted servers put their keys there, under no name that gives them away.
func mayHoldKey(path string) bool {
	const shortest = 16
	return strings.ContainsAny(path, "?$") || slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return len(part) >= shortest })
}

// plainName makes a label, such as "My Server", fit in the names of tools.
func plainName(label string) string {
	const longest = 32
	name := strings.Join(strings.FieldsFunc(label, func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}), "_")
	return cmp.Or(strings.TrimRight(name[:min(len(name), longest)], "_"), "editor")
}
