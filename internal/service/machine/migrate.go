package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
	"github.com/belay/belay/session"
)

// Migrator moves a home's sessions into a cluster.
type Migrator struct {
	home     *assemble.Home
	registry *owner.Registry
}

// Migrated is what became of one session.
type Migrated struct {
	Session string `json:"session"`
	Already bool   `json:"already,omitempty"` // An earlier run had copied it.
	Error   string `json:"error,omitempty"`
}

// Migrate copies the sessions of the home's own database into the cluster's, and reports on each.
// It changes nothing in the home's, and may be run again.
func (to Migrator) Migrate(ctx context.Context, report func(Migrated)) error {
	from, err := to.home.Node.OpenHomeDatabase()
	if err != nil {
		return err
	}
	defer from.Close()
	m := migration{Migrator: to, from: from, seen: map[int64][32]byte{}, chores: map[string][]store.Chore{}}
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
		result.Already, err = m.move(ctx, s)
		if errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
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
func subagentsFirst(all []store.Summary) {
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
	slices.SortStableFunc(all, func(a, b store.Summary) int { return depths[b.ID] - depths[a.ID] })
}

type migration struct {
	Migrator
	from   *assemble.HomeDatabase
	seen   map[int64][32]byte // These objects have been put.
	chores map[string][]store.Chore
}

func (m migration) move(ctx context.Context, s store.Summary) (already bool, _ error) {
	release, err := m.from.Own(ctx, s.ID)
	if err != nil {
		return false, fmt.Errorf("stop what is running it first: %w", err)
	}
	defer release()
	log, err := turn.Load(ctx, m.from, m.home.Redactor, s.ID)
	if err != nil {
		return false, err
	}
	if _, err := store.Find(ctx, m.home.Store, s.ID); err == nil {
		return true, m.compare(ctx, s.ID, log.State().Seq)
	} else if !errors.Is(err, session.ErrNotFound) {
		return false, err
	}
	a := assemble.Adoptee{Summary: s, Log: m.from, Chores: m.chores[s.ID]}
	if s.Status == store.Running {
		a.Chores = append(a.Chores, store.Chore{Kind: store.Wake, Session: s.ID})
	}
	if a.Marks, err = m.from.Marks(ctx, s.ID); err != nil {
		return false, err
	}
	exact, err := log.Exact(ctx)
	if err != nil {
		return false, err
	}
	if len(exact) > 0 && !m.home.Node.Seals() {
		return false, errors.New("a call waits with a secret in its arguments: set BELAY_DATABASE_KEY, or cancel the turn")
	}
	return false, m.registry.Create(ctx, s.ID, func() error {
		err := m.putObjects(ctx, s.ID)
		for key, input := range exact {
			if err == nil {
				err = m.home.Store.KeepArguments(ctx, s.ID, key, input)
			}
		}
		if err == nil {
			a.More, err = m.putWorkspace(ctx, s.ID)
		}
		if err != nil {
			return err
		}
		return m.home.Node.Adopt(ctx, a)
	})
}

// compare requires that the cluster's session of an ID has the last event of the home's.
func (m migration) compare(ctx context.Context, id string, last int64) error {
	ours, errOurs := m.from.Read(ctx, id, last-1)
	theirs, errTheirs := m.home.Store.Read(ctx, id, last-1)
	same := len(ours) > 0 && len(theirs) > 0 && ours[0].Time.Equal(theirs[0].Time)
	if err := cmp.Or(errOurs, errTheirs); err != nil || same {
		return err
	}
	return errors.New("the database has another session of this ID, or an older copy; delete that one first")
}

func (m migration) putObjects(ctx context.Context, id string) error {
	const batchSize = 4 << 20
	var batch []store.Object
	size := 0
	roots, err := m.from.Walk(ctx, id, m.seen, func(o store.Object) (err error) {
		batch = append(batch, o)
		size += len(o.Data) + 64*len(o.Children)
		if size > batchSize {
			err = m.home.Store.PutObjects(ctx, id, batch, nil)
			batch, size = nil, 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return m.home.Store.PutObjects(ctx, id, batch, roots)
}

// putWorkspace gives the cluster what another node needs to rebuild a session's folder and to undo its changes.
// A home on its own keeps no whole tree, so it returns the events that name one, to follow the session's last.
func (m migration) putWorkspace(ctx context.Context, id string) ([]session.Body, error) {
	h, err := checkpoint.Replay(store.Events(ctx, m.from, id, 0), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	s, objects := h.State, m.home.Archive.Objects(id)
	if err := objects.Publish(ctx); err != nil {
		return nil, err
	}
	dir := s.Settings.Dir
	files, missing := m.home.Archive.Open(dir)
	rebuildable := func(string) bool { return false }
	if missing == nil {
		rebuildable = m.home.Archive.Rules(files).Rebuildable
	}
	if err := objects.PublishFiles(ctx, dir, h.Steps, rebuildable); err != nil {
		return nil, err
	}
	if s.Workspace.Tree != "" {
		return nil, m.putLastScan(ctx, id, s)
	}
	// The log takes no tree in the middle of an undo.
	if missing != nil || len(h.Steps) == 0 || s.Workspace.Undoing != nil {
		return nil, nil
	}
	w := m.home.Archive.Scans(id, files)
	defer w.Close()
	tree, err := w.Scan(ctx, "")
	if errors.Is(err, checkpoint.ErrUncovered) {
		return nil, nil // As for any session of the cluster, the node that takes it over tells the model.
	}
	return []session.Body{session.WorkspacePlaced{Home: m.home.Node.Name, Dir: dir}, session.WorkspaceScanned{Tree: tree.String()}}, err
}

// putLastScan is for a session that was cut short while its changes were being inferred. Its tree is among the folder's scans.
func (m migration) putLastScan(ctx context.Context, id string, s state.State) error {
	tree, err := checkpoint.ParseHash(s.Workspace.Tree)
	if err != nil {
		return err
	}
	scans := saved.In(m.home.Paths.Home).Scans(s.Settings.Dir)
	if _, err := scans.Object(ctx, tree); errors.Is(err, store.ErrMissing) {
		return nil // Older versions kept trees in the database, and those have been put.
	}
	return m.home.Archive.ObjectsIn(scans, id).Publish(ctx)
}
