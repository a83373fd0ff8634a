package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/saved"
)

// These errors mark content that cannot be read back.
var (
	ErrDamaged = errors.New("is damaged")
	ErrGone    = errors.New("is gone: it was never made, or has been given up to keep within undo_budget")
)

// Unavailable reports whether an error says only that some content is damaged or gone.
func Unavailable(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrGone) }

// Storage says where a session's objects are. They are read from both the folder and the database.
type Storage struct {
	Session  string
	Folder   *saved.Folder
	Database store.Objects

	// Shared puts new objects in the database, where other machines can reach them.
	Shared bool
}

// Objects reads and writes contents, trees and lists. Only adding is safe for concurrent use.
type Objects struct {
	Storage
	trees   map[Hash][]item
	sources map[Hash][]source // These files hold a content too, beside the objects.
	inodes  map[string]uint64 // By path, this is the file that was there before the changes that have been resolved.

	flushing sync.Mutex // flushing keeps a parent from being stored before its children.

	mu      sync.Mutex
	pending []store.Object // Children come before their parents.
	size    int
	added   map[Hash]bool // added lists the contents that have been added, if objects are shared.

	// These are made when needed and not shared: each holds a channel, which a
	// program's tests could not take from one synctest bubble to the next.
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

// NewObjects returns the objects of a session. It reads nothing yet.
func NewObjects(s Storage) *Objects {
	return &Objects{Storage: s, trees: map[Hash][]item{}, sources: map[Hash][]source{}, inodes: map[string]uint64{}, added: map[Hash]bool{}}
}

// An object's first byte says what follows, unless it begins a frame of Zstandard.
const (
	plainMark  = 'p' // The bytes that follow are too few to compress.
	chunksMark = 'c' // The hashes of a file's chunks follow.
)

// worthPacking is a block of the usual file systems, below which compression saves no room there.
const worthPacking = 4 << 10

// pack gives data as it is stored. The options of the encoder, as of unpack's decoder, are valid, so making it cannot fail.
func (o *Objects) pack(data []byte) []byte {
	if len(data) < worthPacking && !o.Shared {
		return append([]byte{plainMark}, data...)
	}
	o.mu.Lock()
	if o.encoder == nil {
		o.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(workers()), zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	}
	encoder := o.encoder
	o.mu.Unlock()
	return slices.Clone(encoder.EncodeAll(data, nil))
}

// maxObject is above a list of some millions of changes.
const maxObject = 1 << 30

func (o *Objects) unpack(packed []byte) ([]byte, error) {
	if len(packed) > 0 && packed[0] == plainMark {
		return packed[1:], nil
	}
	if o.decoder == nil {
		o.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxObject))
	}
	return o.decoder.DecodeAll(packed, nil)
}

// batchSize bounds memory, and how long a write holds up the log.
const batchSize = 4 << 20

func (o *Objects) add(ctx context.Context, object store.Object) error {
	o.mu.Lock()
	o.pending = append(o.pending, object)
	o.size += len(object.Data) + 256*(1+len(object.Children))
	full := o.size >= batchSize
	o.mu.Unlock()
	if full {
		return o.Flush(ctx)
	}
	return nil
}

// Flush stores what has been added.
func (o *Objects) Flush(ctx context.Context) error { return o.flush(ctx, nil) }

// Keep stores what has been added, and keeps a tree or a list for as long as the session exists.
func (o *Objects) Keep(ctx context.Context, root Hash, last ...store.Object) error {
	err := o.flush(ctx, last, root)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.encoder = nil // An encoder is large, and a session may wait long for its next change.
	return err
}

func (o *Objects) flush(ctx context.Context, last []store.Object, roots ...[32]byte) error {
	o.flushing.Lock()
	defer o.flushing.Unlock()
	o.mu.Lock()
	pending := append(o.pending, last...)
	o.pending, o.size = nil, 0
	o.mu.Unlock()
	switch {
	case len(pending)+len(roots) == 0:
		return nil
	case o.Shared:
		return o.Database.PutObjects(ctx, o.Session, pending, roots)
	}
	return o.Folder.PutObjects(ctx, o.Session, pending, roots)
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
	return h, o.add(ctx, store.Object{Hash: h, Data: o.pack(data), Children: children})
}

// fetch gives an object as it is stored. The path names it in an error.
func (o *Objects) fetch(ctx context.Context, h Hash, path string) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.pending, func(p store.Object) bool { return p.Hash == h }); i >= 0 {
		return o.pending[i].Data, nil
	}
	packed, err := o.Folder.Object(ctx, h)
	if errors.Is(err, store.ErrMissing) {
		packed, err = o.Database.Object(ctx, h)
	}
	if errors.Is(err, store.ErrMissing) {
		return nil, unavailable(path, ErrGone)
	}
	return packed, err
}

func unavailable(path string, why error) error {
	return fmt.Errorf("the saved copy of %s %w", Quote(path), why)
}

// load gives a tree or a list, checked against its hash.
func (o *Objects) load(ctx context.Context, h Hash, path string) ([]byte, error) {
	packed, err := o.fetch(ctx, h, path)
	if err != nil {
		return nil, err
	}
	data, err := o.unpack(packed)
	if err != nil || hashTree(data) != h {
		return nil, unavailable(path, ErrDamaged)
	}
	return data, nil
}

// list gives what a folder holds. The caller must not change it.
func (o *Objects) list(ctx context.Context, path string, e Entry) ([]item, error) {
	if items, ok := o.trees[e.Hash]; ok || e.Kind != Folder || e.Hash == (Hash{}) {
		return items, nil
	}
	data, err := o.load(ctx, e.Hash, path+"/")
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
