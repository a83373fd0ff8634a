package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

const (
	dialTimeout = 30 * time.Second
	idleTimeout = 90 * time.Second

	// maxIdle is how many connections to one server are kept. Package managers use a dozen or more at once.
	maxIdle = 32
)

// router reaches a host: directly, or through the user's own proxy.
type router struct {
	checks
	upstream func(*url.URL) (*url.URL, error) // upstream gives nil for a direct connection.
	roots    func() *x509.CertPool

	plain   *http.Transport
	secure  func() *http.Transport
	chained *http.Transport // chained hands plain requests to the user's HTTP proxy.
}

// newRouter returns a router that keeps idle connections no longer than life lasts.
func newRouter(life context.Context, config httpproxy.Config, c checks, roots func() *x509.CertPool) *router {
	r := &router{checks: c, upstream: config.ProxyFunc(), roots: roots}
	transport := func(scheme string) *http.Transport {
		t := &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return r.dial(ctx, scheme, address)
			},
			DisableCompression: true, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: dialTimeout, MaxIdleConnsPerHost: maxIdle,
		}
		context.AfterFunc(life, t.CloseIdleConnections)
		return t
	}
	r.plain, r.chained = transport("http"), transport("http")
	r.secure = sync.OnceValue(func() *http.Transport { // Reading the roots takes some milliseconds.
		t := transport("https")
		t.TLSClientConfig = &tls.Config{RootCAs: roots()}
		return t
	})
	r.chained.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext // The user's proxy is often on this machine.
	r.chained.DialTLSContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return r.dialUsersProxy(ctx, &url.URL{Scheme: "https", Host: address})
	}
	r.chained.Proxy = func(req *http.Request) (*url.URL, error) { return r.upstream(req.URL) }
	return r
}

// usersProxy reads the usual variables. A value that cannot be used is an error,
// since going direct would bypass a proxy that the user meant to have.
func usersProxy(env []string) (httpproxy.Config, error) {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(sandbox.Getenv(env, name), sandbox.Getenv(env, strings.ToUpper(name))))
	}
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("http_proxy"), get("all_proxy")),
		HTTPSProxy: cmp.Or(get("https_proxy"), get("all_proxy")),
		NoProxy:    get("no_proxy"),
	}
	for _, value := range []string{config.HTTPProxy, config.HTTPSProxy} {
		if value == "" {
			continue
		}
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		schemes := []string{"http", "https", "socks", "socks4", "socks4a", "socks5", "socks5h"}
		if u, err := url.Parse(value); err != nil || u.Host == "" || !slices.Contains(schemes, u.Scheme) {
			// The value may hold a password, so it is not shown.
			return config, errors.New("the user's proxy in HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, .npmrc or pip.conf must be an http://, https://, socks5:// or socks4:// URL")
		}
	}
	return config, nil
}

// RoundTrip sends a request whose host is clean. It follows no redirect.
func (r *router) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == "https" {
		return r.secure().RoundTrip(req)
	}
	proxy, err := r.upstream(req.URL)
	if err != nil {
		return nil, err
	}
	if proxy == nil || isSOCKS(proxy) {
		return r.plain.RoundTrip(req)
	}
	if err := r.guardName(req.Context(), req.URL.Hostname()); err != nil {
		return nil, err
	}
	return r.chained.RoundTrip(req)
}

// dial connects to a clean host and a port, by the way that the user has for a scheme.
func (r *router) dial(ctx context.Context, scheme, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	target := &url.URL{Scheme: scheme, Host: address}
	proxy, err := r.upstream(target)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return (&net.Dialer{Control: r.guardDial}).DialContext(ctx, "tcp", address)
	}
	if err := r.guardName(ctx, target.Hostname()); err != nil {
		return nil, err
	}
	c, err := r.dialThrough(ctx, proxy, address)
	if err != nil {
		return nil, fmt.Errorf("the user's proxy: %w", err)
	}
	return c, nil
}

// guardDial sees the address about to be dialled, so no name can change its meaning afterwards.
func (r *router) guardDial(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return r.guard(to.Addr())
}

// Options configures a [Proxy] or a [Client].
type Options struct {
	// Env is the user's whole environment. It names their own proxy, and the authorities that they trust.
	Env []string

	// Dir is the workspace.
	Dir string

	// Logins, if it is set, says how to find the user's logins and their tools' settings. A server has none.
	Logins *login.Options
}

// outlet is the user's way to other machines: their own proxy and the authorities that they trust.
type outlet struct {
	checks
	env  []string
	life context.Context

	logins  *login.Store // logins is nil if there are none to add.
	tools   func() login.ToolProxies
	roots   func() *x509.CertPool
	routers sync.Map // routers holds each *router by its httpproxy.Config.
}

// newOutlet reads nothing until a request needs it.
func newOutlet(life context.Context, opts Options, c checks) *outlet {
	o := &outlet{checks: c, env: opts.Env, life: life}
	reading := login.Options{Env: opts.Env, Untrusted: func(string) bool { return false }}
	if opts.Logins != nil {
		reading = *opts.Logins
		o.logins = login.New(life, reading)
	}
	o.tools = sync.OnceValue(func() login.ToolProxies { return login.ReadToolProxies(reading) })
	o.roots = sync.OnceValue(o.readRoots)
	return o
}

// router gives the way out for a command, whose own variables may name another proxy than the user's.
func (o *outlet) router(commandEnv []string) (*router, error) {
	config, err := usersProxy(slices.Concat(o.env, commandEnv))
	if config.HTTPProxy+config.HTTPSProxy == "" && o.logins != nil { // Only with logins is it known which files to trust.
		tools := o.tools()
		config, err = usersProxy([]string{"all_proxy=" + cmp.Or(tools.NPM, tools.Pip), "no_proxy=" + config.NoProxy + "," + tools.NoProxy})
	}
	if err != nil {
		return nil, err
	}
	r, ok := o.routers.Load(config)
	if !ok {
		r, _ = o.routers.LoadOrStore(config, newRouter(o.life, config, o.checks, o.roots))
	}
	return r.(*router), nil
}
