package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

const established = "HTTP/1.1 200 OK\r\n\r\n"

// client is one kind of program, as far as its CONNECT tells, at one address.
type client struct{ agent, address string }

// hijack takes a connection over, with what the server has read ahead.
func hijack(w http.ResponseWriter) (net.Conn, error) {
	c, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	return withUnread(c, early), nil
}

// connect takes the connection over before it dials, since the server would
// take a client that has finished writing for one that has left.
func (p *Pass) connect(w http.ResponseWriter, req *http.Request, r *router) {
	near, err := hijack(w)
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(p.life, func() { _ = near.Close() })()

	from := client{agent: req.UserAgent(), address: req.URL.Host}
	if site := p.siteWithLogin(from); site != nil {
		_, _ = io.WriteString(near, established) // A failure shows again at the first read.
		p.intercept(near, from, site, r)
		return
	}
	far, err := r.dial(p.life, "https", from.address)
	if err != nil {
		code, body := status(err), "belay: "+err.Error()+"\n"
		fmt.Fprintf(near, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", code, http.StatusText(code), len(body), body)
		return
	}
	_, _ = io.WriteString(near, established)
	join(p.life, near, far)
}

// siteWithLogin gives the scheme and address for which the user has a login, or nil for a plain tunnel.
func (p *Pass) siteWithLogin(from client) *url.URL {
	if _, untrusting := p.proxy.untrusting.Load(from); untrusting || p.logins() == nil {
		return nil
	}
	for _, scheme := range []string{"http", "https"} { // Node tunnels plain HTTP too.
		site := &url.URL{Scheme: scheme, Host: from.address}
		if origin := login.OriginOf(site); p.logins().Has(origin) || p.logins().InRemote(origin) {
			return site
		}
	}
	return nil
}

// intercept stands in for a site's server, so as to see each request.
func (p *Pass) intercept(near net.Conn, from client, site *url.URL, r *router) {
	if site.Scheme == "https" {
		secured, err := p.handshake(near, site.Hostname())
		if err != nil {
			p.noteDistrust(from, site.Hostname(), err)
			return
		}
		near = secured
	}
	server := newServer(p.life, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// A server that has several sites would otherwise take the login for the one that Host names.
		named := &url.URL{Scheme: site.Scheme, Host: req.Host}
		if login.OriginOf(named) != login.OriginOf(site) || req.Method == http.MethodConnect {
			http.Error(w, "belay: this connection is for "+site.Host+" alone", http.StatusMisdirectedRequest)
			return
		}
		req.URL.Scheme, req.URL.Host, req.URL.Opaque = site.Scheme, site.Host, ""
		p.forward(w, req, r)
	}))
	_ = server.Serve(listenOnce(near)) // Serve returns once the connection is closed.
}

func (p *Pass) handshake(near net.Conn, host string) (net.Conn, error) {
	ca, err := p.proxy.authority()
	if err != nil {
		return nil, err
	}
	secured := tls.Server(near, &tls.Config{
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if name, _ := sandbox.CleanHost(hello.ServerName); hello.ServerName != "" && name != host {
				return nil, errors.New("the name is not that of the tunnel's host")
			}
			return ca.certificate(host)
		},
	})
	ctx, cancel := context.WithTimeout(p.life, dialTimeout)
	defer cancel()
	return secured, secured.HandshakeContext(ctx)
}

// noteDistrust lets a program that brings its own roots through next time, with no login.
func (p *Pass) noteDistrust(from client, host string, err error) {
	alerts := []string{"bad certificate", "unknown certificate"}
	alert, isAlert := errors.AsType[*net.OpError](err)
	if !isAlert || !slices.ContainsFunc(alerts, func(text string) bool { return strings.Contains(alert.Err.Error(), text) }) {
		return
	}
	p.proxy.untrusting.Store(from, true)
	_ = p.tell("a program did not trust the certificate with which the proxy adds the user's login for "+host,
		"Run it again to go without the login, which it can have only if it trusts $SSL_CERT_FILE")
}
