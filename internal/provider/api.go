package provider

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/belay/belay/model"
)

// API is a [model.Model] at an HTTP endpoint, made of the two halves of a wire format.
type API struct {
	Config Config
	Path   string
	Header http.Header // Header holds the wire format's own headers.

	// Encode returns the pieces of a request's body, as [Post] takes them.
	Encode func(*model.Request) ([][]byte, error)

	// Decode emits a reply's chunks, until the reply is whole or the stream fails.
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
	return stream.bill(a.Decode(stream, emit))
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
