package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/postgres"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/turn"
)

// Migrated is what became of one session.
type Migrated struct {
	Session string `json:"session"`
	Already bool   `json:"already,omitempty"` // an earlier run had copied it
	Error   string `json:"error,omitempty"`
}

// Migrate copies the sessions of the home's own database into the cluster's, and reports on each.
// It changes nothing in the home's, and may be run again.
func (c *Client) Migrate(ctx context.Context, report func(Migrated)) error {
	if _, err := os.Stat(sqlite.Path(c.paths.Home)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no sessions; set BELAY_HOME to the home to move", c.paths.Home)
	}
	from, err := sqlite.Open(c.paths.Home)
	if err != nil {
		return err
	}
	defer from.Close()
	m := migration{Client: c, from: from, seen: map[int64][32]byte{}, chores: map[string][]store.Chore{}}
	for _, kind := range []string{store.Wake, store.Notify} {
		chores, err := from.Chores(ctx, kind, time.UnixMicro(math.MaxInt64), -1)
		if err != nil {
			return err
		}
		for _, chore := range chores {
			m.chores[chore.Session] = append(m.chores[chore.Session], chore)
		}
	}
	all, err := from.Sessions(ctx, store.Filter{})
	subagentsFirst(all)
	for _, s := range all {
		result := Migrated{Session: s.ID}
		if result.Already, err = m.move(ctx, s); errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		} else if err != nil {
			result.Error, err = err.Error(), nil
			clear(m.seen)
		}
		report(result)
	}
	return err
}

// subagentsFirst sorts sessions so that a parent's subagents are there before a node can carry it on.
func subagentsFirst(all []Summary) {
	parents, depths := map[string]string{}, map[string]int{}
	for _, s := range all {
		if s.Task {
			parents[s.ID] = s.Parent
		}
	}
	for id, above := range parents {
		for ; above != "" && depths[id] < len(all); above = parents[above] {
			depths[id]++
		}
	}
	slices.SortStableFunc(all, func(a, b Summary) int { return depths[b.ID] - depths[a.ID] })
}

type migration struct {
	*Client
	from   *sqlite.Store
	seen   map[int64][32]byte // objects that have been put
	chores map[string][]store.Chore
}

func (m migration) move(ctx context.Context, s Summary) (already bool, _ error) {
	release, err := m.from.Own(ctx, s.ID)
	if err != nil {
		return false, fmt.Errorf("stop what is running it first: %w", err)
	}
	defer release()
	log, err := turn.Load(ctx, m.from, m.redactor, s.ID)
	if err != nil {
		return false, err
	}
	if there, err := m.store.Sessions(ctx, store.Filter{ID: s.ID}); err != nil || len(there) > 0 {
		return err == nil, cmp.Or(err, m.compare(ctx, s.ID, log.State().Seq))
	}
	a := postgres.Adoptee{Summary: s, Log: m.from, Chores: m.chores[s.ID]}
	if s.Status == store.Running {
		a.Chores = append(a.Chores, store.Chore{Kind: store.Wake, Session: s.ID})
	}
	if a.Marks, err = m.from.Marks(ctx, s.ID); err != nil {
		return false, err
	}
	exact, err := log.Exact(ctx)
	if err != nil {
		return false, err
	} else if len(exact) > 0 && !m.sealed() {
		return false, errors.New("a call waits with a secret in its arguments: set BELAY_DATABASE_KEY, or cancel the turn")
	}
	return false, m.create(ctx, s.ID, func() error {
		err := m.putObjects(ctx, s.ID)
		for key, input := range exact {
			if err == nil {
				err = m.store.KeepArguments(ctx, s.ID, key, input)
			}
		}
		if err == nil {
			a.More, err = m.putWorkspace(ctx, s.ID)
		}
		if err != nil {
			return err
		}
		return m.node.Adopt(ctx, a)
	})
}

// compare requires that the cluster's session of an ID has the last event of the home's.
func (m migration) compare(ctx context.Context, id string, last int64) error {
	ours, errOurs := m.from.Read(ctx, id, last-1)
	theirs, errTheirs := m.store.Read(ctx, id, last-1)
	if err := cmp.Or(errOurs, errTheirs); err != nil || len(ours) > 0 && len(theirs) > 0 && ours[0].Time.Equal(theirs[0].Time) {
		return err
	}
	return errors.New("the database has another session of this ID, or an older copy; delete that one first")
}

func (m migration) putObjects(ctx context.Context, id string) error {
	const batchSize = 4 << 20
	var batch []store.Object
	size := 0
	roots, err := m.from.Walk(ctx, id, m.seen, func(o store.Object) (err error) {
		if batch, size = append(batch, o), size+len(o.Data)+64*len(o.Children); size > batchSize {
			err, batch, size = m.store.PutObjects(ctx, id, batch, nil), nil, 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return m.store.PutObjects(ctx, id, batch, roots)
}
