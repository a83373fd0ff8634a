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

// agent names the external agent that a request wants, if any, and the model that stands for the server's when the request's is read.
func (q *request) agent(server session.Settings, env config.Env) (name, model string) {
	switch backend := cmp.Or(q.Backend, env.Get("AGENT_BACKEND")); {
	case q.Harness == "claude" || q.Harness == "codex":
		name = q.Harness
	case backend == "rivet" || backend == "sandbox-agent":
		name = "pi"
	default:
		name = server.Agent
	}
	if provider := map[string]string{"claude": "anthropic/", "codex": "openai/"}[name]; provider != "" && !config.SameProvider(provider, server.Model) {
		return name, provider
	}
	return name, server.Model
}

// equipAgent fits a kit to the engine. An agent has tools of its own, and finds its files in its home.
func (q *request) equipAgent(name string, k *kit.Kit) error {
	if name != "" {
		k.Builtins = nil
	} else if len(q.HarnessFiles) > 0 {
		return errors.New("harnessFiles is not supported: belay's own loop reads none")
	}
	for _, f := range q.HarnessFiles {
		if k.AgentFiles == nil {
			k.AgentFiles = map[string]string{}
		}
		k.AgentFiles[f.Path] = f.Content
	}
	return nil
}
