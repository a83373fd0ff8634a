package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

// Every node takes jobs from these queues, and from the queue of its home.
const (
	anyNode = "turns"
	errands = "errands" // These jobs must not wait for turns to end.
)

func homeQueue(home string) string { return "home_" + home }

// choreArgs is a [store.Chore] as a job.
type choreArgs struct {
	Chore   string `json:"chore"`
	Session string `json:"session,omitempty"`
	Seq     int64  `json:"seq,omitempty"`
}

func (choreArgs) Kind() string { return "chore" }

func (s *Store) wanted(chores []store.Chore) []store.Chore {
	return slices.DeleteFunc(chores, func(c store.Chore) bool { return c.Kind == store.Notify && !s.opts.Announce })
}

// route finds, for sessions that servers carry on, the home that has a node to run them, if any.
// The lock keeps that node from being buried before the job that counts on it can be seen.
const route = `SELECT s.id, coalesce((SELECT n.home FROM nodes n WHERE n.home = h.home AND n.taking AND (n.id != $2 OR $3) LIMIT 1 FOR KEY SHARE SKIP LOCKED), '')
	FROM sessions s JOIN heads h ON h.session = s.id WHERE s.id = ANY($1::text[]) AND s.served NOT IN ('', 'once')`

func (s *Store) routes(ctx context.Context, tx pgx.Tx, ids []string) (map[string]string, error) {
	homes := map[string]string{}
	var id, home string
	rows, _ := tx.Query(ctx, route, ids, s.id, s.taking.Load())
	_, err := pgx.ForEachRow(rows, []any{&id, &home}, func() error {
		homes[id] = home
		return nil
	})
	return homes, err
}

// enqueue adds a job for each chore, but only one job to wake a session at once.
func (s *Store) enqueue(ctx context.Context, tx pgx.Tx, chores []store.Chore) error {
	var ids []string
	for _, c := range chores {
		ids = append(ids, c.Session)
	}
	if len(ids) == 0 {
		return nil
	}
	homes, err := s.routes(ctx, tx, ids)
	var jobs []river.InsertManyParams
	woken := map[string]bool{}
	for _, c := range chores {
		opts := river.InsertOpts{Queue: anyNode, MaxAttempts: math.MaxInt16}
		switch home, served := homes[c.Session]; {
		case !served:
			continue
		case c.Kind == store.Notify:
			opts.Queue = errands
		case time.Until(c.Due) > 0: // By then the session may be on any home.
			opts.ScheduledAt = c.Due
		case woken[c.Session]:
			continue
		default:
			woken[c.Session] = true
			if home != "" {
				opts.Queue = homeQueue(home)
			}
		}
		jobs = append(jobs, river.InsertManyParams{Args: choreArgs{c.Kind, c.Session, c.Seq}, InsertOpts: &opts})
	}
	if err == nil && len(jobs) > 0 {
		_, err = s.jobs.InsertManyTx(ctx, tx, jobs)
	}
	return err
}

// Wake has some node check whether a session has something to do.
func (s *Store) Wake(ctx context.Context, id string) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		return s.enqueue(ctx, tx, []store.Chore{{Kind: store.Wake, Session: id}})
	})
}

// Prefer has a session's turns run on this home, for as long as a node there takes jobs.
func (s *Store) Prefer(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE heads SET home = $2 WHERE session = $1", id, s.opts.Home)
}

// Elsewhere reports whether a session's turns should run on another home.
func (s *Store) Elsewhere(ctx context.Context, id string) (bool, error) {
	return store.Value[bool](ctx, s, "SELECT true FROM heads h JOIN nodes n USING (home) WHERE session = $1 AND home != $2 AND taking", id, s.opts.Home)
}

// running leaves out cancelled jobs, which keep the running state until River's rescuer gets to them.
func running() *river.JobListParams {
	return river.NewJobListParams().First(10_000).States(rivertype.JobStateRunning).Where("metadata ->> 'cancel_attempted_at' IS NULL")
}

const lastNode = "attempted_by[cardinality(attempted_by)]"

func runningOn(node string) *river.JobListParams {
	return running().Where(lastNode+" = @node", river.NamedArgs{"node": node})
}

func waitingFor(home string) *river.JobListParams {
	return river.NewJobListParams().First(10_000).Queues(homeQueue(home)).States(rivertype.JobStateAvailable, rivertype.JobStateRetryable, rivertype.JobStateScheduled)
}

// takeBack cancels some jobs and returns their chores, since River has no way to hand a job to another node.
func (s *Store) takeBack(ctx context.Context, tx pgx.Tx, lists ...*river.JobListParams) (chores []store.Chore, _ error) {
	for _, params := range lists {
		for {
			found, err := s.jobs.JobListTx(ctx, tx, params)
			if err != nil {
				return nil, err
			}
			if len(found.Jobs) == 0 {
				break
			}
			for _, job := range found.Jobs {
				var args choreArgs
				if err := json.Unmarshal(job.EncodedArgs, &args); err != nil {
					return nil, err
				}
				if _, err := s.jobs.JobCancelTx(ctx, tx, job.ID); err != nil {
					return nil, err
				}
				chores = append(chores, store.Chore{Kind: args.Chore, Session: args.Session, Seq: args.Seq})
			}
		}
	}
	return chores, nil
}

func (s *Store) requeue(ctx context.Context, jobs *river.JobListParams) error {
	return s.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		chores, err := s.takeBack(ctx, tx, jobs)
		if err == nil {
			err = s.enqueue(ctx, tx, chores)
		}
		return err
	})
}

// recoverJobs queues again the jobs that River lists as this node's and that the node is not working on:
// the answer to their fetch, or the report of their end, was lost with a connection.
func (s *Store) recoverJobs() {
	const startsWithin = 2 * time.Second // A job that has been fetched starts within this time.
	if !retry.Pause(s.open, startsWithin) {
		return
	}
	working := []int64{}
	for id := range s.working.Range {
		working = append(working, id.(int64))
	}
	lost := runningOn(s.id).Where("attempted_at < @before AND id != ALL(@working)", river.NamedArgs{"before": time.Now().Add(-startsWithin), "working": working})
	if err := s.requeue(s.open, lost); err != nil && s.open.Err() == nil {
		s.opts.Log.Warn("lost jobs could not be looked for", "error", err)
	}
}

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
