package bundle

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

// Write writes the bundle with its contents. It refuses a bundle that is too large for [Open] to read.
func (b *Bundle) Write(ctx context.Context, to io.Writer, o *checkpoint.Objects, repo git.Repo) error {
	w := writer{zip: zip.NewWriter(to), written: map[string]bool{}}
	head := index{Format: format, Session: b.Session, Events: len(b.Events), Git: b.Git}
	size := outline{Events: len(b.Events)}
	size.Git.Moves = length(len(b.Git.Moves))
	for _, s := range b.Steps {
		head.Steps = append(head.Steps, stepJSON{Seq: s.Seq, Changes: pack(s.Records), Refs: s.Refs, From: s.From, To: s.To})
		size.Steps += stepsLength(1 + len(s.Records) + len(s.Refs))
	}
	if size.tooLarge() {
		return tooLargeToExport()
	}
	var data []byte
	data, w.err = json.Marshal(head)
	w.add(indexName, data, maxIndex)

	data = nil
	for _, e := range b.Events {
		line, err := e.MarshalJSON()
		if err != nil {
			return err
		}
		data = append(append(data, line...), '\n')
		for _, image := range store.Images(e.Body) {
			w.content(contentPrefix+image.Hash, image.Data)
		}
	}
	w.add(logName, data, maxLog)

	for record := range b.records() {
		for _, e := range []checkpoint.Entry{record.Before.Entry, record.After.Entry} {
			if e.Kind == checkpoint.File {
				w.file(ctx, o, record.Path, e)
			}
		}
	}
	if w.err == nil && b.Git.moved() {
		w.err = w.pack(ctx, repo, b)
	}
	if w.err != nil {
		return w.err
	}
	return w.zip.Close()
}

// writer keeps its first error, and after it writes nothing.
type writer struct {
	zip      *zip.Writer
	written  map[string]bool
	contents int
	joined   int64
	err      error
}

// file adds a content, in chunks if it is long, so that its versions share what they have in common.
func (w *writer) file(ctx context.Context, o *checkpoint.Objects, path string, e checkpoint.Entry) {
	whole, list := contentPrefix+e.Hash.String(), chunksPrefix+e.Hash.String()
	if w.err != nil || w.written[whole] || w.written[list] {
		return
	}
	w.joined += e.Size
	if w.joined > maxJoined {
		w.err = tooLargeToExport()
		return
	}
	if e.Size <= checkpoint.MaxChunk {
		var data []byte
		data, w.err = o.Content(ctx, path, e)
		w.content(whole, data)
		return
	}
	r := o.Reader(ctx, path, e)
	defer r.Close()
	var hashes []byte
	for chunk, err := range checkpoint.Chunks(r) {
		if w.err = cmp.Or(w.err, err); w.err != nil {
			return
		}
		hash := sha256.Sum256(chunk)
		hashes = append(hashes, hash[:]...)
		w.content(contentPrefix+hex.EncodeToString(hash[:]), chunk)
	}
	w.content(list, hashes)
}

func (w *writer) content(name string, data []byte) {
	if !w.written[name] {
		w.add(name, data, maxContents-w.contents)
		w.written[name] = true
		w.contents += len(data)
	}
}

// pack adds the commits, which git has compressed.
func (w *writer) pack(ctx context.Context, repo git.Repo, b *Bundle) error {
	f, err := w.zip.CreateHeader(&zip.FileHeader{Name: packName, Method: zip.Store})
	if err != nil {
		return err
	}
	bounded := &git.BoundedWriter{To: f, Room: maxContents - w.contents}
	if err = repo.Pack(ctx, bounded, b.tips(), b.Git.without(), nil); bounded.Room < 0 {
		return tooLargeToExport()
	}
	return err
}

func (w *writer) add(name string, data []byte, room int) {
	if w.err == nil && (len(data) > room || len(w.written)+3 >= maxFiles) {
		w.err = tooLargeToExport()
	}
	var f io.Writer
	if w.err == nil {
		f, w.err = w.zip.Create(name)
	}
	if w.err == nil {
		_, w.err = f.Write(data)
	}
}

func tooLargeToExport() error { return fmt.Errorf("the session is too large to export: %s", limits()) }

func limits() string {
	return fmt.Sprintf("the limits are %d events in %d MiB of log, %d changes with %d MiB of names, and %d files of %d MiB in all, or %d GiB with all their versions",
		maxEvents, maxLog>>20, maxChanges, maxIndex>>20, maxFiles, maxContents>>20, maxJoined>>30)
}
