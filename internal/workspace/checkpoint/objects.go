package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/belay/belay/internal/store"
)

// ErrDamaged marks stored content that is missing or does not match its hash.
var ErrDamaged = errors.New("is damaged")

// Objects reads and writes one session's files and trees. Only adding files is safe for concurrent use.
type Objects struct {
	store   store.Objects
	session string
	trees   map[Hash][]item

	mu      sync.Mutex
	pending []store.Object // children before their parents
	size    int

	// They are made when needed and not shared: each holds a channel, which a
	// program's tests could not take from one synctest bubble to the next.
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

// pack compresses. Like unpack, it has valid options.
func (o *Objects) pack(data []byte) []byte {
	o.mu.Lock()
	if o.encoder == nil {
		o.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(workers()), zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	}
	encoder := o.encoder
	o.mu.Unlock()
	return slices.Clone(encoder.EncodeAll(data, nil))
}

func (o *Objects) unpack(packed []byte) ([]byte, error) {
	if o.decoder == nil {
		o.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(4*MaxFile))
	}
	return o.decoder.DecodeAll(packed, nil)
}

// NewObjects returns the objects of a session.
func NewObjects(s store.Objects, session string) *Objects {
	return &Objects{store: s, session: session, trees: map[Hash][]item{}}
}

// batchSize bounds memory, and how long a write holds up the log.
const batchSize = 4 << 20

func (o *Objects) add(ctx context.Context, h Hash, data []byte, children [][32]byte) error {
	object := store.Object{Hash: h, Data: o.pack(data), Children: children}
	o.mu.Lock()
	o.pending, o.size = append(o.pending, object), o.size+len(object.Data)+256*(1+len(children))
	full := o.size >= batchSize
	o.mu.Unlock()
	if full {
		return o.flush(ctx)
	}
	return nil
}

func (o *Objects) flush(ctx context.Context, roots ...[32]byte) error {
	o.mu.Lock()
	pending := o.pending
	o.pending, o.size = nil, 0
	o.mu.Unlock()
	return o.store.PutObjects(ctx, o.session, pending, roots)
}

// AddFile adds a file's content. It is stored by the next [Objects.Keep].
func (o *Objects) AddFile(ctx context.Context, data []byte) (Hash, error) {
	h := hashFile(data)
	return h, o.add(ctx, h, data, nil)
}

func (o *Objects) addTree(ctx context.Context, items []item, unless Hash) (Hash, error) {
	data := encodeTree(items)
	h := hashTree(data)
	if h == unless {
		return h, nil
	}
	var children [][32]byte
	for _, it := range items {
		if it.Kind == File || it.Kind == Folder {
			children = append(children, it.Hash)
		}
	}
	return h, o.add(ctx, h, data, children)
}

// Keep stores what has been added, and keeps a tree for as long as the session exists.
func (o *Objects) Keep(ctx context.Context, tree Hash) error {
	o.encoder = nil // it is large, and a session may wait long for its next change
	return o.flush(ctx, tree)
}

// load gives an object, checked against its hash. The path names it in an error.
func (o *Objects) load(ctx context.Context, h Hash, path string, hash func([]byte) Hash) ([]byte, error) {
	o.mu.Lock()
	i := slices.IndexFunc(o.pending, func(p store.Object) bool { return p.Hash == h })
	var packed []byte
	var err error
	if i >= 0 {
		packed = o.pending[i].Data
	} else {
		packed, err = o.store.Object(ctx, h)
	}
	o.mu.Unlock()
	if err != nil && !errors.Is(err, store.ErrMissing) {
		return nil, err
	}
	data, unpackErr := o.unpack(packed)
	if err != nil || unpackErr != nil || hash(data) != h {
		return nil, fmt.Errorf("the saved copy of %s (%.12s) %w", Quote(path), h, ErrDamaged)
	}
	return data, nil
}

// Content gives the bytes of a file, the target of a link, and nothing for the rest.
func (o *Objects) Content(ctx context.Context, path string, e Entry) ([]byte, error) {
	switch e.Kind {
	case File:
		return o.load(ctx, e.Hash, path, hashFile)
	case Link:
		return []byte(e.Text), nil
	}
	return nil, nil
}

// list gives what a folder holds. The caller must not change it.
func (o *Objects) list(ctx context.Context, path string, e Entry) ([]item, error) {
	if items, ok := o.trees[e.Hash]; ok || e.Kind != Folder || e.Hash == (Hash{}) {
		return items, nil
	}
	data, err := o.load(ctx, e.Hash, path+"/", hashTree)
	if err != nil {
		return nil, err
	}
	items, err := decodeTree(data)
	if err != nil {
		return nil, fmt.Errorf("the saved list of %s: %w", Quote(path+"/"), err)
	}
	o.trees[e.Hash] = items
	return items, nil
}
