package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/restic/chunker"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/saved"
)

// A file over MaxChunk is cut where its content says, so that a small edit of it adds only a chunk or two.
const (
	minChunk    = 8 << 10
	MaxChunk    = 64 << 10
	averageBits = 13

	// polynomial is irreducible, as the chunker needs. Any irreducible polynomial would do, but would cut in other places.
	polynomial = chunker.Pol(0x3DA3358B4DC173)
)

// Chunks yields the pieces of a content. Each piece is valid only until the next is yielded.
func Chunks(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		cutter := chunker.NewWithBoundaries(r, polynomial, minChunk, MaxChunk)
		cutter.SetAverageBits(averageBits)
		buffer := make([]byte, MaxChunk)
		for {
			chunk, err := cutter.Next(buffer)
			if errors.Is(err, io.EOF) || !yield(chunk.Data, err) || err != nil {
				return
			}
		}
	}
}

func chunksOf(object []byte) (hashes [][32]byte) {
	if len(object) == 0 || object[0] != chunksMark {
		return nil
	}
	for hash := range slices.Chunk(object[1:], sha256.Size) {
		if len(hash) == sha256.Size {
			hashes = append(hashes, [32]byte(hash))
		}
	}
	return hashes
}

// AddFile adds a file's content. It is stored by the next [Objects.Flush] or [Objects.Keep].
func (o *Objects) AddFile(ctx context.Context, data []byte) (Hash, error) {
	if len(data) > MaxChunk {
		h, _, err := o.addChunks(ctx, bytes.NewReader(data))
		return h, err
	}
	h := hashFile(data)
	return h, o.addContent(ctx, store.Object{Hash: h, Data: o.pack(data)})
}

// AddFrom is [Objects.AddFile] for a content of any length, and also gives that length. The size is a hint.
func (o *Objects) AddFrom(ctx context.Context, r io.Reader, size int64) (Hash, int64, error) {
	start := bytes.NewBuffer(make([]byte, 0, min(size, MaxChunk)+bytes.MinRead))
	n, err := start.ReadFrom(io.LimitReader(r, MaxChunk+1))
	if err != nil {
		return Hash{}, 0, err
	} else if n > MaxChunk {
		return o.addChunks(ctx, io.MultiReader(start, r))
	}
	h, err := o.AddFile(ctx, start.Bytes())
	return h, n, err
}

func (o *Objects) addChunks(ctx context.Context, r io.Reader) (_ Hash, size int64, _ error) {
	whole, object := sha256.New(), store.Object{Data: []byte{chunksMark}}
	for chunk, err := range Chunks(io.TeeReader(r, whole)) {
		if err != nil {
			return Hash{}, 0, err
		}
		h, err := o.AddFile(ctx, chunk)
		if err != nil {
			return Hash{}, 0, err
		}
		object.Data, object.Children = append(object.Data, h[:]...), append(object.Children, h)
		size += int64(len(chunk))
	}
	object.Hash = Hash(whole.Sum(nil))
	return object.Hash, size, o.addContent(ctx, object)
}

func (o *Objects) addContent(ctx context.Context, object store.Object) error {
	if o.Shared {
		o.mu.Lock()
		o.added[object.Hash] = true
		o.mu.Unlock()
	}
	return o.add(ctx, object)
}

// Adopt adds a file's content, which it reads from some objects. Those may be o itself.
func (o *Objects) Adopt(ctx context.Context, from *Objects, path string, e Entry) error {
	r := from.Reader(ctx, path, e)
	defer r.Close()
	_, _, err := o.AddFrom(ctx, r, e.Size)
	return err
}

// source is a file that holds a content.
type source struct {
	path string
	kept string // This is the file's name, if it is a kept file.
}

func (o *Objects) addSource(h Hash, s source) {
	if !slices.Contains(o.sources[h], s) {
		o.sources[h] = append(o.sources[h], s)
	}
}

// Content gives the bytes of a file, the target of a link, and nothing for the rest.
func (o *Objects) Content(ctx context.Context, path string, e Entry) ([]byte, error) {
	switch e.Kind {
	case File:
		b := bytes.NewBuffer(make([]byte, 0, min(e.Size, MaxFile)))
		err := o.WriteTo(ctx, b, path, e)
		return b.Bytes(), err
	case Link:
		return []byte(e.Text), nil
	}
	return nil, nil
}

// Reader is [Objects.WriteTo] as a reader.
func (o *Objects) Reader(ctx context.Context, path string, e Entry) io.ReadCloser {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(o.WriteTo(ctx, w, path, e))
	}()
	return pipe{r, done}
}

type pipe struct {
	*io.PipeReader
	done <-chan struct{}
}

// Close returns once the objects are free for another use.
func (p pipe) Close() error {
	err := p.PipeReader.Close()
	<-p.done
	return err
}

// WriteTo writes a file's content, and fails at its end if that does not match its hash.
func (o *Objects) WriteTo(ctx context.Context, w io.Writer, path string, e Entry) error {
	sum := sha256.New()
	w = io.MultiWriter(w, sum)
	copied, err := o.copySource(w, e)
	if err == nil && !copied {
		err = o.copyObject(ctx, w, path, e.Hash)
	}
	if err == nil && Hash(sum.Sum(nil)) != e.Hash {
		return unavailable(path, ErrDamaged)
	}
	return err
}

// copySource takes kept files first, since a file in the workspace may have been replaced.
func (o *Objects) copySource(w io.Writer, e Entry) (copied bool, _ error) {
	for _, s := range o.sources[e.Hash] {
		if s.kept == "" {
			continue
		}
		if copied, err := copyFile(w, s.path); copied || err != nil {
			return copied, err
		}
	}
	for _, s := range o.sources[e.Hash] {
		if h, _, err := hashPath(s.path); err == nil && h == e.Hash {
			return copyFile(w, s.path)
		}
	}
	return false, nil
}

func copyFile(w io.Writer, path string) (found bool, _ error) {
	f, err := saved.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return true, err
}

func hashPath(path string) (_ Hash, size int64, _ error) {
	f, err := saved.Open(path)
	if err != nil {
		return Hash{}, 0, err
	}
	defer f.Close()
	sum := sha256.New()
	size, err = io.Copy(sum, f)
	return Hash(sum.Sum(nil)), size, err
}

func (o *Objects) copyObject(ctx context.Context, w io.Writer, path string, h Hash) error {
	packed, err := o.fetch(ctx, h, path)
	if err != nil {
		return err
	}
	chunks := chunksOf(packed)
	if chunks == nil {
		return o.unpackTo(w, path, packed)
	}
	for _, chunk := range chunks {
		packed, err := o.fetch(ctx, chunk, path)
		if err != nil {
			return err
		}
		if err := o.unpackTo(w, path, packed); err != nil {
			return err
		}
	}
	return nil
}

func (o *Objects) unpackTo(w io.Writer, path string, packed []byte) error {
	data, err := o.unpack(packed)
	if err != nil {
		return unavailable(path, ErrDamaged)
	}
	_, err = w.Write(data)
	return err
}
