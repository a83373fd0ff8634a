package kit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
)

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`) })

// references lists the secrets that a value names.
func references(value string) (names []string) {
	if strings.Contains(value, "${") {
		for _, found := range reference().FindAllString(value, -1) {
			names = append(names, found[2:len(found)-1])
		}
	}
	return names
}

// Fill puts secrets in place of their names. What a secret holds is never taken for a name.
func Fill(value string, secrets map[string]string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	return reference().ReplaceAllStringFunc(value, func(found string) string { return secrets[found[2:len(found)-1]] })
}

// FillAll is [Fill] for headers or variables.
func FillAll(values, secrets map[string]string) map[string]string {
	filled := make(map[string]string, len(values))
	for name, value := range values {
		filled[name] = Fill(value, secrets)
	}
	return filled
}

// plainPrefix begins the name of a concealed value whose place does not say that it is secret.
const plainPrefix = "BELAY_PLAIN_"

// Masked lists the secrets that are to be masked wherever they turn up. To mask
// a value such as a bucket's name would garble prompts and answers.
func Masked(secrets map[string]string) (values []string) {
	for name, value := range secrets {
		if !strings.HasPrefix(name, plainPrefix) || redact.SecretShape(value) {
			values = append(values, value)
		}
	}
	return values
}

// Named lists the values of the secrets that texts name.
func Named(secrets map[string]string, texts ...string) (values []string) {
	for _, name := range references(strings.Join(texts, " ")) {
		values = append(values, secrets[name])
	}
	return values
}

// Conceal makes a kit safe to store. It moves the key, the values of variables and headers,
// and what looks secret in servers' URLs and arguments, into secrets, which must not be nil.
// Each secret is named for its place, so a request that is sent again supplies the same names. A value that
// already names a secret stays. Afterwards [Kit.Secrets] lists every supplied secret that the kit names.
func (k *Kit) Conceal(secrets map[string]string) {
	c := concealer{secrets: secrets, needed: slices.Clone(k.Secrets)}
	k.Endpoint.Key = c.value(k.Endpoint.Key, "endpoint", "key")
	k.Endpoint.Headers = c.values(k.Endpoint.Headers, "endpoint", "headers")
	k.Tools, k.Servers = slices.Clone(k.Tools), maps.Clone(k.Servers)
	for i := range k.Tools {
		t := &k.Tools[i]
		t.Headers, t.Env = c.values(t.Headers, "tool", t.Name, "headers"), c.values(t.Env, "tool", t.Name, "env")
	}
	for name, entry := range k.Servers {
		k.Servers[name] = c.server(name, entry)
	}
	slices.Sort(c.needed)
	k.Secrets = slices.Compact(c.needed)
}

type concealer struct {
	secrets map[string]string
	needed  []string
}

// need lists the supplied secrets that a text names, and reports whether it names any at all.
func (c *concealer) need(text string) bool {
	names := references(text)
	for _, name := range names {
		if _, supplied := c.secrets[name]; supplied {
			c.needed = append(c.needed, name)
		}
	}
	return len(names) > 0
}

func (c *concealer) value(value string, place ...string) string {
	if c.need(value) || strings.TrimSpace(value) == "" || neverSecret(place[len(place)-1]) {
		return value
	}
	readable := strings.Map(func(r rune) rune {
		if !isWord(r) {
			return '_'
		}
		return r
	}, strings.ToUpper(strings.Join(place, "_")))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", place))
	name := fmt.Sprintf("%.80s_%X", readable, sum[:6])
	if !redact.SecretName(place[len(place)-1]) {
		name = plainPrefix + name
	}
	c.secrets[name] = value
	c.needed = append(c.needed, name)
	return "${" + name + "}"
}

// neverSecret reports whether a name is that of a value which a model must be able to read in a tool's output.
func neverSecret(name string) bool {
	return slices.Contains([]string{
		"ACCEPT", "CONTENT-TYPE", "USER-AGENT", "HOME", "LANG", "NODE_PATH", "PATH", "PYTHONPATH", "TMPDIR", "TZ",
	}, strings.ToUpper(name))
}

func (c *concealer) values(values map[string]string, place ...string) map[string]string {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = c.value(value, append(place, name)...)
	}
	return values
}

func isWord(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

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

// EditorServers is a secret that a kit names if an editor sent its MCP servers. They are
// the person's own, as those of mcp.json are: they run outside the sandbox, and policy judges
// their calls. Only an editor supplies it, so nothing else runs them on a request's terms.
const EditorServers = "EDITOR_MCP_SERVERS"
