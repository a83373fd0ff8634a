package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

type connection struct {
	Provider, Deployment, CredentialMode string

	Endpoint struct {
		BaseURL, APIVersion string
		Headers             map[string]string
	}
	Credentials []credential
	Environment map[string]string
}

type credential struct {
	Binding struct{ Name string }
	Value   string
}

// belayName gives belay's name for one of Agenta's providers.
func belayName(provider string) string {
	switch provider {
	case "openai-codex":
		return "openai"
	case "google":
		return "gemini"
	}
	return provider
}

// compatible reports whether a connection is to a server of Chat Completions that belay has no name for.
func (c connection) compatible() bool {
	isListed := slices.Contains([]string{"mistral", "mistralai", "groq", "together_ai", "minimax"}, c.Provider)
	hasOwnAdapter := slices.Contains([]string{"anthropic", "gemini", "openrouter"}, belayName(c.Provider))
	return c.Endpoint.BaseURL != "" && (isListed || c.Deployment == "custom" && !hasOwnAdapter)
}

func (c connection) check() error {
	if c.Endpoint.APIVersion != "" {
		return errors.New("modelConnection.endpoint.apiVersion is not supported")
	}
	return cmp.Or(
		oneOf("modelConnection.deployment", c.Deployment, "direct", "custom"),
		oneOf("modelConnection.credentialMode", c.CredentialMode, "env", "runtime_provided", "none"),
	)
}

func (q *request) connection() connection { return *cmp.Or(q.ModelConnection, &connection{}) }

// keys gives the request's secrets by the names of their variables.
func (q *request) keys() (keys config.Env) {
	for name, value := range q.Secrets {
		keys = append(keys, name+"="+value)
	}
	for _, c := range q.connection().Credentials {
		keys = append(keys, c.Binding.Name+"="+c.Value)
	}
	return keys
}

func keyOf(provider string, env config.Env) string {
	name := strings.ToUpper(strings.ReplaceAll(strings.TrimSuffix(provider, "-responses"), "-", "_"))
	if provider == "gemini" && env.Get("GEMINI_API_KEY") == "" {
		name = "GOOGLE"
	}
	atCloud := map[string]string{"azure": "AZURE_OPENAI_API_KEY", "bedrock": "AWS_BEARER_TOKEN_BEDROCK", "vertex": "GOOGLE_CLOUD_API_KEY"}
	return strings.TrimSpace(cmp.Or(env.Get(name+"_API_KEY"), env.Get(atCloud[provider])))
}

// model gives PROVIDER/ID, or "" for the server's own, which serverModel names if there is one.
func (q *request) model(serverModel string, env config.Env) (string, error) {
	c := q.connection()
	prefix, id, qualified := strings.Cut(q.Model, "/")
	provider := belayName(c.Provider)
	if c.compatible() {
		provider = "openai"
	}
	switch {
	case q.Model == "" && provider != "" && !config.SameProvider(provider, serverModel):
		return "", fmt.Errorf("the request names the provider %.80q and no model", c.Provider)
	case q.Model == "":
		return "", nil
	case qualified && (c.Provider == "" || belayName(prefix) == belayName(c.Provider)):
		return cmp.Or(provider, belayName(prefix)) + "/" + id, nil
	}
	provider = cmp.Or(provider, q.guessProvider(serverModel, env))
	if provider == "" {
		return "", fmt.Errorf("the provider of the model %.80q is not known: write PROVIDER/ID", q.Model)
	}
	return provider + "/" + q.Model, nil
}

// guessProvider is for a bare ID. If the guess is wrong, the provider refuses the model.
func (q *request) guessProvider(serverModel string, env config.Env) string {
	family, _, _ := strings.Cut(q.Model, "-")
	maker := map[string]string{"gpt": "openai", "claude": "anthropic", "gemini": "gemini"}[family]
	if maker != "" && cmp.Or(keyOf(maker, q.keys()), keyOf(maker, env)) != "" {
		return maker
	}
	provider, _, _ := strings.Cut(serverModel, "/")
	for _, keyed := range []string{"openai", "anthropic", "gemini", "openrouter"} {
		if provider == "" && keyOf(keyed, q.keys()) != "" {
			provider = keyed
		}
	}
	return cmp.Or(provider, maker)
}

// endpoint says which model a request wants, and how it is reached.
func (q *request) endpoint(serverModel string, env config.Env) (s session.Settings, e kit.Endpoint, err error) {
	c := q.connection()
	if err := c.check(); err != nil {
		return s, e, err
	}
	if s.Model, err = q.model(serverModel, env); err != nil {
		return s, e, err
	}
	provider, _, _ := strings.Cut(cmp.Or(s.Model, serverModel), "/")
	if s.BaseURL, err = q.baseURL(provider); err != nil {
		return s, e, err
	}
	e.Headers = c.Endpoint.Headers
	if e.Key, err = q.key(provider, s.BaseURL); err != nil {
		return s, e, err
	}
	if provider == "gemini" && strings.TrimSuffix(s.BaseURL, "/") == "https://generativelanguage.googleapis.com" {
		s.BaseURL = strings.TrimSuffix(s.BaseURL, "/") + "/v1beta" // Agenta leaves out the version.
	}
	return s, e, nil
}
