package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcpauth"
)

// refusal is an HTTP answer that says that a request was not carried out.
type refusal struct {
	status int
	advice string

	expired    bool               // The server no longer knows the session.
	challenge  *mcpauth.Challenge // The challenge is set if the refusal is about credentials.
	needsLogin bool
}

func (r *refusal) Error() string { return answered(r.status, r.advice) }

func answered(status int, detail string) string {
	return strings.TrimSuffix(fmt.Sprintf("it answered %d %s: %s", status, http.StatusText(status), detail), ": ")
}

// quoteBody gives the start of what came with a failure, unless that is a web page.
func (s *server) quoteBody(body []byte) string {
	body = bytes.TrimSpace(body)
	if len(body) == 0 || body[0] == '<' {
		return ""
	}
	return fmt.Sprintf("%.200q", s.opts.Mask(string(body)))
}

// refusalIn gives the refusal in an error, or nil.
func refusalIn(err error) *refusal {
	r, _ := errors.AsType[*refusal](err)
	return r
}

func needsCredentials(err error) bool {
	refused := refusalIn(err)
	return refused != nil && refused.challenge != nil
}

// suggestsSSE reports the answers that a server with the older transport gives to the newer's first request.
func (r *refusal) suggestsSSE() bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, r.status)
}

// refusal gives the refusal in an answer, or nil if the SDK should see the answer, as it should an error of the protocol's own.
func (r *remote) refusal(req *http.Request, resp *http.Response, body []byte) *refusal {
	if resp.StatusCode/100 != 4 {
		return nil
	}
	refused := &refusal{status: resp.StatusCode}
	if challenge, ok := mcpauth.ChallengeOf(resp); ok {
		refused.challenge = &challenge
		refused.advice, refused.needsLogin = r.advise(challenge)
		return refused
	}
	// The protocol says 404, but servers that follow the TypeScript SDK's examples say 400.
	hasSession := req.Header.Get("Mcp-Session-Id") != "" || r.sse && req.Method == http.MethodPost
	blamesSession := resp.StatusCode == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session"))
	refused.expired = hasSession && (resp.StatusCode == http.StatusNotFound || blamesSession)
	if refused.expired {
		refused.advice = "it does not know the session"
		return refused
	}
	message, _ := jsonrpc.DecodeMessage(body) // Most such bodies hold no message.
	response, isResponse := message.(*jsonrpc.Response)
	carriesErrors := resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusNotFound
	if carriesErrors && isResponse && response.Error != nil {
		return nil
	}
	refused.advice = r.server.quoteBody(body)
	if wait := resp.Header.Get("Retry-After"); wait != "" {
		refused.advice = strings.TrimSpace(fmt.Sprintf("%s (Retry-After: %.40s)", refused.advice, wait))
	}
	return refused
}

// advise says what would get a request past a challenge.
func (r *remote) advise(c mcpauth.Challenge) (advice string, needsLogin bool) {
	def := r.server.def
	if c.LacksScope && len(c.Scopes) > 0 {
		advice = fmt.Sprintf("it needs the scope %.150q; ", strings.Join(c.Scopes, " "))
	} else if c.LacksScope {
		advice = "it needs a scope that it does not name; "
	}
	switch {
	case r.headers.current().Get("Authorization") != "":
		return advice + "it does not take the token in its headers for this", false
	case !def.Personal:
		return advice + `give it a token in "headers", as only a server in mcp.json or a trusted .mcp.json can sign in`, false
	case !r.signsIn():
		return advice + `give it a token in "headers", as its OAuth is off`, false
	case def.OAuth.Unattended():
		return advice + "it does not take the token that its credentials get", false
	case c.LacksScope && len(def.OAuth.Scopes) > 0:
		advice += `once that is among its "scopes", `
	}
	return advice + r.server.loginAdvice(), true
}

func (s *server) renewalRefusal(failed *mcpauth.RenewalError) *refusal {
	refused := &refusal{status: http.StatusUnauthorized, advice: fmt.Sprintf("%.250s", strings.Join(strings.Fields(s.opts.Mask(failed.Error())), " "))}
	if !s.def.OAuth.Unattended() {
		refused.advice += "; if that goes on, " + s.loginAdvice()
	}
	return refused
}

func (s *server) loginAdvice() string {
	name := s.def.Name
	if isPlain := name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_.-") == ""; !isPlain {
		name = sandbox.Words(name)
	}
	return fmt.Sprintf("a person must sign in, by running `belay mcp login %s` in a terminal", name)
}

// Login has a person sign in to a server. It first connects without a sign-in, to learn what the server asks for.
func Login(ctx context.Context, def config.Server, opts Options, person mcpauth.Person) error {
	if err := refuseLogin(def); err != nil {
		return err
	}
	account := opts.Logins.Account(def, opts.Hold)
	opts.Servers, opts.Logins, opts.Lists = []config.Server{def}, "", os.DevNull
	anonymous := New(opts)
	status := anonymous.Check(ctx)[0]
	if err := errors.Join(anonymous.Close(), context.Cause(ctx)); err != nil {
		return err
	}
	if denied := anonymous.servers[0].denied; denied != nil {
		return account.Login(ctx, denied.challenge, person)
	}
	if status.Revision == "" {
		return fmt.Errorf("it %s", status.Problems[len(status.Problems)-1])
	}
	return account.Login(ctx, nil, person)
}

func refuseLogin(def config.Server) error {
	switch {
	case def.URL == "":
		return errors.New(`it is a command, which takes its credentials from "env"`)
	case def.OAuth.Off:
		return errors.New("its config turns OAuth off")
	}
	for name, value := range def.Header {
		if http.CanonicalHeaderKey(name) == "Authorization" && value != "" {
			return errors.New(`its "headers" have an Authorization, which is sent in place of any sign-in; remove that first`)
		}
	}
	return nil
}

// noteRefusal remembers a refusal if it is about credentials. The caller holds the lock.
func (s *server) noteRefusal(refused *refusal, loginBefore time.Time) {
	s.denied = nil
	if refused != nil && refused.challenge != nil {
		s.denied, s.deniedLogin = refused, loginBefore
	}
}

func (s *server) lastLogin() time.Time {
	if s.account == nil {
		return time.Time{}
	}
	return s.account.LastLogin()
}

// noticeLogin ends the back-off of a server that a person has signed in to since it refused. The caller holds the lock.
func (s *server) noticeLogin() {
	if s.denied == nil || s.lastLogin().Equal(s.deniedLogin) {
		return
	}
	s.denied, s.problem = nil, ""
	if s.retryAt.IsZero() {
		return
	}
	s.retryAt = time.Now()
	s.beginWait(firstListWait)
}
