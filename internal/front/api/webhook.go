package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// Webhook is a receiver of announcements.
type Webhook struct {
	url    string
	signer *standardwebhooks.Webhook
	http   *http.Client
}

// NewWebhook takes a secret in the form of Standard Webhooks: "whsec_" and base64.
func NewWebhook(address, secret string) (*Webhook, error) {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("%w webhook: give an http or https URL", session.ErrInvalid)
	}
	const shortest = 32 // The standard asks for 24 bytes, which take this many in base64.
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || len(bytes.TrimPrefix([]byte(secret), []byte("whsec_"))) < shortest {
		return nil, fmt.Errorf("%w webhook: set BELAY_WEBHOOK_SECRET to whsec_ and the base64 of 24 or more random bytes", session.ErrInvalid)
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Webhook{address, signer, &http.Client{Transport: outbound.Transport(), Timeout: 15 * time.Second, CheckRedirect: noRedirects}}, nil
}

func (h *Webhook) send(ctx context.Context, e session.Event) error {
	body, err := json.Marshal(wire.Webhook{Type: e.Body.Type(), Timestamp: e.Time.Format(time.RFC3339Nano), Data: e})
	if err != nil {
		return err
	}
	// The ID is the same at every try. The time tells a session from a deleted one of the same ID.
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", e.Session, e.Seq, e.Time.UnixMicro()))
	id, now := fmt.Sprintf("msg_%x", sum[:16]), time.Now()
	signature, err := h.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set(standardwebhooks.HeaderWebhookID, id)
	r.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	reply, err := h.http.Do(r)
	if err != nil {
		return errors.Unwrap(err) // This leaves out the URL, which may hold a secret.
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 4<<10) // Reading the body lets the connection be used again.
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", reply.StatusCode)
	}
	return nil
}

// announce makes one try at sending an event to the webhook.
func (s *Server) announce(ctx context.Context, e session.Event, again time.Time) error {
	err := s.opts.Webhook.send(ctx, e)
	if err == nil {
		s.opts.Metrics.add("webhooks", label("result", "delivered"), 1)
	} else if ctx.Err() == nil {
		s.opts.Metrics.add("webhooks", label("result", "failed"), 1)
		s.opts.Log.Warn("a webhook failed", "session", e.Session, "seq", e.Seq, "error", err, "again", again)
	}
	return err
}
