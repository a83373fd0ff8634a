package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
)

// minSecret keeps a value such as "true" from being masked wherever it stands.
const minSecret = 8

// masker gives a request's secrets Agenta's placeholder on the way out. Most
// secrets arrive masked by the log, and the short ones arrive as they are.
type masker struct {
	targets  []string // The longest comes first.
	replacer *strings.Replacer
}

// newMasker takes the function that makes a redactor with the log's masks.
func newMasker(secrets []string, logs func(values ...string) *redact.Redactor) *masker {
	placeholders := map[string]string{}
	for _, secret := range secrets {
		if runes := []rune(secret); len(runes) >= minSecret {
			placeholder := "[ag:redacted:secret:" + string(runes[len(runes)-4:]) + "]"
			placeholders[secret], placeholders[logs(secret).Text(secret)] = placeholder, placeholder
		}
	}
	m := &masker{targets: slices.SortedFunc(maps.Keys(placeholders), func(a, b string) int { return cmp.Compare(len(b), len(a)) })}
	var pairs []string
	for _, target := range m.targets {
		pairs = append(pairs, target, placeholders[target])
	}
	m.replacer = strings.NewReplacer(pairs...)
	return m
}

// withParts adds what is secret by itself: the token in "SCHEME TOKEN", and the password in a URL.
func withParts(secrets []string) []string {
	for _, secret := range secrets {
		if words := strings.Fields(secret); len(words) == 2 {
			secrets = append(secrets, words[1])
		} else if u, err := url.Parse(secret); err == nil {
			if password, ok := u.User.Password(); ok {
				secrets = append(secrets, password)
			}
		}
	}
	return secrets
}

func (m *masker) text(s string) string { return m.replacer.Replace(s) }

// streamed masks streamed text, less an end that could begin a secret.
func (m *masker) streamed(s string) (masked, rest string) {
	for i := 0; i < len(s); {
		step := 1
		for _, target := range m.targets {
			if strings.HasPrefix(s[i:], target) {
				step = len(target)
				break
			}
			if strings.HasPrefix(target, s[i:]) {
				return m.text(s[:i]), s[i:]
			}
		}
		i += step
	}
	return m.text(s), ""
}

func (m *masker) json(input json.RawMessage) json.RawMessage {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	if m.text(string(input)) == string(input) || decoder.Decode(&value) != nil {
		return input
	}
	return encode(m.value(value))
}

func (m *masker) value(v any) any {
	switch v := v.(type) {
	case string:
		return m.text(v)
	case []any:
		for i := range v {
			v[i] = m.value(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = m.value(v[key])
		}
	}
	return v
}
