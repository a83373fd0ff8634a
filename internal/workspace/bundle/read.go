package bundle

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

var errMismatch = errors.New("its log and its list of changes do not belong together")

// Reader is a bundle that has been opened.
type Reader struct {
	Bundle
	files  map[string]*zip.File
	events int
	format int
}

// Open reads a bundle's log and changes.
func Open(r io.ReaderAt, size int64) (*Reader, error) {
	if size > maxContents+maxLog+maxIndex {
		return nil, errors.New("it is too large: " + limits())
	}
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("it is cut short, or was not made by belay export (%w)", err)
	}
	// The zip library stops at the size that a file declares, so those sizes can be trusted.
	b, contents := &Reader{files: map[string]*zip.File{}}, uint64(0)
	for _, f := range z.File {
		b.files[f.Name] = f
		if f.Name != indexName && f.Name != logName {
			contents += min(f.UncompressedSize64, 1<<40)
		}
	}
	if len(z.File) > maxFiles || contents > maxContents {
		return nil, errors.New("it is too large: " + limits())
	}
	trees, err := b.readIndex()
	if err != nil {
		return nil, err
	}
	if err := b.readLog(); err != nil {
		return nil, err
	} else if len(b.Events) != b.events || len(b.Steps) == 0 {
		return nil, errMismatch
	}
	if b.format == 1 {
		b.assignSeqs(trees)
	}
	return b, nil
}

func (b *Reader) open(name string, limit uint64) (io.ReadCloser, error) {
	f := b.files[name]
	if f == nil {
		return nil, fmt.Errorf("it lacks %.100s", name)
	} else if f.UncompressedSize64 > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	}
	r, err := f.Open()
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return r, nil
}

func (b *Reader) file(name string, limit uint64) ([]byte, error) {
	r, err := b.open(name, limit)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", name, err)
	}
	return data, nil
}

func (b *Reader) content(hash string) ([]byte, error) {
	data, err := b.file(contentPrefix+hash, checkpoint.MaxFile)
	if err == nil && store.Hash(data) != hash {
		err = fmt.Errorf("%s is damaged: it does not match its hash", contentPrefix+hash)
	}
	return data, err
}

// readIndex fills in all of the bundle but its events, and gives the tree that each step names.
func (b *Reader) readIndex() (trees []string, _ error) {
	data, err := b.file(indexName, maxIndex)
	if err != nil {
		return nil, err
	}
	var size outline
	var head index
	_ = json.Unmarshal(data, &size) // Any error shows again below.
	if size.Format > format {
		return nil, fmt.Errorf("it was %w", store.ErrNewer)
	}
	if size.tooLarge() {
		return nil, errors.New("it is too large: " + limits())
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", indexName, err)
	}
	if !head.Git.valid() || slices.ContainsFunc(head.Steps, func(s stepJSON) bool { return !s.valid() }) {
		return nil, errors.New("it may move only HEAD, branches and tags, and only to commits")
	}
	b.Session, b.events, b.format, b.Git = head.Session, head.Events, max(head.Format, 1), head.Git
	base, err := unpack(head.Base)
	if err != nil {
		return nil, err
	}
	for _, r := range base {
		if r.Gap == "" {
			b.Base = append(b.Base, r.Change())
		}
	}
	for _, s := range head.Steps {
		records, err := unpack(s.Changes)
		if err != nil {
			return nil, err
		}
		b.Steps, trees = append(b.Steps, Step{s.Seq, records, s.Refs, s.From, s.To}), append(trees, s.Tree)
	}
	return trees, nil
}

