package egress

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox/egress/login"
)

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
