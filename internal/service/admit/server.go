package admit

import (
	"context"
	"time"

	"github.com/belay/belay/internal/schedule"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Server is a server's background work.
type Server struct{ worker schedule.Worker }

// Work carries sessions on until ctx ends. It gives their events to announce, as [schedule.Worker] describes.
func (s Server) Work(ctx context.Context, announce func(ctx context.Context, e session.Event, again time.Time) error) error {
	s.worker.Announce = announce
	return s.worker.Run(ctx)
}

// Running counts the sessions whose turns this process is running.
func (s Server) Running() int { return s.worker.Owner.Roster.Running() }

// Ready fails with [service.ErrUnavailable] while requests would.
func (s Server) Ready() error { return s.worker.Owner.Link.Ready() }

// Drain parks every turn for the next process, once its running calls have finished or ctx has ended.
func (s Server) Drain(ctx context.Context) {
	o := s.worker.Owner
	defer context.AfterFunc(ctx, o.Link.StopWaiting)()
	defer o.Link.StopWaiting()
	o.Roster.Drain(ctx)
}

// Hurry says whether calls with a context fail at once while the database is away. Otherwise they wait for it.
func Hurry(ctx context.Context, on bool) context.Context { return store.Hurry(ctx, on) }
