package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// atAzure also gives the variables whose keys are meant for the resource that it found.
func (v Vendor) atAzure(env Env, id, baseURL string) (_ Access, variables []string, err error) {
	variables = slices.DeleteFunc(slices.Concat(v.Keys, v.Bearers), func(name string) bool { return name == foundryKey && !v.ownKey })
	if baseURL == "" && isClaude(id) {
		baseURL, err = env.azureResource("services.ai", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL")
		if baseURL != "" && !v.ownKey {
			variables = []string{foundryKey}
		}
	} else if isClaude(id) && !v.ownKey && !v.named {
		variables = append([]string{foundryKey}, variables...)
	}
	if baseURL == "" && err == nil {
		baseURL, err = env.azureResource("openai", "AZURE_OPENAI_RESOURCE_NAME", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL")
	}
	if err != nil || baseURL == "" {
		return Access{}, nil, cmp.Or(err, errors.New("set AZURE_OPENAI_ENDPOINT to the resource's URL, such as https://NAME.openai.azure.com"))
	}
	return azureRoute(id, baseURL), variables, nil
}

// azureResource gives the URL in some variables, or else the URL of the resource that nameVariable names, or "".
func (e Env) azureResource(service, nameVariable string, urlVariables ...string) (string, error) {
	baseURL, err := e.baseURL("", urlVariables...)
	if _, name := e.first(nameVariable); baseURL == "" && err == nil && name != "" {
		return "https://" + name + "." + service + ".azure.com", checkLabel(nameVariable, name)
	}
	return baseURL, err
}

// azureRoute takes a resource's URL in any of the forms that the portal shows, and gives its API for a deployment.
func azureRoute(id, baseURL string) Access {
	u, _ := url.Parse(baseURL) // The URL has been checked.
	isOwn := isCloudHost(hostOf(baseURL))
	if strings.Contains(u.Path, "/deployments/") && !isOwn && !isClaude(id) { // Such a gateway may have no other route.
		root, _, _ := strings.Cut(u.Path, "/deployments/")
		u.Path = root + "/deployments/" + id
		return Access{Format: "openai", BaseURL: u.String()}
	}
	u.Path = rootOf(u.Path, "openai", "anthropic")
	if isOwn {
		u.Path = ""
	}
	query := u.Query()
	query.Del("api-version") // The v1 API has none.
	u.RawQuery = query.Encode()
	otherMakers := []string{"deepseek", "kimi", "grok", "llama", "mistral", "codestral", "phi-", "glm", "minimax", "qwen", "cohere", "gpt-oss", "model-router"}
	switch {
	case isClaude(id):
		return Access{Format: "anthropic", BaseURL: u.JoinPath("anthropic").String()}
	case slices.ContainsFunc(otherMakers, func(word string) bool { return strings.Contains(strings.ToLower(id), word) }):
		return Access{Format: "openai", BaseURL: u.JoinPath("openai/v1").String()}
	}
	return Access{Format: "openai-responses", BaseURL: u.JoinPath("openai/v1").String()}
}
