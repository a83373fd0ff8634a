package egress

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/belay/belay/internal/sandbox/egress/login"
)

// maxBody is the most of a request's body that is held, to judge it and to send it again.
const maxBody = 1 << 20

// transport is a function that sends a request.
type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) { return t(req) }

// forward passes on one request whose host has been permitted, and its answer.
func (p *Pass) forward(w http.ResponseWriter, req *http.Request, r *router) {
	send := transport(func(out *http.Request) (*http.Response, error) { return p.send(out, r) })
	passOn(w, req, send, func(err error) {
		if p.life.Err() != nil {
			panic(http.ErrAbortHandler) // This is the way to have the server drop a connection.
		}
		http.Error(w, "belay: "+err.Error(), status(err))
	})
}

// passOn relays a request with its query whole. By default, a reverse proxy drops the parts that Go would not parse.
func passOn(w http.ResponseWriter, req *http.Request, via http.RoundTripper, fail func(error)) {
	proxy := httputil.ReverseProxy{
		Transport: via, FlushInterval: -1, ErrorLog: quiet(),
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { fail(err) },
	}
	proxy.ServeHTTP(w, req)
}

// send passes a request on, with the user's login unless it has another.
func (p *Pass) send(req *http.Request, r *router) (*http.Response, error) {
	pushes, err := isPush(req)
	if err != nil {
		return nil, err
	}
	if host := req.URL.Hostname(); pushes && !p.mayAct(p.access.WriteHosts, host) {
		return refusal(p.tell("a push to "+host+" was refused", fmt.Sprintf("To push, make a new call with write_hosts: [%q]", host))), nil
	}
	if p.logins() == nil || hasOwnLogin(req) {
		return r.RoundTrip(req)
	}
	hadStandIn := req.Header.Get("Authorization") != ""
	req.Header.Del("Authorization")
	answer, err := p.sendForUser(req, r, hadStandIn)
	if err == nil && hadStandIn && answer.StatusCode == http.StatusUnauthorized {
		answer.StatusCode = http.StatusForbidden // A challenge would only have Git LFS try the stand-in again, without end.
	}
	return answer, err
}

// refusal is an answer of the proxy's own, in the form that git prints.
func refusal(reason error) *http.Response {
	return &http.Response{
		StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"text/plain"}},
		Body: io.NopCloser(strings.NewReader("belay: " + reason.Error() + "\n")), ContentLength: -1,
	}
}

// sendForUser adds the user's login to a request that may have it.
func (p *Pass) sendForUser(req *http.Request, r *router, hadStandIn bool) (*http.Response, error) {
	found, ok := p.logins().For(req.URL)
	origin := login.OriginOf(req.URL)

	// Git answers a 401 with the login in a remote's URL. For another URL there, it comes back with the stand-in.
	gitMayHaveOne := found.OnRequest && p.logins().InRemote(origin) && !hadStandIn
	if !ok || gitMayHaveOne {
		return r.RoundTrip(req)
	}
	body, isWhole, err := holdBody(req)
	if err != nil {
		return nil, err
	}
	host, reads := req.URL.Hostname(), isRead(req, body, isWhole, p.logins().IsPackage(req.URL))
	if !reads && !p.mayAct(p.access.WriteHosts, host) {
		_ = p.tell("a request to "+host+" that is not known to be a read went without the user's login",
			fmt.Sprintf("To push, post or publish as the user, make a new call with write_hosts: [%q]", host))
		return r.RoundTrip(req)
	}
	if _, hasAsked := p.proxy.challenged.Load(origin); found.OnRequest && !hasAsked {
		answer, err := r.RoundTrip(req)
		if err != nil || answer.StatusCode != http.StatusUnauthorized {
			return answer, err
		}
		p.proxy.challenged.Store(origin, true)
		if !isWhole {
			return answer, nil // The body cannot be sent again. Git sends a small request before a large one for this reason.
		}
		_ = answer.Body.Close()
		req = withBody(req, body)
	}
	answer, err := p.sendAs(found, req, r)
	if err != nil || answer.StatusCode != http.StatusUnauthorized {
		return answer, err
	}
	p.logins().Refresh()
	_ = p.tell(host+" turned down the user's login", "If it is needed, the user has to log in again, outside the sandbox")
	if !reads || !isWhole {
		return answer, nil
	}
	// A login that has expired must not keep a command from what is public.
	_ = answer.Body.Close()
	return r.RoundTrip(withBody(req, body))
}

// withBody copies a request that has been sent, so that it can be sent again.
func withBody(req *http.Request, body []byte) *http.Request {
	again := req.Clone(req.Context())
	if req.Body != nil {
		again.Body = io.NopCloser(bytes.NewReader(body))
	}
	return again
}

// hasOwnLogin reports whether a command has signed a request itself, with anything but a stand-in.
func hasOwnLogin(req *http.Request) bool {
	value := req.Header.Get("Authorization")
	if user, password, isBasic := req.BasicAuth(); isBasic {
		value = user + ":" + password
	}
	return value != "" && !strings.Contains(value, login.StandIn)
}

// holdBody reads the start of a request's body, and puts it back.
func holdBody(req *http.Request) (start []byte, isWhole bool, err error) {
	if req.Body == nil {
		return nil, true, nil
	}
	if start, err = io.ReadAll(io.LimitReader(req.Body, maxBody+1)); err != nil {
		return nil, false, err
	}
	req.Body = readCloser{io.MultiReader(bytes.NewReader(start), req.Body), req.Body}
	return start, len(start) <= maxBody, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}
