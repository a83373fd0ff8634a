package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// providerOf gives the provider that a variable is named for, if Agenta knows that provider.
func providerOf(variable string) string {
	word, _, _ := strings.Cut(strings.ToLower(variable), "_")
	for _, provider := range []string{"openai", "anthropic", "gemini", "openrouter", "ollama", "mistral", "groq", "together", "minimax", "azure", "aws"} {
		if strings.HasPrefix(belayName(word), provider) {
			return provider
		}
	}
	return ""
}

// isNamedFor reports whether a variable is named for the request's provider, by belay's name for the provider or by Agenta's.
func (q *request) isNamedFor(provider, variable string) bool {
	word, _, _ := strings.Cut(variable, "_")
	named := providerOf(variable)
	isSame := named == providerOf(provider) || named == providerOf(q.connection().Provider)
	return strings.EqualFold(word, provider) || named != "" && isSame
}

func isBaseURL(variable string) bool {
	return strings.HasSuffix(variable, "_BASE_URL") || strings.HasSuffix(variable, "_API_BASE") || variable == "AZURE_OPENAI_ENDPOINT"
}

// baseURL gives the endpoint that a request names. Missing it would send the request's key to the server's endpoint.
func (q *request) baseURL(provider string) (found string, _ error) {
	c := q.connection()
	if c.Endpoint.BaseURL != "" {
		return c.Endpoint.BaseURL, nil
	}
	variables := q.keys()
	for name, value := range c.Environment {
		variables = append(variables, name+"="+value)
	}
	slices.Sort(variables)
	for _, variable := range variables {
		switch name, value, _ := strings.Cut(variable, "="); {
		case !isBaseURL(name) || blank(value):
		case q.isNamedFor(provider, name):
			found = strings.TrimSpace(value)
		case providerOf(name) == "":
			return "", fmt.Errorf("%.80s is not supported: it is named for no provider that belay knows", name)
		}
	}
	return found, nil
}

// key gives the request's key for a provider, or "" if the server's may be used.
func (q *request) key(provider, baseURL string) (string, error) {
	c := q.connection()
	key := keyOf(provider, q.keys())
	if key == "" && len(c.Credentials) == 1 {
		name := c.Credentials[0].Binding.Name
		namesProvider := providerOf(name) != "" || baseURL == "" && strings.HasSuffix(name, "_API_KEY")
		if namesProvider && !q.isNamedFor(provider, name) {
			return "", fmt.Errorf("modelConnection.credentials holds %.80s, which is no key for %.80q", name, provider)
		}
		key = c.Credentials[0].Value
	}
	switch {
	case key == "" && c.CredentialMode == "env":
		return "", fmt.Errorf("modelConnection.credentials holds no key for %.80q", provider)
	case cmp.Or(key, baseURL) == "" && c.CredentialMode == "none":
		return "", errors.New(`modelConnection.credentialMode "none" needs endpoint.baseUrl: the server's endpoint would get the server's key`)
	}
	return key, nil
}
