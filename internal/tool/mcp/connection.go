package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/platform/version"
)

const (
	defaultStartTimeout = time.Minute // A server may first have to be downloaded by npx or uvx.
	closeGrace          = 500 * time.Millisecond
	listPause           = 100 * time.Millisecond // Lists are this far apart, since a server may never stop changing its tools.

	// handshakeRevision is the last revision of the protocol that begins with "initialize".
	handshakeRevision = "2025-11-25"
)

// transport is a way to a server that can be cut, whatever the server does.
type transport interface {
	sdk.Transport

	// cut releases everything, and gives the reason if the server had ended first.
	cut() error
}

// connection is one attempt to reach a server, and the session that comes of it.
type connection struct {
	server  *server
	printed *tail
	changed chan struct{} // The channel signals that the list of tools has changed.

	life context.Context // The context's cause continues a sentence that begins with the server.
	end  context.CancelCauseFunc

	ready   chan struct{} // The channel is closed once session is set and the tools are listed.
	session *sdk.ClientSession

	loginBefore time.Time // This is the time of the last sign-in before the connection began.

	// The server's lock guards these fields.
	calls   int
	expired bool
}

func newConnection(s *server) *connection {
	c := &connection{server: s, printed: new(tail), changed: make(chan struct{}, 1), ready: make(chan struct{}), loginBefore: s.lastLogin()}
	c.life, c.end = context.WithCancelCause(s.life)
	return c
}

func (c *connection) await(ctx context.Context) (*sdk.ClientSession, error) {
	select {
	case <-c.ready:
	case <-c.life.Done():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := context.Cause(c.life); err != nil {
		return nil, err
	}
	return c.session, nil
}

// revision gives the protocol's revision, or "" unless the connection is in use.
func (c *connection) revision() string {
	select {
	case <-c.ready:
		if c.life.Err() == nil {
			return c.session.InitializeResult().ProtocolVersion
		}
	default:
	}
	return ""
}

func (c *connection) startTimeout() time.Duration {
	return cmp.Or(c.server.def.StartTimeout, defaultStartTimeout)
}

// run returns when the connection is over and its processes are gone.
func (c *connection) run() {
	err := c.serveAnyWay()
	refused := refusalIn(err)
	if refused != nil {
		err = refused // The SDK's words around the refusal are dropped.
	}
	what := "has stopped"
	if c.revision() == "" {
		what = "did not start"
	}
	printed := c.printed.quote(c.server.opts.Mask)
	problem := fmt.Sprintf("%s: %.900s%s", what, c.server.opts.Mask(err.Error()), printed)
	for _, name := range c.server.withheldIn(printed) {
		problem += "; " + withheldAdvice(name)
	}
	c.server.failed(c, problem, refused)
	c.end(errors.New(problem))
}

// serveAnyWay falls back on the ways of older servers.
func (c *connection) serveAnyWay() error {
	deadline, sse := time.Now().Add(c.startTimeout()), c.server.def.SSE
	err := c.serve("", sse, deadline)
	if c.session != nil || c.life.Err() != nil || !time.Now().Before(deadline) {
		return err
	}
	switch refused := refusalIn(err); {
	case errors.Is(err, errHelper): // The helper may ask the person for a password, so it is not run twice.
	case refused == nil:
		// Some older servers exit or hang up on a first request that is not "initialize".
		c.printed.reset()
		return c.serve(handshakeRevision, sse, deadline)
	case refused.suggestsSSE() && !sse:
		second := c.serve(handshakeRevision, true, deadline)
		if c.session != nil || needsCredentials(second) {
			return second
		}
	}
	return err
}

// serve connects, keeps the list of tools up to date, and gives the reason that it stopped.
func (c *connection) serve(revision string, sse bool, deadline time.Time) (err error) {
	ctx, cancel := context.WithCancelCause(c.life)
	defer cancel(nil)
	late := time.AfterFunc(time.Until(deadline), func() { cancel(fmt.Errorf("no answer within %s", c.startTimeout())) })
	defer late.Stop()
	t, err := c.dial(ctx, sse)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(t.cut(), context.Cause(ctx), err) }()

	starting := context.AfterFunc(ctx, func() { _ = t.cut() })
	defer starting()
	var undiscovered error
	session, err := c.client(&undiscovered).Connect(ctx, t, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil && needsCredentials(undiscovered) {
		return undiscovered // A server with only the newer revision has gone on to refuse "initialize", which says less.
	}
	if err != nil {
		return err
	}
	defer func() {
		defer time.AfterFunc(closeGrace, func() { _ = t.cut() }).Stop()
		_ = session.Close()
	}()
	c.session = session
	list, err := listTools(ctx, session)
	if err != nil {
		return err
	}
	late.Stop()
	starting()
	c.server.listed(list)
	close(c.ready)
	return c.follow(ctx)
}

func (c *connection) dial(ctx context.Context, sse bool) (transport, error) {
	def := c.server.def
	if def.URL != "" {
		return newRemote(ctx, c.server, sse)
	}
	box, err := c.server.opts.Sandbox(def)
	if err != nil {
		return nil, err
	}
	return startCommand(ctx, box, def, c.printed)
}

// client makes the SDK's client. It stores the error of "server/discover", which the SDK drops, in undiscovered.
func (c *connection) client(undiscovered *error) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "belay", Version: version.String()}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},                  // The default would offer roots.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // The function exchange does the rounds itself.
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			c.server.expectList()
			select {
			case c.changed <- struct{}{}:
			default:
			}
		},
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			c.server.progress.report(r.Params)
		},
	})
	// Some older servers never answer a request that they do not know. Giving up on it leads to "initialize".
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != "server/discover" {
				return next(ctx, method, req)
			}
			ctx, cancel := context.WithTimeout(ctx, c.startTimeout()/6)
			defer cancel()
			result, err := next(ctx, method, req)
			*undiscovered = err
			return result, err
		}
	})
	return client
}

// follow lists the tools again whenever they change, until the session ends.
func (c *connection) follow(ctx context.Context) error {
	ended := make(chan error, 1)
	go func() { ended <- cmp.Or(c.session.Wait(), errors.New("it closed the connection")) }()
	changed, pause := c.changed, (<-chan time.Time)(nil)
	for {
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
			c.relist(ctx)
			changed, pause = nil, time.After(listPause)
		case <-pause:
			changed = c.changed
		}
	}
}

func (c *connection) relist(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.startTimeout())
	defer cancel()
	if list, err := listTools(ctx, c.session); err != nil {
		c.server.listFailed(fmt.Sprintf("changed its tools and did not list them: %.500s", c.server.opts.Mask(err.Error())))
	} else {
		c.server.listed(list)
	}
}
