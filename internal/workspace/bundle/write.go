package bundle

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Trees points to the trees that an event's body names, and gives the body as it then is.
func Trees(body session.Body, visit func(tree *string)) session.Body {
	named := func(trees ...*string) {
		for _, tree := range trees {
			if *tree != "" {
				visit(tree)
			}
		}
	}
	switch b := body.(type) {
	case session.CheckpointTaken:
		named(&b.Tree)
		return b
	case session.UndoStarted:
		named(&b.From, &b.To)
		return b
	case session.UndoFinished:
		named(&b.Tree)
		return b
	}
	return body
}

// Write writes the bundle with its contents. It refuses one that could not be read.
func (b *Bundle) Write(ctx context.Context, to io.Writer, o *checkpoint.Objects) error {
	w := writer{zip: zip.NewWriter(to), written: map[string]bool{}}
	head := index{Format: format, Session: b.Session, Events: len(b.Events), Base: pack(b.Base)}
	size := outline{Events: len(b.Events), Base: length(len(b.Base))}
	for _, s := range b.Steps {
		head.Steps = append(head.Steps, stepJSON{s.Tree, pack(s.Changes)})
		size.Steps += stepsLength(1 + len(s.Changes))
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
			w.content(image.Hash, func() ([]byte, error) { return image.Data, nil })
		}
	}
	w.add(logName, data, maxLog)

	for _, s := range b.Steps {
		for _, c := range s.Changes {
			for _, e := range []checkpoint.Entry{c.Before, c.After} {
				if e.Kind == checkpoint.File {
					w.content(e.Hash.String(), func() ([]byte, error) { return o.Content(ctx, c.Path, e) })
				}
			}
		}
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
	err      error
}

func (w *writer) content(hash string, load func() ([]byte, error)) {
	if w.err != nil || w.written[hash] {
		return
	}
	var data []byte
	data, w.err = load()
	w.add(contentPrefix+hash, data, maxContents-w.contents)
	w.written[hash], w.contents = true, w.contents+len(data)
}

func (w *writer) add(name string, data []byte, room int) {
	if w.err == nil && (len(data) > room || len(w.written)+2 >= maxFiles) {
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
	return fmt.Sprintf("the limits are %d events in %d MiB of log, %d changes with %d MiB of names, and %d files of %d MiB in all",
		maxEvents, maxLog>>20, maxChanges, maxIndex>>20, maxFiles, maxContents>>20)
}
