// Package api serves sessions over HTTP: the routes under /v1, their event streams,
// webhooks and metrics, and the guards that every request passes. It reaches sessions only
// through package admit, and decides nothing about settings or turns.
package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/service/admit"
)

// Options configures a server.
type Options struct {
	Access  Access
	MaxBody int64         // A body may have this many bytes.
	Grace   time.Duration // Running calls get this long to finish at shutdown.
	Webhook *Webhook      // This is nil if there is no webhook.
	Runner  Runner
	Metrics *Metrics // These must be the metrics that observe the service.
	Log     *slog.Logger
}

// Runner is a second contract, served outside /v1 behind the same guards.
type Runner interface {
	Routes() map[string]http.Handler
	Health() map[string]any
}

// Server is an [http.Handler] that also does a server's background work, in [Server.Serve].
type Server struct {
	opts    Options
	service *admit.Service
	mux     *http.ServeMux
	api     huma.API

	draining   atomic.Bool
	streams    context.Context // This ends once no turn can write another event.
	endStreams func()
}

// New makes a server.
func New(c *admit.Service, opts Options) *Server {
	s := &Server{opts: opts, service: c, mux: http.NewServeMux()}
	s.streams, s.endStreams = context.WithCancel(context.Background())
	s.routes()
	for pattern, handler := range opts.Runner.Routes() {
		s.mux.Handle(pattern, handler)
	}
	return s
}

// flushTime is how long responses get to reach their readers at shutdown.
const flushTime = 3 * time.Second

// Serve answers requests and carries turns on until ctx ends. Then it lets running
// calls finish, for the grace period or until hurry ends, and leaves their turns to the next process.
func (s *Server) Serve(ctx, hurry context.Context, l net.Listener) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	web := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
	}
	announce := s.announce
	if s.opts.Webhook == nil {
		announce = nil
	}
	var running sync.WaitGroup
	var webErr, turnsErr error
	running.Go(func() {
		if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			webErr = err
			fail(err)
		}
	})
	running.Go(func() {
		if err := s.service.Server.Work(s.streams, announce); ctx.Err() == nil {
			turnsErr = err
			fail(err)
		}
	})
	<-ctx.Done()

	s.drain(hurry)
	closing, stop := context.WithTimeout(hurry, flushTime)
	defer stop()
	if web.Shutdown(closing) != nil {
		_ = web.Close() // The listener is closed already.
	}
	running.Wait()
	return cmp.Or(webErr, turnsErr)
}

// drain keeps the listener open, so that people can still watch and answer.
func (s *Server) drain(hurry context.Context) {
	s.draining.Store(true)
	s.opts.Log.Info("draining", "turns", s.service.Server.Running(), "grace", s.opts.Grace)
	grace, stop := context.WithTimeout(hurry, s.opts.Grace)
	defer stop()
	s.service.Server.Drain(grace)
	s.endStreams()
}
