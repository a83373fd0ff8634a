package sandbox

import (
	"slices"
	"strings"
)

// NetworkVariables names the person's proxy and certificate settings. Every program that belay
// starts on this machine gets them, however little else of the environment it is given.
func NetworkVariables() []string {
	toolSettings := []string{
		"NO_PROXY", "no_proxy", "FTP_PROXY", "ftp_proxy", "grpc_proxy", "no_grpc_proxy",
		"npm_config_proxy", "npm_config_https_proxy", "npm_config_noproxy",
		"NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_NOPROXY",
		"YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "GLOBAL_AGENT_HTTP_PROXY", "GLOBAL_AGENT_HTTPS_PROXY", "GLOBAL_AGENT_NO_PROXY",
		"PIP_PROXY", "CARGO_HTTP_PROXY", "GIT_PROXY_SSL_CAINFO", "NODE_USE_ENV_PROXY",
		"NODE_USE_SYSTEM_CA", "DENO_TLS_CA_STORE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS",
	}
	return slices.Concat(ProxyVariables(), toolSettings, AuthorityVariables())
}

// ProxyVariables names the variables that most programs take their proxy from.
func ProxyVariables() []string {
	return []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"}
}

// AuthorityVariables names all the variables that lead to certificate authorities.
func AuthorityVariables() []string {
	return slices.Concat(BundleVariables(), RareBundleVariables(), ExtraAuthorityVariables(), AuthorityFolderVariables())
}

// BundleVariables each name a file that gives some programs their whole list of authorities.
func BundleVariables() []string {
	return []string{
		"SSL_CERT_FILE", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
		"npm_config_cafile",
	}
}

// RareBundleVariables are like [BundleVariables], for single tools. Belay sets one only in place of the person's.
func RareBundleVariables() []string {
	return []string{
		"NPM_CONFIG_CAFILE", "YARN_HTTPS_CA_FILE_PATH", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
		"HTTPLIB2_CA_CERTS", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "BUNDLE_SSL_CA_CERT", "COMPOSER_CAFILE", "HEX_CACERTS_PATH",
	}
}

// ExtraAuthorityVariables each name a file that adds to the authorities that a program has built in.
func ExtraAuthorityVariables() []string { return []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"} }

// AuthorityFolderVariables each name folders of authorities, in a list such as PATH.
func AuthorityFolderVariables() []string { return []string{"SSL_CERT_DIR", "GIT_SSL_CAPATH"} }

// Getenv gives a variable's value in a list such as [Command.Env], where the last entry wins.
func Getenv(env []string, key string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}
