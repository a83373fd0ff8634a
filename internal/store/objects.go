package store

import (
	"context"
	"errors"
)

// ErrMissing means that an object is not stored.
var ErrMissing = errors.New("the object is not stored")

// Objects holds the contents of checkpoints, each once for all sessions. An
// object lasts while it is another object's child or a session's root. An
// object that never became either is deleted with the session that put it.
type Objects interface {
	// PutObjects adds objects, children first, and then roots. If a child or a
	// root is not stored, it fails with [ErrMissing]. So a stored tree is always whole.
	PutObjects(ctx context.Context, id string, objects []Object, roots [][32]byte) error

	// Object returns an object's data, or [ErrMissing].
	Object(ctx context.Context, hash [32]byte) ([]byte, error)
}

// Object is a node of a checkpoint's tree. The store does not interpret its data.
type Object struct {
	Hash     [32]byte
	Data     []byte
	Children [][32]byte
}
