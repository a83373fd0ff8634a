package config

import (
	"fmt"
	"net/url"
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
	isPlain := func(r rune) bool {
		return r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	}
	if strings.TrimFunc(label, isPlain) != "" {
		return fmt.Errorf("%s is %.80q, and may hold only letters, digits and hyphens", what, label)
	}
	return nil
}
