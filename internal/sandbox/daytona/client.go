package daytona

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/platform/retry"
)

// Client calls Daytona's REST API.
type Client struct{ URL, Key string }

const (
	replyTimeout = time.Minute
	maxReply     = 1 << 20
)

// refusal is an answer other than success.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return fmt.Sprintf("Daytona answered %d: %.300q", r.status, r.text) }

func (c Client) route(names ...string) string {
	route := strings.TrimSuffix(c.URL, "/") + "/sandbox"
	for _, name := range names {
		route += "/" + url.PathEscape(name)
	}
	return route
}

// once sends a request a single time, for a call that must not be made twice.
func (c Client) once(ctx context.Context, method, route string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // The body holds only strings and numbers.
	}
	req, err := http.NewRequestWithContext(ctx, method, route, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Key)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Transport: outbound.Transport(), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach Daytona: %w", err)
	}
	defer resp.Body.Close()
	if data, err = io.ReadAll(io.LimitReader(resp.Body, maxReply)); err != nil {
		return err
	}
	if resp.StatusCode/100 == 2 && (reply == nil || json.Unmarshal(data, reply) == nil) {
		return nil
	}
	problem := struct{ Message string }{string(data)}
	_ = json.Unmarshal(data, &problem) // If the answer is not JSON, its whole text is the message.
	return refusal{resp.StatusCode, problem.Message}
}

// call sends a request that is safe to repeat, and repeats it after a passing failure.
func (c Client) call(ctx context.Context, method, route string, body, reply any) error {
	return retry.Do(ctx, func() (bool, error) {
		err := c.once(ctx, method, route, body, reply)
		r, answered := errors.AsType[refusal](err)
		lasting := answered && r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests
		return err != nil && !lasting, err
	})
}
