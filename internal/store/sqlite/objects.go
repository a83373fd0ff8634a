package sqlite

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/store"
)

// PutObjects implements [store.Objects]. It does not sync, because the start
// of the call that needs the objects is synced.
func (s *Store) PutObjects(_ context.Context, id string, objects []store.Object, roots [][32]byte) error {
	return s.commit(&write{run: func() error {
		shelf, err := s.shelf(id)
		if err != nil {
			return err
		}
		for _, o := range objects {
			if err := s.putObject(shelf, o); err != nil {
				return err
			}
		}
		for _, root := range roots {
			if err := s.putRoot(shelf, root); err != nil {
				return err
			}
		}
		return nil
	}})
}

func key(hash [32]byte) int64 { return int64(int32(binary.BigEndian.Uint32(hash[:]))) }

// find returns an object's ID.
func (s *Store) find(hash [32]byte) (n int64, err error) {
	err = s.query("SELECT id FROM objects WHERE key = ? AND hash = ?", []any{key(hash), hash[:]}, []any{&n}, nil)
	if err == nil && n == 0 {
		err = store.ErrMissing
	}
	return n, err
}

const refer = "UPDATE objects SET refs = refs + 1, session = NULL WHERE id = ?"

func (s *Store) putObject(shelf string, o store.Object) error {
	if _, err := s.find(o.Hash); !errors.Is(err, store.ErrMissing) {
		return err
	}
	children := make([]int64, len(o.Children))
	for i, child := range o.Children {
		var err error
		if children[i], err = s.find(child); err != nil {
			return err
		}
		if err := s.exec(refer, children[i]); err != nil {
			return err
		}
	}
	if err := s.exec("INSERT INTO objects VALUES (NULL, ?, ?, 0, ?)", key(o.Hash), o.Hash[:], shelf); err != nil {
		return err
	}
	list, _ := json.Marshal(children) // Numbers always encode.
	return s.exec("INSERT INTO object_data VALUES (last_insert_rowid(), ?, ?)", string(list), o.Data)
}

func (s *Store) putRoot(shelf string, hash [32]byte) error {
	n, err := s.find(hash)
	if err != nil {
		return err
	}
	return s.execAll([]any{n, shelf}, "INSERT OR IGNORE INTO roots VALUES (?2, ?1)", refer+" AND changes() > 0")
}

// Object implements [store.Objects].
func (s *Store) Object(_ context.Context, hash [32]byte) (data []byte, err error) {
	err = s.read("SELECT data FROM objects JOIN object_data USING (id) WHERE key = ? AND hash = ?", []any{key(hash), hash[:]}, []any{&data}, nil)
	if err == nil && data == nil {
		err = store.ErrMissing
	}
	return data, err
}
