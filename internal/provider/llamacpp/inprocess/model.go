//go:build yzma

package inprocess

import (
	"context"
	"errors"
	"iter"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// models maps a Config to its *Model. Weights take long to load, so they stay
// for the life of the process.
var models sync.Map

// Model answers one request at a time, and takes no tools: see package texttool.
type Model struct {
	config Config
	queue  *semaphore.Weighted // queue is a mutex whose waiters can give up.
	loaded *loaded             // loaded is nil until a load succeeds, and is guarded by queue.
}

// Open returns the process's model for a config. The model loads when it is first used.
func Open(c Config) *Model {
	m, _ := models.LoadOrStore(c, &Model{config: c, queue: semaphore.NewWeighted(1)})
	return m.(*Model)
}

// Connect loads the model, and returns its context window.
func (m *Model) Connect(ctx context.Context, show func(model.Progress)) (window int, err error) {
	if err := m.acquire(ctx, show); err != nil {
		return 0, err
	}
	defer m.queue.Release(1)
	return m.loaded.window, nil
}

// Stream implements [model.Model].
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return provider.Chunks(ctx, func(ctx context.Context, emit func(model.Chunk)) error { return m.answer(ctx, req, emit) })
}

func (m *Model) answer(ctx context.Context, req *model.Request, send func(model.Chunk)) error {
	if len(req.Tools) > 0 {
		return errors.New("a model in process takes tools only as text")
	}
	for _, message := range req.Messages {
		if len(message.Images) > 0 {
			return &model.Error{Class: model.BadImage, Message: "a model in process cannot see images"}
		}
	}
	if err := m.acquire(ctx, func(p model.Progress) { send(p) }); err != nil {
		return err
	}
	defer m.queue.Release(1)
	return m.loaded.generate(ctx, req, send)
}

// acquire waits for the model and loads it. Unless it fails, the caller holds the queue.
func (m *Model) acquire(ctx context.Context, show func(model.Progress)) (err error) {
	if !m.queue.TryAcquire(1) {
		show(model.Progress{Stage: "waiting for the model"})
		if m.queue.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
		}
	}
	if m.loaded == nil {
		m.loaded, err = load(ctx, m.config, show)
	}
	if err != nil {
		m.queue.Release(1)
	}
	return err
}