// readLog stops at the first fault, since a small file may unpack to millions of lines.
func (b *Reader) readLog() error {
	r, err := b.open(logName, maxLog)
	if err != nil {
		return err
	}
	defer r.Close()
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLog+1)
	images := map[string][]byte{}
	for lines.Scan() && lines.Err() == nil {
		if len(b.Events) >= b.events {
			return errMismatch
		}
		var e session.Event
		err := json.Unmarshal(lines.Bytes(), &e)
		if _, unknown := e.Body.(session.Unrecognized); unknown {
			err = store.ErrNewer
		}
		if restored, ok := e.Body.(session.ContextRestored); ok && (len(restored.Origins) != len(restored.Messages) || slices.Contains(restored.Messages, nil)) {
			err = errors.New("its messages are damaged")
		}
		if err != nil {
			return fmt.Errorf("line %d of %s: %w", len(b.Events)+1, logName, err)
		}
		for _, image := range store.Images(e.Body) {
			if images[image.Hash] == nil {
				if images[image.Hash], err = b.content(image.Hash); err != nil {
					return err
				}
			}
			image.Data = images[image.Hash]
		}
		b.Events = append(b.Events, e)
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s is damaged: %w", logName, err)
	}
	return nil
}

// Load checks the contents of the files that the bundle changes, and adds them to a session's objects.
func (b *Reader) Load(ctx context.Context, o *checkpoint.Objects) error {
	sizes, room := map[checkpoint.Hash]int64{}, int64(maxJoined)
	for record := range b.records() {
		for _, e := range []checkpoint.Entry{record.Before.Entry, record.After.Entry} {
			if _, loaded := sizes[e.Hash]; e.Kind == checkpoint.File && !loaded {
				room -= e.Size
				if room < 0 {
					return errors.New("it is too large: " + limits())
				}
				size, err := b.load(ctx, o, e)
				if err != nil {
					return fmt.Errorf("the content of %s: %w", checkpoint.Quote(record.Path), err)
				}
				sizes[e.Hash] = size
			}
			if e.Kind == checkpoint.File && e.Size != sizes[e.Hash] {
				return fmt.Errorf("the size of %s is damaged", checkpoint.Quote(record.Path))
			}
		}
	}
	return nil
}

func (b *Reader) load(ctx context.Context, o *checkpoint.Objects, e checkpoint.Entry) (size int64, err error) {
	chunks := &chunkReader{bundle: b, hashes: e.Hash[:]}
	if name := chunksPrefix + e.Hash.String(); b.files[name] != nil {
		if chunks.hashes, err = b.file(name, maxIndex); err != nil {
			return 0, err
		}
	}
	hash, size, err := o.AddFrom(ctx, io.LimitReader(chunks, max(e.Size, checkpoint.MaxFile)+1), e.Size)
	if err == nil && hash != e.Hash {
		err = errors.New("it is damaged: it does not match its hash")
	}
	return size, err
}

// chunkReader reads the contents that have some hashes, one after another.
type chunkReader struct {
	bundle *Reader
	hashes []byte
	unread []byte
}

func (r *chunkReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 && err == nil {
		if len(r.hashes) < sha256.Size {
			return 0, io.EOF
		}
		r.unread, err = r.bundle.content(hex.EncodeToString(r.hashes[:sha256.Size]))
		r.hashes = r.hashes[sha256.Size:]
	}
	if err != nil {
		return 0, err
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// assignSeqs gives the steps of format 1 the seqs of their events. That format has
// a step for each whole tree that the log names, from the last change of folder on.
func (b *Reader) assignSeqs(trees []string) {
	start, dir := 0, ""
	for i, e := range b.Events {
		if configured, ok := e.Body.(session.Configured); ok && configured.Dir != dir {
			start, dir = i, configured.Dir
		}
	}
	next := 0
	reach := func(tree string, seq int64) {
		if next < len(trees) && trees[next] == tree {
			b.Steps[next].Seq = seq
			next++
		}
	}
	for _, e := range b.Events[start:] {
		switch body := e.Body.(type) {
		case session.CheckpointTaken:
			reach(body.Tree, e.Seq)
		case session.UndoStarted:
			reach(body.From, 0)
			reach(body.To, e.Seq)
		case session.UndoFinished:
			reach(body.Tree, 0)
		}
	}
	b.Steps = slices.DeleteFunc(b.Steps, func(s Step) bool { return len(s.Records) == 0 })
}
