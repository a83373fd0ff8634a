package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/model"
)

// snapshotVersion must be raised when a log that is already stored would fold to another State than
// before. A snapshot is only a cache, so an older one is refused and the log is replayed.
const snapshotVersion = 17

// snapshot is a State with what its own JSON leaves out.
type snapshot struct {
	Version int
	State   State
	Memory  memory
	Turn    turnMemory
	Images  map[string][]byte // Images has the bytes of images and documents, by hash.
}

// Snapshot encodes the state, so that a later process can start from it and
// not from the first event. It returns nil while a call is open.
func (s *State) Snapshot() ([]byte, error) {
	if len(s.Turn.Calls) > 0 {
		return nil, nil
	}
	c := snapshot{snapshotVersion, *s, s.memory, s.Turn.memory, map[string][]byte{}}
	for _, image := range s.images() {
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
	}
	if c.Version != snapshotVersion {
		return State{}, errors.New("the snapshot is of another version")
	}
	s := c.State
	s.memory = c.Memory
	s.Turn.memory = c.Turn
	for _, image := range s.images() {
		image.Data = c.Images[image.Hash]
	}
	return s, nil
}

// images points to every image and document of a state that has no open call.
func (s *State) images() (all []*model.Image) {
	add := func(images []model.Image) {
		for i := range images {
			all = append(all, &images[i])
		}
	}
	for _, m := range s.Messages {
		add(m.Images)
		for _, r := range m.Results {
			add(r.Images)
			for i := range r.Documents {
				all = append(all, &r.Documents[i].Image)
			}
		}
	}
	for _, in := range slices.Concat(s.Queue, s.Turn.memory.Said) {
		add(in.Images)
	}
	return all
}
