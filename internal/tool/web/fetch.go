package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/tool"
)

const (
	// timeout bounds a whole call: its redirects, and the last byte of the body.
	timeout = time.Minute

	maxRedirects = 10
)

// fetch is one call of the tool.
type fetch struct {
	client  *egress.Client
	permit  func(host string) sandbox.Permit // It decides on each redirect.
	timeout time.Duration
}

func (f fetch) run(ctx context.Context, target *url.URL) (tool.Result, error) {
	tooSlow := fmt.Errorf("%s was not fetched within %v; for a slow or endless answer, use curl in bash", target, f.timeout)
	ctx, cancel := awake.WithTimeoutCause(ctx, f.timeout, tooSlow)
	defer cancel()
	result, err := f.follow(ctx, target)
	if err != nil && ctx.Err() != nil {
		return tool.Result{}, context.Cause(ctx)
	}
	return result, err
}

// follow gets a URL and those that it redirects to, and presents the last answer.
func (f fetch) follow(ctx context.Context, first *url.URL) (tool.Result, error) {
	transport, err := f.client.Transport(ctx)
	if err != nil {
		return tool.Result{}, unreachable(first, err)
	}
	target := first
	for range maxRedirects + 1 {
		answer, err := transport.RoundTrip(request(ctx, target))
		if err != nil {
			return tool.Result{}, unreachable(target, err)
		}
		if !isRedirect(answer) {
			defer answer.Body.Close()
			result, err := present(target, answer)
			if err == nil && target != first {
				result.Text = fmt.Sprintf("[Redirected to %s]\n%s", target, result.Text)
			}
			return result, err
		}
		_ = answer.Body.Close()
		if target, err = f.redirect(target, answer.Header.Get("Location")); err != nil {
			return tool.Result{}, err
		}
	}
	return tool.Result{}, fmt.Errorf("%s redirects more than %d times, last to %s; the site may need cookies or a login", first, maxRedirects, target)
}

// request holds nothing of the user's, and nothing from an earlier answer.
func request(ctx context.Context, target *url.URL) *http.Request {
	req := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{
		"User-Agent":      {"Mozilla/5.0 (compatible; belay)"},
		"Accept":          {"text/markdown, */*;q=0.9"}, // Many sites of documentation have their pages in that form too.
		"Accept-Encoding": {"gzip"},
	}}
	return req.WithContext(ctx)
}

func isRedirect(answer *http.Response) bool {
	codes := []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	return slices.Contains(codes, answer.StatusCode) && answer.Header.Get("Location") != ""
}

// redirect gives the URL to go on to, if the rules allow its host.
func (f fetch) redirect(from *url.URL, location string) (*url.URL, error) {
	reference, err := parseReference(location)
	if err != nil || len(location) > maxURL {
		return nil, fmt.Errorf("%s redirects to %.200q, which is malformed or too long", from, location)
	}
	next, err := clean(from.ResolveReference(reference))
	if err != nil {
		return nil, fmt.Errorf("%s has a redirect that was not followed: %w", from, err)
	}
	if err := f.client.Check(next.Hostname()); err != nil {
		return nil, fmt.Errorf("%s redirects, and %w", from, unreachable(next, err))
	}
	switch permit := f.permit(next.Hostname()); {
	case permit.Allowed:
		return next, nil
	case permit.Barred != "":
		return nil, fmt.Errorf("%s redirects to %s and that was not fetched: %s. Only the user can allow it", from, next, permit.Barred)
	}
	return nil, fmt.Errorf("%s redirects to a host that is not yet allowed. To ask for it, call web_fetch with %s", from, next)
}
