package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Env is an environment as a value, so that belay never reads its own by
// accident or changes it.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// first returns the first of some variables that is not blank. It trims the
// value, since an env file that was saved on Windows leaves a carriage return.
func (e Env) first(names ...string) (name, value string) {
	for _, name := range names {
		if value := strings.TrimSpace(e.Get(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

// value returns the first of some variables that is not blank, or "".
func (e Env) value(names ...string) string {
	_, value := e.first(names...)
	return value
}

func isVariableName(text string) bool { return regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(text) }

// Pairs reads a list such as "a=1,b=two%20words", the form of OpenTelemetry's variables.
func Pairs(list string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		if key = strings.TrimSpace(key); ok && key != "" {
			pairs[key] = strings.TrimSpace(value)
		}
	}
	return pairs
}

const otlpHeaders, otlpTracesHeaders = "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"

// secretVariables lists the variables whose values are belay's own secrets.
func secretVariables() []string {
	return slices.Concat(settings.OwnSecrets(), []string{daytonaKey, otlpHeaders, otlpTracesHeaders}, keyVariables())
}

// IsSecretVariable reports whether a variable is one of those from which belay takes its own secrets.
func IsSecretVariable(name string) bool { return slices.Contains(secretVariables(), name) }

// Secrets returns the provider keys, belay's tokens and the credentials for its collector.
func (e Env) Secrets() (values []string) {
	for _, name := range secretVariables() {
		values = append(values, e.value(name))
	}
	for _, list := range []string{otlpHeaders, otlpTracesHeaders} {
		for name, value := range Pairs(e.Get(list)) {
			values = append(values, redact.FromHeader(name, value)...)
			if len(value) >= 20 {
				values = append(values, value) // Vendors put keys in headers with names such as x-honeycomb-team.
			}
		}
	}
	return values
}

// Mask masks the environment's secrets, and any that can be told by their shape.
func (e Env) Mask(text string) string {
	return redact.New(append(e.Secrets(), redact.FromEnv(e)...)...).Text(text)
}

// Without returns the environment less belay's own secrets, and less any
// variable that holds a copy of one of the given secrets.
func (e Env) Without(secrets []string) Env {
	names := secretVariables()
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		key, value, _ := strings.Cut(entry, "=")
		// A short secret is a dummy, such as "x", that any value might hold.
		holds := func(secret string) bool { return len(secret) >= 12 && strings.Contains(value, secret) }
		return slices.Contains(names, key) || slices.ContainsFunc(secrets, holds)
	})
}

// Expand fills in ${NAME} and ${NAME:-default}, and also gives the values that came from variables.
func (e Env) Expand(text string) (expanded string, used []string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil, nil
	}
	expanded = regexp.MustCompile(`\$\{[^{}]+\}`).ReplaceAllStringFunc(text, func(reference string) string {
		name, fallback, optional := strings.Cut(reference[2:len(reference)-1], ":-")
		value := e.value(name)
		if value != "" {
			used = append(used, value)
		} else if !optional {
			err = fmt.Errorf("the variable %s is not set", name)
		}
		return cmp.Or(value, fallback)
	})
	return expanded, used, err
}

// settings reads the variables that stand for settings.
func (e Env) settings() (l settings.Layer, _ error) {
	for _, s := range settings.Table {
		if s.Variable == "" || e.value(s.Variable) == "" {
			continue
		}
		if err := s.SetFlag(&l, e.value(s.Variable)); err != nil {
			return l, fmt.Errorf("%w %s: %w", session.ErrInvalid, s.Variable, err)
		}
		if err := l.Check(s.Variable); err != nil {
			return l, err
		}
	}
	return l, nil
}

// Paths says where belay keeps things.
type Paths struct {
	Home   string // Home holds the sessions and other state.
	Config string // Config holds config.toml and the user's AGENTS.md.
}

// FindPaths uses the given home, else BELAY_HOME, else the platform's folders.
func FindPaths(home string, env Env) (Paths, error) {
	if home = cmp.Or(home, env.Get("BELAY_HOME")); home != "" {
		home, err := filepath.Abs(home)
		return Paths{home, home}, err
	}
	user := env.Get("HOME")
	if !filepath.IsAbs(user) {
		return Paths{}, errors.New("there is nowhere to keep sessions: set BELAY_HOME or HOME")
	}
	folder := func(variable, fallback string) string {
		if dir := env.Get(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "belay")
		}
		if runtime.GOOS == "darwin" {
			fallback = "Library/Application Support"
		}
		return filepath.Join(user, fallback, "belay")
	}
	return Paths{folder("XDG_DATA_HOME", ".local/share"), folder("XDG_CONFIG_HOME", ".config")}, nil
}

// WithoutCredentials gives what commands may have of the environment.
func (e Env) WithoutCredentials() (kept Env) {
	var secrets []string
	for _, v := range e.Variables() {
		secrets = append(secrets, v.Secrets()...)
	}
	for _, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		if isAddress(name) {
			value = withoutLogin(name, value)
		}
		switch {
		case !redact.IsCredential(name, value) && !holdsCopy(value, secrets):
			kept = append(kept, name+"="+value)
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_"): // Git fails if one of its numbered settings is missing.
			kept = append(kept, name+"=")
		case strings.HasPrefix(name, "GIT_CONFIG_KEY_"):
			kept = append(kept, name+"=belay.withheld")
		}
	}
	return kept
}

// holdsCopy passes over short secrets and lists of paths, which may hold the same word by chance.
func holdsCopy(value string, secrets []string) bool {
	const shortest = 12
	return !strings.HasPrefix(value, "/") && slices.ContainsFunc(secrets, func(secret string) bool {
		return len(secret) >= shortest && strings.Contains(value, secret)
	})
}

// isAddress reports whether a variable is better given without its login than withheld.
// Without the address of its index, a package manager would install from the public one.
func isAddress(name string) bool {
	return slices.ContainsFunc([]string{"PROXY", "INDEX", "REGISTR", "MIRROR", "FIND_LINKS", "CHANNEL", "GIT_CONFIG_"}, func(word string) bool {
		return strings.Contains(strings.ToUpper(name), word)
	})
}

// withoutLogin leaves the user in an address such as ssh://git@host. A proxy's address need not have a scheme.
func withoutLogin(name, value string) string {
	if at := strings.LastIndexByte(value, '@'); slices.Contains(sandbox.ProxyVariables(), name) && !strings.Contains(value, "://") {
		return value[at+1:]
	}
	if strings.Contains(value, "ssh://") {
		return value
	}
	return redact.WithoutUserinfo(value)
}

// Variables splits the environment into names and values.
func (e Env) Variables() []redact.Variable {
	variables := make([]redact.Variable, len(e))
	for i, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		variables[i] = redact.Variable{Name: name, Value: value, Lead: name + "="}
	}
	return variables
}

// Partition gives the variables that have these names, and the others.
func (e Env) Partition(names []string) (named, others Env) {
	for _, entry := range e {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(names, name) {
			named = append(named, entry)
		} else {
			others = append(others, entry)
		}
	}
	return named, others
}
