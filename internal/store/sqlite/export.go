package sqlite

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/store"
)

// What a move to another store needs beside [store.Store].

// Marks gives all of a session's.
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

// Walk visits the objects that a session needs, children first, and gives its roots. It skips those in seen, and adds the rest.
func (s *Store) Walk(_ context.Context, id string, seen map[int64][32]byte, visit func(store.Object) error) (roots [][32]byte, _ error) {
	var descend func(ids string) ([][32]byte, error)
	descend = func(ids string) (hashes [][32]byte, _ error) {
		var list []int64
		if err := json.Unmarshal([]byte(ids), &list); err != nil {
			return nil, s.explain(err)
		}
		for _, n := range list {
			if _, ok := seen[n]; !ok {
				var o store.Object
				var hash []byte
				children := "[]"
				err := s.read("SELECT hash, children, data FROM objects JOIN object_data USING (id) WHERE id = ?", []any{n}, []any{&hash, &children, &o.Data}, nil)
				if copy(o.Hash[:], hash); err == nil && hash == nil {
					err = store.ErrMissing
				} else if err == nil {
					o.Children, err = descend(children)
				}
				if err == nil {
					err = visit(o)
				}
				if err != nil {
					return nil, err
				}
				seen[n] = o.Hash
			}
			hashes = append(hashes, seen[n])
		}
		return hashes, nil
	}
	var ids string
	if err := s.read("SELECT json_group_array(id) FROM roots WHERE session = "+shelfOf("?1"), []any{id}, []any{&ids}, nil); err != nil {
		return nil, err
	}
	return descend(ids)
}
