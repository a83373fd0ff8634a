package state

import (
	"bytes"
	"encoding/json"
	"errors"
)

// snapshotVersion changes with any change to State or to what Apply does. A
// snapshot is only a cache, so an older one is refused and the log is replayed.
const snapshotVersion = 15

// snapshot is a State with what its own JSON leaves out.
type snapshot struct {
	Version int
	State   State
	Memory  memory
	Turn    turnMemory
	Images  map[string][]byte // by hash
}

// Snapshot encodes the state, so that a later process can start from it and
// not from the first event. It gives nil while a call is open.
func (s *State) Snapshot() ([]byte, error) {
	if len(s.Turn.Calls) > 0 {
		return nil, nil
	}
	c := snapshot{snapshotVersion, *s, s.my, s.Turn.my, map[string][]byte{}}
	for image := range s.images() {
		c.Images[image.Hash] = image.Data
	}
	// Escaping "<" in the raw arguments of a call would change the bytes of the next request.
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(c)
	return data.Bytes(), err
}

// Restore reads a [State.Snapshot] that this version made.
func Restore(data []byte) (State, error) {
	var c snapshot
	if err := json.Unmarshal(data, &c); err != nil {
		return State{}, err
	} else if c.Version != snapshotVersion {
		return State{}, errors.New("the snapshot is of another version")
	}
	s := c.State
	s.my, s.Turn.my = c.Memory, c.Turn
	for image := range s.images() {
		image.Data = c.Images[image.Hash]
	}
	return s, nil
}
