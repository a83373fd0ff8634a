package sqlite

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"

	"github.com/belay/belay/internal/store"
)

// PutObjects implements [store.Objects]. It does not sync, because the start
// of the call that needs the objects is synced.
func (s *Store) PutObjects(_ context.Context, id string, objects []store.Object, roots [][32]byte) error {
	return s.commit(&write{run: func(t *tx) error {
		shelf := t.shelf(id)
		for _, o := range objects {
			if err := t.putObject(shelf, o); err != nil {
				return err
			}
		}
		for _, root := range roots {
			n := t.find(root)
			if n == 0 {
				return store.ErrMissing
			}
			t.execAll([]any{n, shelf}, "INSERT OR IGNORE INTO roots VALUES (?2, ?1)", refer+" AND changes() > 0")
		}
		return nil
	}})
}

func key(hash [32]byte) int64 { return int64(int32(binary.BigEndian.Uint32(hash[:]))) }

// find returns an object's ID, or 0 if it is not stored.
func (t *tx) find(hash [32]byte) int64 {
	return value[int64](t, "SELECT id FROM objects WHERE key = ? AND hash = ?", key(hash), hash[:])
}

const refer = "UPDATE objects SET refs = refs + 1, session = NULL WHERE id = ?"

func (t *tx) putObject(shelf string, o store.Object) error {
	if t.find(o.Hash) != 0 {
		return nil
	}
	children := make([]int64, len(o.Children))
	for i, child := range o.Children {
		children[i] = t.find(child)
		if children[i] == 0 {
			return store.ErrMissing
		}
		t.Exec(refer, children[i])
	}
	t.Exec("INSERT INTO objects VALUES (NULL, ?, ?, 0, ?)", key(o.Hash), o.Hash[:], shelf)
	t.Exec("INSERT INTO object_data VALUES (last_insert_rowid(), ?, ?)", jsonArray(children), o.Data)
	return nil
}

// Object implements [store.Objects].
func (s *Store) Object(ctx context.Context, hash [32]byte) ([]byte, error) {
	data, err := store.Value[[]byte](ctx, s, "SELECT data FROM objects JOIN object_data USING (id) WHERE key = ? AND hash = ?", key(hash), hash[:])
	if err == nil && data == nil {
		err = store.ErrMissing
	}
	return data, err
}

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
