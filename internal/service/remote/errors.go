package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// transient marks a failure that may be over in a moment, as when a server restarts.
type transient struct{ error }

func (p transient) Unwrap() error { return p.error }

// invalid marks a refusal that is the caller's own mistake, without changing its words.
type invalid struct{ error }

func (i invalid) Unwrap() []error { return []error{i.error, session.ErrInvalid} }

func (c *client) unreachable(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return transient{fmt.Errorf("cannot reach the server at %s: %w", c.opts.URL, err)}
}

func (c *client) foreign(why string) error {
	return fmt.Errorf("%s does not seem to be a belay server: %s", c.opts.URL, why)
}

// refusal gives the error that the same call gives in process or, if there is none, says what to do.
func (c *client) refusal(r *http.Response) error {
	var e wire.Error
	if json.NewDecoder(io.LimitReader(r.Body, maxJSON)).Decode(&e) != nil || e.Code == "" { // The answer may be a proxy's.
		e = wire.Error{Detail: fmt.Sprint(r.StatusCode, " ", http.StatusText(r.StatusCode))}
	}
	switch status := r.StatusCode; {
	case status/100 == 3:
		return fmt.Errorf("the server at %s redirects to %.200q; belay follows no redirect, so give the URL that it means", c.opts.URL, r.Header.Get("Location"))
	case status == http.StatusUnauthorized && c.opts.Token == "":
		return fmt.Errorf("the server at %s needs a token: put it in BELAY_TOKEN", c.opts.URL)
	case status == http.StatusUnauthorized:
		return fmt.Errorf("the server at %s refused the token: put its own in BELAY_TOKEN", c.opts.URL)
	case status == http.StatusTooManyRequests:
		return transient{fmt.Errorf("the server at %s is busy (%w); try again shortly", c.opts.URL, &e)}
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		return transient{fmt.Errorf("the server at %s is not available (%w); try again shortly", c.opts.URL, &e)}
	case status == http.StatusRequestEntityTooLarge || e.Code == "exists":
		return invalid{&e}
	case e.Code == "":
		return c.foreign("it answered " + e.Detail)
	}
	return &e
}

// patience is how long a turn is followed without a server, which is enough for a redeploy.
const patience = 2 * time.Minute

// outage times a run of failures.
type outage struct{ since time.Time }

// wait returns nil when it is time to try again after err, or else why not to.
func (o *outage) wait(ctx context.Context, err error) error {
	if o.since.IsZero() {
		o.since = time.Now()
	}
	lasted := time.Since(o.since)
	if _, ok := errors.AsType[transient](err); !ok || lasted > patience {
		return err
	}
	if !retry.Pause(ctx, min(50*time.Millisecond+lasted/2, 2*time.Second)) {
		return err
	}
	return nil
}

// throughOutage repeats a request, which must be safe to repeat, while the server is away.
func throughOutage(ctx context.Context, try func() error) error {
	var o outage
	for {
		err := try()
		if err == nil || o.wait(ctx, err) != nil {
			return err
		}
	}
}
