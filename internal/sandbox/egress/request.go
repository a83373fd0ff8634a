package egress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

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

// minScrubbed is the length of the shortest secret that is looked for. A shorter one would turn up in downloads by chance.
const minScrubbed = 8

// sendAs sends a copy of a request with a login, and keeps that login out of the answer.
func (p *Pass) sendAs(as login.Login, req *http.Request, r *router) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", as.Header)

	// The answer has to come in a form that can be searched.
	takesGzip := strings.Contains(req.Header.Get("Accept-Encoding"), "gzip") && req.Header.Get("Range") == "" && req.Method != http.MethodHead
	req.Header.Set("Accept-Encoding", "identity")
	if takesGzip {
		req.Header.Set("Accept-Encoding", "gzip")
	}
	answer, err := r.RoundTrip(req)
	s := newScrubber(as.Secrets)
	if err != nil {
		return nil, scrubbedError{err, string(s.replace([]byte(err.Error())))}
	}

	// A cookie could stand for the login in a request that is not to have it.
	answer.Header.Del("Set-Cookie")
	answer.Trailer = nil
	for _, values := range answer.Header {
		for i, value := range values {
			values[i] = string(s.replace([]byte(value)))
		}
	}
	if answer.StatusCode == http.StatusSwitchingProtocols {
		return answer, nil
	}
	s.source = answer.Body
	if !strings.HasSuffix(req.URL.Path, "/info/lfs/objects/batch") { // A batch's answer is no download, and often holds the login.
		s.altered = sync.OnceValue(func() error { return p.reportAltered(req.URL) })
	}
	if takesGzip && answer.Header.Get("Content-Encoding") == "gzip" && answer.Body != http.NoBody {
		if s.source, err = gzip.NewReader(answer.Body); err != nil {
			_ = answer.Body.Close()
			return nil, fmt.Errorf("the answer of %s: %w", req.URL.Host, err)
		}
		answer.Header.Del("Content-Encoding")
		answer.Header.Del("Content-Length")
		answer.ContentLength = -1
	}
	scrubbed := *answer // The transport adds trailers to the original answer.
	scrubbed.Body = readCloser{s, answer.Body}
	return &scrubbed, nil
}

// reportAltered tells the model that a body is not what the server sent. If it cannot, it gives an error that breaks the transfer off.
func (p *Pass) reportAltered(u *url.URL) error {
	what := fmt.Sprintf("the answer from %.200s held the user's password or token, and the command got %q in its place", u.Hostname()+u.EscapedPath(), login.StandIn)
	err := p.tell(what, "Do not take it for a true copy; only the user can fetch one, outside the sandbox")
	if p.refused == nil || !p.shellIsRunning() {
		return err
	}
	return nil
}

// scrubbedError is an error with no secret in its text, which may have quoted a server.
type scrubbedError struct {
	cause error
	text  string
}

func (e scrubbedError) Error() string { return e.text }

func (e scrubbedError) Unwrap() error { return e.cause }

// scrubber replaces secrets with stand-ins of the same length. A program that sends
// one back, as Git LFS does, has the login put in its place.
type scrubber struct {
	secrets [][]byte
	source  io.Reader
	altered func() error // altered, if it is set, is called before changed text is read. Its error ends the reading.

	buffer []byte
	ready  int // ready counts the bytes that may be read. The rest of the buffer may be the start of a secret.
	space  []byte
	err    error
}

func newScrubber(secrets []string) *scrubber {
	s := &scrubber{}
	for _, secret := range secrets {
		if len(secret) >= minScrubbed {
			s.secrets = append(s.secrets, []byte(secret))
		}
	}
	return s
}

// replace changes text in place.
func (s *scrubber) replace(text []byte) []byte {
	for _, secret := range s.secrets {
		for rest := text; ; {
			i := bytes.Index(rest, secret)
			if i < 0 {
				break
			}
			copy(rest[i:i+len(secret)], login.StandIn+strings.Repeat("-", len(secret)))
			rest = rest[i+len(secret):]
		}
	}
	return text
}

func (s *scrubber) Read(p []byte) (int, error) {
	for s.ready == 0 && s.err == nil {
		s.fill()
	}
	if s.ready == 0 {
		return 0, s.err
	}
	n := copy(p, s.buffer[:s.ready])
	s.buffer, s.ready = s.buffer[n:], s.ready-n
	return n, nil
}

func (s *scrubber) fill() {
	const chunk = 32 << 10
	held := len(s.buffer)
	s.space = slices.Grow(append(s.space[:0], s.buffer...), chunk)
	var n int
	n, s.err = s.source.Read(s.space[held : held+chunk])
	s.buffer = s.space[:held+n]
	holdsSecret := slices.ContainsFunc(s.secrets, func(secret []byte) bool { return bytes.Contains(s.buffer, secret) })
	if holdsSecret {
		s.replace(s.buffer)
	}
	if holdsSecret && s.altered != nil {
		if err := s.altered(); err != nil {
			s.err = err
			return
		}
	}
	s.ready = len(s.buffer)
	if s.err == nil {
		s.ready -= s.undecided()
	}
}

// undecided gives the length of the longest end of the buffer that starts a secret.
func (s *scrubber) undecided() (longest int) {
	for _, secret := range s.secrets {
		for n := min(len(secret)-1, len(s.buffer)); n > longest; n-- {
			if bytes.HasSuffix(s.buffer, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}
