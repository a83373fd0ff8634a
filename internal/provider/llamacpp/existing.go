package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/model"
)

const (
	propsLife = time.Minute // A server may have been restarted with other settings after this long.
	maxDoubts = 4
	loadLimit = 30 * time.Minute
)

// existing is a server that someone else runs.
type existing struct {
	endpoint
	required bool        // required makes it an error if the server is not a llama-server.
	suspect  atomic.Bool // suspect means that a request has failed since the last probe.

	lock    *semaphore.Weighted // lock guards the fields below, and can be waited for with a context.
	props   props
	checked time.Time
	doubts  int  // doubts counts the probes that told nothing while the server's make was unknown.
	foreign bool // foreign means that the server has shown itself to be of another make.
}

func (*existing) use() func() { return func() {} }

func (s *existing) failed(_ site, err error) error {
	s.suspect.Store(true)
	return err
}

func (s *existing) ready(ctx context.Context, show func(model.Progress)) (site, error) {
	began := time.Now()
	for first := true; ; first = false {
		p, err := s.currentProps(ctx)
		switch {
		case !errors.Is(err, errLoading):
			return site{&s.endpoint, p}, err
		case time.Since(began) > loadLimit:
			return site{}, &model.Error{Class: model.Invalid, Message: fmt.Sprintf("%s: %v after %v", s.cfg.Name, err, loadLimit)}
		case first:
			show(model.Progress{Stage: "loading the model"})
		}
		if !retry.Pause(ctx, pollEvery) {
			return site{}, ctx.Err()
		}
	}
}

// currentProps returns the server's props, and asks for them only if they are in doubt.
func (s *existing) currentProps(ctx context.Context) (props, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return props{}, err
	}
	defer s.lock.Release(1)
	suspect := s.suspect.Swap(false)
	if s.foreign || !suspect && time.Since(s.checked) < propsLife {
		return s.props, nil
	}
	s.checked = time.Time{}
	p, err := s.probe(ctx)
	// A proxy's passing failure must not get a request sent with no slot.
	makeUnknown := !s.required && !s.props.isLlama()
	for makeUnknown && errors.Is(err, errTemporary) && s.doubts < maxDoubts && retry.Pause(ctx, pollEvery) {
		s.doubts++
		p, err = s.probe(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return props{}, ctx.Err()
	case errors.Is(err, errLoading), err != nil && s.required && !s.props.isLlama():
		return props{}, err
	case err != nil:
		// The props stay as they were, and the request will tell what is wrong.
	case s.required && !p.isLlama():
		return props{}, &model.Error{Class: model.Invalid, Message: fmt.Sprintf(
			"%s: the server's /props is not that of a llama-server with a model; for any other server use openai/%s", s.cfg.Name, s.cfg.ID)}
	default:
		// A proxy may answer for a llama-server that is restarting.
		s.foreign = !p.isLlama() && !s.props.isLlama()
		s.props = p
	}
	s.checked = time.Now()
	return s.props, nil
}
