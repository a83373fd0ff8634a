package client

import (
	"context"
	"errors"
	"math"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// putWorkspace gives the cluster what another node needs to rebuild a session's folder and to undo its changes.
// A home on its own keeps no whole tree, so it returns the events that name one, to follow the session's last.
func (m migration) putWorkspace(ctx context.Context, id string) ([]session.Body, error) {
	h, err := checkpoint.Replay(store.Events(ctx, m.from, id, 0), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	s, objects := h.State, m.objects(id)
	if err := objects.Publish(ctx); err != nil {
		return nil, err
	}
	dir := s.Settings.Dir
	files, missing := m.filesAt(dir)
	rebuildable := func(string) bool { return false }
	if missing == nil {
		rebuildable = m.rules(files).Rebuildable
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
	w := m.scans(id, files)
	defer w.Close()
	tree, err := w.Scan(ctx, "")
	if errors.Is(err, checkpoint.ErrUncovered) {
		return nil, nil // as for a session of the cluster's own, and a node that takes it over tells the model
	}
	return []session.Body{session.WorkspacePlaced{Home: m.node.home, Dir: dir}, session.WorkspaceScanned{Tree: tree.String()}}, err
}

// putLastScan is for a session that was cut short while its changes were being inferred. Its tree is among the folder's scans.
func (m migration) putLastScan(ctx context.Context, id string, s state.State) error {
	tree, err := checkpoint.ParseHash(s.Workspace.Tree)
	if err != nil {
		return err
	}
	scans := m.saved().Scans(s.Settings.Dir)
	if _, err := scans.Object(ctx, tree); errors.Is(err, store.ErrMissing) {
		return nil // older versions kept trees in the database, and those have been put
	}
	return m.objectsIn(scans, id).Publish(ctx)
}
