package session

import (
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/books"
)

// snapshotVersion changes with any change to State or to what Apply does. A
// snapshot is only a cache, so an older one is refused and the log is replayed.
const snapshotVersion = 13

// snapshot is a State with what its own JSON leaves out.
type snapshot struct {
	Version int
	State   openState
	Memory  memory
	Turn    turnMemory
	Images  map[string][]byte // by hash
}

// openState has the books among its fields.
type openState struct {
	State
	books.Session
	Turn openTurn
}

type openTurn struct {
	plainTurn
	books.Turn
}

type plainTurn = Turn

// Snapshot encodes the state, so that a later process can start from it and
// not from the first event. It gives nil while a call is open.
func (s *State) Snapshot() ([]byte, error) {
	if len(s.Turn.Calls) > 0 {
		return nil, nil
	}
	open := openState{*s, *s.books(), openTurn{s.Turn, *s.Turn.books()}}
	c := snapshot{snapshotVersion, open, s.my, s.Turn.my, map[string][]byte{}}
	for image := range s.images() {
		c.Images[image.Hash] = image.Data
	}
	return marshal(c)
}

// Restore reads a [State.Snapshot] that this version made.
func Restore(data []byte) (State, error) {
	var c snapshot
	if err := json.Unmarshal(data, &c); err != nil {
		return State{}, err
	} else if c.Version != snapshotVersion {
		return State{}, errors.New("the snapshot is of another version")
	}
	s := c.State.State
	s.Turn = c.State.Turn.plainTurn
	*s.books(), *s.Turn.books() = c.State.Session, c.State.Turn.Turn
	s.my, s.Turn.my = c.Memory, c.Turn
	for image := range s.images() {
		image.Data = c.Images[image.Hash]
	}
	return s, nil
}
