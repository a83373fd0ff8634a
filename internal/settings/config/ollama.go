package config

import (
	"cmp"
	"net"
	"net/netip"
	"strings"
)

// OllamaURL gives the base URL of Chat Completions at the server that OLLAMA_HOST names.
// It reads the variable as Ollama does: any of the scheme, host, port and path may be left out.
func OllamaURL(env Env) string {
	value := strings.Trim(env.Get("OLLAMA_HOST"), "\"' \t\r\n")
	scheme, rest, hasScheme := strings.Cut(value, "://")
	usualPort := ""
	switch {
	case value == "ollama.com":
		scheme, rest = "https", value
	case !hasScheme:
		scheme, rest, usualPort = "http", value, "11434"
	}
	address, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	// The same variable tells the server where to listen, so it often names every address.
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	address = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(port, usualPort)), ":")
	path = strings.TrimRight("/"+path, "/")
	return scheme + "://" + address + strings.TrimSuffix(strings.TrimSuffix(path, "/v1"), "/api") + "/v1"
}
