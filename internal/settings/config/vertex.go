package config

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// atVertex also gives the variables that may hold a key for the model.
func (v Vendor) atVertex(env Env, id, baseURL string) (a Access, variables []string, err error) {
	projects := []string{"GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"}
	regions := []string{"GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION", "CLOUD_ML_REGION"}
	gateways := []string{"GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"}
	switch publisher, _, qualified := strings.Cut(id, "/"); {
	case isClaude(id): // Anthropic's own variables, which are last, come first.
		a.Format = VertexClaude
		projects, regions, gateways = lastFirst(projects), lastFirst(regions), lastFirst(gateways)
	case qualified && !slices.Contains([]string{"google", "publishers", "models"}, publisher):
		a.Format = "openai"
	default:
		a.Format = VertexGemini
	}
	variables = v.Bearers
	if a.Format == VertexGemini || v.ownKey { // Only Google's own models take an API key.
		variables = slices.Concat(v.Bearers, v.Keys)
	}
	if v.named {
		gateways = nil
	}
	_, project := env.first(projects...)
	_, region := env.first(regions...)
	project, region = cmp.Or(v.project, project), cmp.Or(v.region, region, "global")
	baseURL, err = env.baseURL(baseURL, gateways...)
	if err = cmp.Or(err, checkLabel("the region", region)); err != nil {
		return a, nil, err
	}
	keyVariable, _ := env.first(variables...)
	hasToken := slices.Contains(v.Bearers, keyVariable)
	needsProject := a.Format != VertexGemini || hasToken || v.KeyCommand.Script != "" || region != "global"
	if project == "" && needsProject && baseURL == "" {
		return a, nil, fmt.Errorf("set GOOGLE_CLOUD_PROJECT, or project under [providers.%s] in config.toml", v.Name)
	}
	a.BaseURL, err = vertexLocation(cmp.Or(baseURL, vertexURL(region)), project, region, a.Format == "openai")
	a.Regional = region != "global"
	return a, variables, err
}

func lastFirst(names []string) []string {
	return slices.Concat(names[len(names)-1:], names[:len(names)-1])
}

func vertexURL(region string) string {
	switch region {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + region + ".rep.googleapis.com"
	}
	return "https://" + region + "-aiplatform.googleapis.com"
}

// vertexLocation adds to a base URL what it lacks of a version, a project and a
// region. Without a project the URL is that of express mode, in which the key implies the project.
func vertexLocation(baseURL, project, region string, compatible bool) (string, error) {
	if strings.ContainsAny(project, "/ ") || strings.Contains(project, "..") {
		return "", fmt.Errorf("the project is %.80q, and must be an ID such as my-project", project)
	}
	u, _ := url.Parse(baseURL) // The URL has been checked.
	u.Path = rootOf(u.Path, "publishers", "endpoints")
	if !strings.Contains(u.Path, "/projects/") {
		if !strings.HasSuffix(u.Path, "/v1") && !strings.HasSuffix(u.Path, "/v1beta1") {
			u.Path += "/v1"
		}
		if project != "" {
			u.Path += "/projects/" + project + "/locations/" + region
		}
	}
	if compatible {
		u.Path += "/endpoints/openapi"
	}
	return u.String(), nil
}

// prefersVertex reads the variables that send Google's SDKs to Vertex.
func (e Env) prefersVertex() bool {
	_, value := e.first("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
	return value == "1" || strings.EqualFold(value, "true")
}
