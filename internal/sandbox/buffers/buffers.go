// Package buffers lays an editor's unsaved text over a sandbox's files. The editor
// decides what a file says, and the disk decides how it is stored. The package reaches
// files only through the sandbox and the editor that it is given.
package buffers

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/listing"
)

// Editor holds the text of a workspace's files. Paths are relative to the workspace.
type Editor interface {
	Read(path string) (text string, err error)

	// Write returns [errors.ErrUnsupported] if the editor takes no writes.
	Write(path, text string) error
}

const (
	// maxSize keeps a file, however it is escaped, within what one message can hold.
	maxSize = 1 << 20

	// reloadTime is how long an editor is given to notice a change on disk.
	reloadTime = 500 * time.Millisecond
)

// Over returns a sandbox whose UTF-8 files in the workspace are the editor's. Before a file with
// unsaved text is changed, that text is put on disk and saved is called with its relative path.
func Over(disk sandbox.Sandbox, e Editor, saved func(path string) error) *Overlay {
	return &Overlay{Sandbox: disk, editor: e, saved: saved}
}

// Overlay is a sandbox that reads and writes text files through an editor.
type Overlay struct {
	sandbox.Sandbox
	editor Editor
	saved  func(path string) error

	last sync.Map // last holds each file's latest [buffer].
	had  sync.Map // had holds every [version] that the disk has had.
}

// buffer is what the editor last said of a file.
type buffer struct {
	shared  bool   // shared says that the editor knows the file, and does not lag behind the disk.
	unsaved []byte // unsaved is nil if the editor has the same text as the disk.
}

// Open implements [sandbox.Files].
func (o *Overlay) Open(real string) (fs.File, error) {
	if b := o.refresh(real); b.unsaved != nil {
		return listing.File(listing.Entry{Path: real, Perm: 0o644, Bytes: int64(len(b.unsaved))}, bytes.NewReader(b.unsaved)), nil
	}
	return o.Sandbox.Open(real)
}

// Unsaved reports whether the editor has text for a file that the disk lacks.
func (o *Overlay) Unsaved(real string) bool { return o.refresh(real).unsaved != nil }

// refresh asks the editor about a file, twice if it may still be reloading, and keeps the answer.
func (o *Overlay) refresh(real string) buffer {
	b, again := o.ask(real)
	if again > 0 {
		time.Sleep(again)
		b, _ = o.ask(real)
	}
	o.last.Store(real, b)
	return b
}

// ask compares the editor's text with the disk's. An editor that has yet to reload
// after a command's write must not pass for one with unsaved work, or that write would be lost.
func (o *Overlay) ask(real string) (b buffer, again time.Duration) {
	path, inside := sandbox.Below(o.Dir(), real)
	if !inside {
		return b, 0
	}
	data, modified, err := o.stored(real)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return b, 0
	}
	text, readErr := o.editor.Read(path)
	o.had.Store(versionOf(real, string(data)), true)
	switch _, old := o.had.Load(versionOf(real, text)); {
	case readErr != nil:
	case plain(text) == plain(string(data)):
		b.shared = true
	case !old:
		b.shared, b.unsaved = true, inFormOf(plain(text), data)
		again = min(reloadTime, reloadTime-time.Since(modified))
	}
	return b, again
}

// WriteFile implements [sandbox.Files]. It goes by the buffer that the change was made from:
// an editor merges a write with what was typed since its last read, so another read would lose that.
func (o *Overlay) WriteFile(real string, data []byte) error {
	last, _ := o.last.LoadAndDelete(real)
	b, wasRead := last.(buffer)
	if !wasRead {
		b, _ = o.ask(real)
	}
	path, inside := sandbox.Below(o.Dir(), real)
	if b.unsaved != nil {
		if err := o.Sandbox.WriteFile(real, b.unsaved); err != nil {
			return err
		}
		if err := o.saved(path); err != nil {
			return err
		}
		o.had.Store(versionOf(real, string(b.unsaved)), true)
	}
	before, _, err := o.stored(real)
	switch {
	case inside && isText(data) && errors.Is(err, fs.ErrNotExist):
		// The disk comes first, since an editor may not make folders.
		if err = o.Sandbox.WriteFile(real, data); err == nil {
			_ = o.share(real, path, data, data) // If this fails, the editor finds the file by itself.
		}
		return err
	case !b.shared || !isText(data) || err != nil:
		return o.Sandbox.WriteFile(real, data)
	}
	return o.share(real, path, before, data)
}

// share writes through the editor, and then sees that the disk has the text in the file's own form.
func (o *Overlay) share(real, path string, before, data []byte) error {
	text := plain(string(data))
	if err := o.editor.Write(path, text); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("the editor refused: %w", err)
	}
	now, _, err := o.stored(real)
	if saved := plain(string(now)); err == nil && !bytes.Equal(now, before) && saved != text {
		data = inFormOf(saved, data) // The editor has formatted the text, or merged what the person typed meanwhile.
	}
	if err == nil && bytes.Equal(now, data) {
		return nil
	}
	return o.Sandbox.WriteFile(real, data)
}

var errNoText = errors.New("not a text that an editor can share")

// stored reads a file from the disk, if the file may be the editor's. A read-only file
// is never the editor's, or the editor would be asked for a change that the sandbox refuses.
func (o *Overlay) stored(real string) (data []byte, modified time.Time, _ error) {
	f, err := o.Sandbox.Open(real)
	if err != nil {
		return nil, modified, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.IsDir() || info.Size() > maxSize || info.Mode()&0o222 == 0 {
		return nil, modified, errNoText
	}
	if data, err = io.ReadAll(io.LimitReader(f, maxSize+1)); err != nil || !isText(data) {
		return nil, modified, errNoText
	}
	return data, info.ModTime(), nil
}

const bom = "\uFEFF"

// isText leaves out what an editor's text cannot give back: images, other
// encodings, and a CR with no LF, which editors take for the end of a line.
func isText(data []byte) bool {
	loneCR := bytes.Count(data, []byte("\r")) > bytes.Count(data, []byte("\r\n"))
	return len(data) <= maxSize && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 && !loneCR
}

// plain gives text as editors hold it: with no byte order mark, and LF for each CRLF.
func plain(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n")
}

// inFormOf gives plain text the form of a file. Lines that the file has keep
// their endings, and the others get its usual one. The result is never nil.
func inFormOf(text string, like []byte) []byte {
	old, marked := strings.CutPrefix(string(like), bom)
	out := []byte{}
	if marked {
		out = append(out, bom...)
	}
	crlf := strings.Count(old, "\r\n")
	if crlf == 0 {
		return append(out, text...)
	}
	ending := "\n"
	if 2*crlf > strings.Count(old, "\n") {
		ending = "\r\n"
	}
	own, lines, kept := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(text)), 0
	for _, d := range lcs.DiffLines(slices.Collect(strings.Lines(plain(old))), lines) {
		out = append(out, strings.Join(own[kept:d.Start], "")...)
		out = append(out, strings.ReplaceAll(strings.Join(lines[d.ReplStart:d.ReplEnd], ""), "\n", ending)...)
		kept = d.End
	}
	return append(out, strings.Join(own[kept:], "")...)
}

// version identifies a file with some text in it.
type version [sha256.Size]byte

func versionOf(path, text string) version { return sha256.Sum256([]byte(path + "\x00" + plain(text))) }
