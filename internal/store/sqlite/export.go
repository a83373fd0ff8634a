package sqlite

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/store"
)

// Marks returns all of a session's marks, for a move to another store.
func (s *Store) Marks(_ context.Context, id string) (map[string]int64, error) {
	marks := map[string]int64{}
	var name string
	var seq int64
	err := s.read("SELECT name, seq FROM marks WHERE session = ?", []any{id}, []any{&name, &seq}, func() bool {
		marks[name] = seq
		return true
	})
	return marks, err
}

// Walk visits the objects that a session needs, children first, and returns its roots.
// It skips the objects in seen, and adds the others to seen.
func (s *Store) Walk(_ context.Context, id string, seen map[int64][32]byte, visit func(store.Object) error) (roots [][32]byte, _ error) {
	var ids string
	if err := s.read("SELECT json_group_array(id) FROM roots WHERE session = "+shelfOf("?1"), []any{id}, []any{&ids}, nil); err != nil {
		return nil, err
	}
	return s.walk(ids, seen, visit)
}

// walk visits the trees under a JSON array of objects' IDs, and returns those objects' hashes.
func (s *Store) walk(ids string, seen map[int64][32]byte, visit func(store.Object) error) (hashes [][32]byte, _ error) {
	var list []int64
	if err := json.Unmarshal([]byte(ids), &list); err != nil {
		return nil, s.explain(err)
	}
	for _, n := range list {
		if _, ok := seen[n]; !ok {
			var o store.Object
			var hash []byte
			var children string
			err := s.read("SELECT hash, children, data FROM objects JOIN object_data USING (id) WHERE id = ?", []any{n}, []any{&hash, &children, &o.Data}, nil)
			if err != nil || hash == nil {
				return nil, cmp.Or(err, store.ErrMissing)
			}
			copy(o.Hash[:], hash)
			if o.Children, err = s.walk(children, seen, visit); err != nil {
				return nil, err
			}
			if err := visit(o); err != nil {
				return nil, err
			}
			seen[n] = o.Hash
		}
		hashes = append(hashes, seen[n])
	}
	return hashes, nil
}
