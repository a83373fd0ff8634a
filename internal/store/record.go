package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Version numbers the form of the event bodies that this build writes. Adding a field
// or a type does not change it. Any other change raises it, and teaches
// [Decode] to upgrade the older form.
const Version = 1

// ErrNewer means that stored data needs a later belay.
var ErrNewer = errors.New("written by a newer version of belay: upgrade to open it")

// Record is an event ready to be stored.
type Record struct {
	// Event is decoded from Data, so it is exactly what a later process will
	// read. That is what keeps requests identical across restarts.
	Event session.Event
	Data  []byte // Data is the body's JSON, without the bytes of images.
}

// Encode prepares an event for [Log.Append].
func Encode(e session.Event) (Record, error) {
	images := Images(e.Body)
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false) // Otherwise a model would get its own arguments back as \u003c.
	err := encoder.Encode(e.Body)
	if err != nil {
		return Record{}, err
	}
	data := bytes.TrimSpace(b.Bytes())
	if e.Body, err = Decode(e.Body.Type(), Version, data); err != nil {
		return Record{}, err
	}
	for i, image := range Images(e.Body) {
		image.Data = images[i].Data
	}
	return Record{e, data}, nil
}

// Decode reads a stored body, without the data of its [Images].
func Decode(typ string, version int, data []byte) (session.Body, error) {
	if version > Version {
		return nil, ErrNewer
	}
	body, known, err := state.Decode(typ, data)
	if !known {
		return nil, fmt.Errorf("type %q was %w", typ, ErrNewer)
	}
	return body, err
}

// Images returns pointers to a body's own images and documents, whose data is stored as blobs.
func Images(b session.Body) (images []*model.Image) {
	add := func(list []model.Image, documents ...model.Document) {
		for i := range list {
			images = append(images, &list[i])
		}
		for i := range documents {
			images = append(images, &documents[i].Image)
		}
	}
	switch b := b.(type) {
	case session.CallFinished:
		add(b.Images, b.Documents...)
	case session.TurnStarted:
		add(b.Images)
	case session.InputQueued:
		add(b.Images)
	case session.InputDelivered:
		add(b.Images)
	case session.ContextRestored:
		for _, m := range b.Messages {
			add(m.Images)
			for _, r := range m.Results {
				add(r.Images, r.Documents...)
			}
		}
	}
	return images
}

// Hash returns the name under which a blob is stored.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
