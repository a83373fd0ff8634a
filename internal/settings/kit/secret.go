package kit

import (
	"crypto/sha256"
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
