package postgres

import (
	"context"

	"github.com/belay/belay/internal/store"
)

// putObjects inserts in the order of the hashes, so that two nodes that put the same files do not deadlock.
const putObjects = `WITH added AS (
		INSERT INTO objects SELECT hash, $1, data FROM unnest($2::bytea[], $3::bytea[]) o (hash, data) ORDER BY hash ON CONFLICT DO NOTHING RETURNING hash)
	INSERT INTO children SELECT DISTINCT parent, child FROM unnest($4::bytea[], $5::bytea[]) c (parent, child) WHERE parent IN (SELECT hash FROM added)`

// PutObjects implements [store.Objects].
func (s *Store) PutObjects(ctx context.Context, id string, objects []store.Object, roots [][32]byte) error {
	var hashes, data, parents, children [][]byte
	for _, o := range objects {
		hashes, data = append(hashes, o.Hash[:]), append(data, o.Data)
		for _, child := range o.Children {
			parents, children = append(parents, o.Hash[:]), append(children, child[:])
		}
	}
	err := s.try(ctx, func(ctx context.Context) error {
		if _, lost := s.claims.of(id); lost != nil {
			return lost
		}
		b := &batch{}
		if len(objects) > 0 {
			b.Exec(putObjects, id, hashes, data, parents, children)
		}
		for _, root := range roots {
			b.Exec("INSERT INTO roots VALUES ($1, $2) ON CONFLICT DO NOTHING", id, root[:])
		}
		return s.pool.SendBatch(ctx, &b.Batch).Close()
	})
	if code(err) == foreignKeyViolation {
		return store.ErrMissing
	}
	return err
}

// Object implements [store.Objects].
func (s *Store) Object(ctx context.Context, hash [32]byte) ([]byte, error) {
	data, err := store.Value[[]byte](ctx, s, "SELECT data FROM objects WHERE hash = $1", hash[:])
	if err == nil && data == nil {
		err = store.ErrMissing
	}
	return data, err
}
