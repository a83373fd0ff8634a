package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/redact"
)

// CheckPassEnv refuses what is not the name of a variable that may be passed on to commands.
func CheckPassEnv(name string) error {
	switch {
	case name == "" || strings.ContainsAny(name, "=$*?, \t\r\n\x00"):
		before, _, _ := strings.Cut(name, "=") // a value may follow
		return fmt.Errorf("%.80q: to pass a variable on, give only its name, such as GH_TOKEN, and one at a time", before)
	case slices.Contains(ownVariables(), name):
		return fmt.Errorf("%s cannot be passed on: a command could use it to control belay", name)
	}
	return nil
}

// WithoutCredentials gives what commands may have of the environment.
func (e Env) WithoutCredentials() (kept Env) {
	var secrets []string
	for _, v := range e.Variables() {
		secrets = append(secrets, v.Secrets()...)
	}
	for _, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		if !redact.IsCredential(name, value) && !holdsCopy(value, secrets) {
			kept = append(kept, entry)
		} else if harmless, ok := withoutCredential(name, value); ok && !holdsCopy(harmless, secrets) {
			kept = append(kept, name+"="+harmless)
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

// withoutCredential gives what is left of a variable that programs cannot do without. Without its index, a
// package manager would install from the public one; and git fails if one of its numbered settings is missing.
func withoutCredential(name, value string) (harmless string, ok bool) {
	name, harmless = strings.ToUpper(name), redact.WithoutUserinfo(value)
	clean := !redact.IsCredential(name, harmless)
	switch {
	case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && !clean:
		return "", true
	case strings.HasPrefix(name, "GIT_CONFIG_KEY_") && !clean:
		return "belay.withheld", true
	}
	isAddress := slices.ContainsFunc([]string{"PROXY", "INDEX", "REGISTR", "MIRROR", "REPOSITORY", "FIND_LINKS", "CHANNEL", "GIT_CONFIG_"}, func(word string) bool {
		return strings.Contains(name, word)
	})
	return harmless, isAddress && clean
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
func ProxyVariables() []string {
	return []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}
}
