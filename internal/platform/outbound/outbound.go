// Package outbound sends belay's own HTTP requests through the person's proxy.
// The requests of commands go through package egress instead.
package outbound

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// errProxy does not quote the value, which may hold a password.
var errProxy = errors.New("the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http://, https://, socks5:// or socks5h:// URL")

// Proxy is the Proxy of every [http.Transport] in belay. It is [ProxyIn] for the
// process's environment, which it reads at the first request.
func Proxy(req *http.Request) (*url.URL, error) { return processProxy()(req) }

var processProxy = sync.OnceValue(func() func(*http.Request) (*url.URL, error) { return ProxyIn(os.Getenv) })

// ProxyIn is like [http.ProxyFromEnvironment], and falls back on ALL_PROXY as curl does.
// A proxy that cannot be used is an error, since going direct would bypass one that the person meant to have.
func ProxyIn(getenv func(string) string) func(*http.Request) (*url.URL, error) {
	get := func(name string) string {
		return cmp.Or(strings.TrimSpace(getenv(name)), strings.TrimSpace(getenv(strings.ToLower(name))))
	}
	proxies := map[string]string{
		"http":  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		"https": cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
	}
	// The library only says which hosts are exempt, because it takes a value that it cannot parse for no proxy at all.
	const anyProxy = "http://proxy"
	unlessExempt := (&httpproxy.Config{HTTPProxy: anyProxy, HTTPSProxy: anyProxy, NoProxy: get("NO_PROXY")}).ProxyFunc()
	return func(req *http.Request) (*url.URL, error) {
		proxy := proxies[req.URL.Scheme]
		if proxy == "" {
			return nil, nil
		}
		if needed, err := unlessExempt(req.URL); needed == nil {
			return nil, err
		}
		return parseProxy(proxy)
	}
}

func parseProxy(value string) (*url.URL, error) {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	proxy, err := url.Parse(value)
	if err != nil || proxy.Host == "" {
		return nil, errProxy
	}
	switch proxy.Scheme {
	case "http", "https", "socks5", "socks5h":
	case "socks": // GNOME's settings write this for SOCKS 5.
		proxy.Scheme = "socks5"
	default:
		return nil, errProxy
	}
	return proxy, nil
}

// Transport is what belay uses in place of [http.DefaultTransport], which knows nothing of ALL_PROXY.
func Transport() http.RoundTripper { return shared }

var shared = &http.Transport{
	Proxy:               Proxy,
	DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	TLSHandshakeTimeout: 10 * time.Second,
	ForceAttemptHTTP2:   true,
	MaxIdleConns:        100,
	IdleConnTimeout:     90 * time.Second,
}
