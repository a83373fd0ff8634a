package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

const (
	tidy      = "tidy"
	tidyEvery = time.Minute
)

type worker struct {
	river.WorkerDefaults[choreArgs]
	store *Store
	work  store.Work
}

func (w *worker) Work(ctx context.Context, job *river.Job[choreArgs]) error {
	w.store.working.Store(job.ID, true)
	defer w.store.working.Delete(job.ID)
	ctx = context.WithoutCancel(ctx) // A turn is stopped through its log or its claim.
	if job.Args.Chore == tidy {
		if err := w.work.Tidy(ctx); err != nil {
			w.store.opts.Log.Warn("clean-up has failed", "error", err)
		}
		// A node that wakes from its burial may fetch a job, and die before it has joined again.
		return w.store.requeue(ctx, running().Where("attempted_at < now() - interval '1 minute' AND "+lastNode+" NOT IN (SELECT id FROM nodes)"))
	}
	again := w.work.Do(ctx, store.Chore{Kind: job.Args.Chore, Session: job.Args.Session, Seq: job.Args.Seq, Tries: snoozes(job)})
	if again.IsZero() {
		return nil
	}
	return river.JobSnooze(max(0, time.Until(again)))
}

func snoozes(job *river.Job[choreArgs]) int {
	var metadata struct{ Snoozes int }
	_ = json.Unmarshal(job.Metadata, &metadata) // The count only spaces the tries, so 0 will do.
	return metadata.Snoozes
}

// Work takes jobs until ctx ends. Then it hands the jobs that wait for this node
// to other nodes, and returns when the running jobs have ended.
func (s *Store) Work(ctx context.Context, w store.Work) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{store: s, work: w})
	turns := river.QueueConfig{MaxWorkers: min(w.Turns, river.QueueNumWorkersMax)}
	const keepFor = 10 * time.Minute
	client, err := river.NewClient(riverpgxv5.New(s.pool), &river.Config{
		ID: s.id, Schema: schema, Logger: s.riverLog(), Workers: workers,
		Queues:     map[string]river.QueueConfig{anyNode: turns, homeQueue(s.opts.Home): turns, errands: {MaxWorkers: 32}},
		JobTimeout: -1, FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 500 * time.Millisecond,
		CompletedJobRetentionPeriod: keepFor, CancelledJobRetentionPeriod: keepFor,
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(tidyEvery), func() (river.JobArgs, *river.InsertOpts) {
			return choreArgs{Chore: tidy}, &river.InsertOpts{Queue: errands, MaxAttempts: 1}
		}, &river.PeriodicJobOpts{RunOnStart: true})},
	})
	if err == nil {
		err = s.take(ctx, true)
	}
	if err == nil {
		err = s.try(ctx, func(context.Context) error { return client.Start(s.open) })
	}
	if err != nil {
		return err
	}
	for retry.Pause(ctx, tidyEvery) {
		s.recoverJobs() // The heartbeat does not notice every broken connection.
	}

	// If the database is away, the jobs are handed on by Close, or else by this node's burial.
	leaving := store.Hurry(s.open, true)
	stopped := make(chan error, 1)
	err = s.take(leaving, false)
	go func() { stopped <- client.Stop(s.open) }()
	if err = errors.Join(err, s.requeue(leaving, waitingFor(s.opts.Home))); err != nil {
		s.opts.Log.Warn("the jobs that wait for this node could not be handed on yet", "error", err)
	}
	for tick := time.Tick(beatEvery / 5); ; {
		select {
		case err := <-stopped:
			return err
		case <-tick:
		}
		if _, silent := s.link.state(); s.leaving.Load() && silent > s.patience() {
			return nil // River would go on trying to report its jobs.
		}
	}
}

func (s *Store) take(ctx context.Context, jobs bool) error {
	s.taking.Store(jobs)
	return s.exec(ctx, "UPDATE nodes SET taking = $2 WHERE id = $1", s.id, jobs)
}

// riverLog passes on only River's warnings, and none during an outage, which the heartbeat reports.
func (s *Store) riverLog() *slog.Logger { return slog.New(warnings{s.opts.Log.Handler(), &s.link}) }

type warnings struct {
	slog.Handler
	link *link
}

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && !w.link.down() && w.Handler.Enabled(ctx, level)
}
