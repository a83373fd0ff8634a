package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Each of these clouds serves several makers' models in several wire formats.
const (
	azure   = "azure"
	bedrock = "bedrock"
	vertex  = "vertex"
)

const googleKey, foundryKey = "GOOGLE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"

func isCloud(name string) bool { return name == azure || name == bedrock || name == vertex }

// IsCloud reports whether the vendor is Azure, Bedrock or Vertex, under whatever name.
func (v Vendor) IsCloud() bool { return isCloud(v.API) }

// isCloudHost tells a cloud's own host from a gateway's.
func isCloudHost(host string) bool {
	domains := []string{".azure.com", ".azure.us", ".azure.cn", ".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".googleapis.com"}
	isGateway := strings.Contains(host, ".execute-api.") || strings.Contains(host, ".elb.") || strings.Contains(host, ".cloudapp.")
	return !isGateway && slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}

func isCloudRoot(baseURL string) bool {
	u, err := url.Parse(baseURL)
	return err == nil && isCloudHost(hostOf(baseURL)) && strings.Trim(u.Path, "/") == ""
}

func isClaude(id string) bool { return strings.Contains(strings.ToLower(id), "claude") }

// cloudAccess finds a model at a cloud, given any base URL that settings or the vendor's table have.
func (v Vendor) cloudAccess(env Env, id, baseURL string) (a Access, err error) {
	variables := slices.Concat(v.Keys, v.Bearers)
	switch v.API {
	case azure:
		a, variables, err = v.atAzure(env, id, baseURL)
	case bedrock:
		a, err = v.atBedrock(env, id, baseURL)
	case vertex:
		a, variables, err = v.atVertex(env, id, baseURL)
	}
	a.cloud = v.API
	a.KeyVariable, a.Key = env.first(variables...)
	// A gateway may hold the key itself.
	if v.NeedsKey && (v.ownKey || isCloudHost(hostOf(a.BaseURL))) {
		a.KeyAdvice = fmt.Sprintf("a key_command under [providers.%s] in config.toml", v.Name)
		if len(variables) > 0 {
			a.KeyAdvice = "a key in " + variables[0] + ", or " + a.KeyAdvice
		}
	}
	return a, err
}

// rootOf cuts a path before the last of its segments that has one of some names.
func rootOf(path string, names ...string) string {
	segments := strings.Split(strings.TrimRight(path, "/"), "/")
	for i, segment := range slices.Backward(segments) {
		if slices.Contains(names, segment) {
			return strings.Join(segments[:i], "/")
		}
	}
	return strings.Join(segments, "/")
}

// checkLabel refuses a part of a host's name that could make it another host's.
func checkLabel(what, label string) error {
	if strings.Trim(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-") != "" {
		return fmt.Errorf("%s is %.80q, and may hold only letters, digits and hyphens", what, label)
	}
	return nil
}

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
	if name := e.value(nameVariable); baseURL == "" && err == nil && name != "" {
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

func (v Vendor) atBedrock(env Env, id, baseURL string) (_ Access, err error) {
	// An application's inference profile does not say whose model it stands for.
	isOpaque := strings.Contains(id, ":application-inference-profile/") || strings.Contains(id, ":provisioned-model/")
	forClaude := isClaude(id) || isOpaque
	if !v.named {
		sdks := map[bool]string{true: "ANTHROPIC_BEDROCK_BASE_URL", false: "AWS_BEDROCK_BASE_URL"}
		baseURL, err = env.baseURL(baseURL, sdks[forClaude], "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", sdks[!forClaude])
	}
	if baseURL == "" && err == nil {
		baseURL, err = v.bedrockURL(env, id)
	}
	if err != nil {
		return Access{}, err
	}
	u, _ := url.Parse(baseURL) // The URL has been checked.
	u.Path = rootOf(u.Path, "openai")
	if forClaude {
		return Access{Format: BedrockClaude, BaseURL: u.String()}, nil
	}
	a := Access{Format: "openai", BaseURL: u.JoinPath("openai/v1").String()}
	if strings.Contains(id, "openai.gpt-") && !strings.Contains(id, "gpt-oss") {
		a.Format = "openai-responses"
	}
	return a, nil
}

func (v Vendor) bedrockURL(env Env, id string) (string, error) {
	source, region := env.first("AWS_REGION", "AWS_DEFAULT_REGION")
	if arn := strings.Split(id, ":"); arn[0] == "arn" && len(arn) > 3 && arn[3] != "" { // A resource is found only in its own region.
		source, region = "the ARN's region", arn[3]
	} else if v.region != "" {
		source, region = "region", v.region
	}
	domain := "amazonaws.com"
	switch {
	case region == "":
		return "", fmt.Errorf("set AWS_REGION, or region under [providers.%s] in config.toml", v.Name)
	case !regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`).MatchString(region):
		// A project or a request can name an ARN, and with "s3" for its region the host would be somebody's bucket.
		return "", fmt.Errorf("%s is %.80q, and must be a region such as us-east-1", source, region)
	case strings.HasPrefix(region, "cn-"):
		domain = "amazonaws.com.cn"
	case strings.HasPrefix(region, "eusc-"):
		domain = "amazonaws.eu"
	}
	return "https://bedrock-runtime." + region + "." + domain, nil
}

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
	project, region := cmp.Or(v.project, env.value(projects...)), cmp.Or(v.region, env.value(regions...), "global")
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
	value := e.value("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
	return value == "1" || strings.EqualFold(value, "true")
}
