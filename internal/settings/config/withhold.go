package config

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
)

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
	if at := strings.LastIndexByte(value, '@'); slices.Contains(ProxyVariables(), name) && !strings.Contains(value, "://") {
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

// ProxyVariables name the person's proxy.
func ProxyVariables() []string { return sandbox.ProxyVariables() }

// NetworkVariables name the person's proxy and certificate settings, which every program that belay starts must get.
func NetworkVariables() []string { return sandbox.NetworkVariables() }
