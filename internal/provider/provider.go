// Package provider owns what all model providers share: settings, a streaming POST with time limits,
// server-sent events, the caching of request bodies, the numbering of a reply's parts and the
// classification of errors. Its subpackages each speak one wire format. Nothing here retries or
// touches a session's log.
package provider

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/model"
)

// Config says which model to call, where and how patiently.
type Config struct {
	Name    string // Name is of the form "openai/gpt-x", and is compared with model.Message.Model.
	ID      string // ID is the model's ID on the wire.
	BaseURL string
	Key     string            // Key is empty for a server that needs no key.
	Headers map[string]string // Headers go with every request, and override the wire format's own.

	// KeyHeaders names the headers that carry the key. Nil means the wire format's usual header,
	// which is Authorization unless the format sets another. There the key goes as a bearer's token.
	KeyHeaders []string

	// FirstByte is how long the server may be quiet before its reply begins, and
	// Silence how long after that. A keep-alive restarts the clock. The defaults
	// are 10 and 5 minutes, or 30 and 10 for a loopback or private address, where
	// a CPU may be reading the prompt.
	FirstByte time.Duration
	Silence   time.Duration
}

// AtRoot returns the config for a local server's own routes, which are beside /v1.
func (c Config) AtRoot() Config {
	if u, err := url.Parse(c.BaseURL); err == nil {
		u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"), "/v1")
		c.BaseURL = u.String()
	}
	return c
}

func (c Config) key() string { return strings.TrimSpace(c.Key) }

func (c Config) limits(host string) (firstByte, silence time.Duration) {
	firstByte, silence = 10*time.Minute, 5*time.Minute
	if addr, _ := netip.ParseAddr(host); host == "localhost" || addr.IsLoopback() || addr.IsPrivate() {
		firstByte, silence = 30*time.Minute, 10*time.Minute
	}
	return cmp.Or(c.FirstByte, firstByte), cmp.Or(c.Silence, silence)
}

// API is a [model.Model] at an HTTP endpoint, made of the two halves of a wire format.
type API struct {
	Config Config
	Path   string
	Header http.Header // Header holds the wire format's own headers.

	// Encode returns the pieces of a request's body, as [Post] takes them.
	Encode func(*model.Request) ([][]byte, error)

	// Decode emits a reply's chunks, until the reply is whole or the stream fails. It returns io.EOF if the reply stops short.
	Decode func(stream *Stream, emit func(model.Chunk)) error

	// Concede, if it is set, is given the server's reason for a refusal, in lower case. It
	// reports whether it has changed the API or its encoder to suit the server,
	// which it must do only once for each cause. The request is then sent again.
	Concede func(refusal string) bool

	refusedLevels []model.Thinking
	ceiling       int // ceiling is the most output that the server allows, or 0 if it has not said.
}

// Stream implements [model.Model].
func (a *API) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return Chunks(ctx, func(ctx context.Context, emit func(model.Chunk)) error {
		var reroutedBy error
		for {
			path := a.Path
			err := a.send(ctx, a.withinLimits(req), emit)
			if !a.concede(req, err) {
				return withCause(err, reroutedBy)
			}
			if a.Path != path {
				reroutedBy = err
			}
		}
	})
}

// withCause adds to a refusal the earlier refusal that sent the request to another route.
// A gateway may lack that route, and only the earlier refusal says what else to do.
func withCause(err, reroutedBy error) error {
	failure, classified := errors.AsType[*model.Error](err)
	cause, rerouted := errors.AsType[*model.Error](reroutedBy)
	if rerouted && classified && failure.Class == model.Invalid {
		failure.Message += " (tried because of " + cause.Message + ")"
	}
	return err
}

func (a *API) send(ctx context.Context, req *model.Request, emit func(model.Chunk)) error {
	body, err := a.Encode(req)
	if err != nil {
		return &model.Error{Class: model.Invalid, Message: "cannot make a request for " + a.Config.Name + ": " + err.Error()}
	}
	stream, err := Post(ctx, a.Config, a.Path, a.Header, body...)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = a.Decode(stream, emit)
	if errors.Is(err, io.EOF) {
		err = stream.Errorf(model.Unavailable, "the stream ended before the reply did")
	}
	return stream.bill(err)
}

// Chunks yields what reply emits, and then its error. If the consumer stops, it
// is told nothing more, and reply's context ends.
func Chunks(ctx context.Context, reply func(ctx context.Context, emit func(model.Chunk)) error) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		wanted := true
		err := reply(ctx, func(c model.Chunk) {
			wanted = wanted && yield(c, nil)
			if !wanted {
				cancel()
			}
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}
