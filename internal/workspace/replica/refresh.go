package replica

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/listing"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// A transfer is held in memory at both ends.
const (
	batchBytes = 16 << 20
	batchFiles = 4000
)

var errTooMuch = fmt.Errorf("the remote workspace holds over %d files or %d MiB that git does not ignore", checkpoint.MaxEntries, checkpoint.MaxBytes>>20)

// stamp stands for a remote file's content while it stays the same. The zero stamp matches nothing.
// The stamp of a file that was sent has only its size and the time that it was given, which no other file has.
type stamp struct {
	size, modified, changed int64
	inode                   uint64
}

func stampOf(e listing.Entry) stamp { return stamp{e.Bytes, e.Modified, e.Changed, e.Inode} }

func (s stamp) matches(e listing.Entry) bool {
	return s != stamp{} && (s == stampOf(e) || s == stamp{size: e.Bytes, modified: e.Modified})
}

// refresh brings m.there up to date, and adds the content that is new to the local objects.
func (m *remote) refresh(ctx context.Context) error {
	// This is asked first, since a command may write and end during the listing.
	busy, changes := m.Busy(), m.Changes()
	if changes == m.quiet {
		return nil
	}
	entries, omitted, now, err := m.survey(ctx)
	if err != nil {
		return err
	}
	there, stamps, stale, err := m.compare(entries, omitted)
	for len(stale) > 0 && err == nil {
		batch := firstBatch(stale)
		stale = stale[len(batch):]
		err = fetch(ctx, m, m.Dir(), batch, func(e listing.Entry, data []byte) (err error) {
			entry := checkpoint.Entry{Kind: checkpoint.File, Mode: e.Perm, Size: int64(len(data)), Hash: sha256.Sum256(data)}
			there[e.Path] = entry
			if e.Changed < now-clockTick {
				stamps[e.Path] = stampOf(e)
			}
			if entry.Hash != m.base[e.Path].Hash {
				_, err = m.local.AddFile(ctx, data)
			}
			return err
		})
	}
	if err == nil {
		err = m.fetchGit(ctx)
	}
	if err != nil {
		return err
	}
	for name, e := range there {
		// A file that is too large here was not sent, so the model may think its name free.
		if (e.Kind == checkpoint.Large || m.base[name].Kind == checkpoint.Large) && m.there[name].Kind != e.Kind {
			m.news.Large = append(m.news.Large, name)
		}
	}
	m.there, m.stamps, m.quiet = there, stamps, changes
	if busy {
		m.quiet = -1
	}
	return nil
}

// compare turns a listing into entries, as far as the stamps allow. Stale files are unreadable until they have been fetched.
func (m *remote) compare(entries []listing.Entry, omitted map[string]bool) (there files, stamps map[string]stamp, stale []listing.Entry, _ error) {
	there, stamps = make(files, len(entries)), make(map[string]stamp, len(entries))
	var size int64
	for _, e := range entries {
		_, repeated := there[e.Path]
		if dir := checkpoint.Parent(e.Path); repeated || e.Path == "." || dir != "" && there[dir].Kind != checkpoint.Folder {
			continue
		}
		entry := checkpoint.Entry{Kind: checkpoint.Unreadable}
		switch was := m.there[e.Path]; {
		case omitted[e.Path]:
			entry.Kind = checkpoint.Ignored
		case e.IsDir():
			entry = checkpoint.Entry{Kind: checkpoint.Folder, Mode: e.Perm}
		case e.Type == fs.ModeSymlink:
			entry = checkpoint.Entry{Kind: checkpoint.Link, Text: e.Target}
		case e.Type != 0:
		case e.Bytes > checkpoint.MaxFile:
			entry.Kind = checkpoint.Large
		case was.Kind == checkpoint.File && m.stamps[e.Path].matches(e):
			entry, size = was, size+e.Bytes
			entry.Mode, stamps[e.Path] = e.Perm, stampOf(e)
		default:
			stale, size = append(stale, e), size+e.Bytes
		}
		there[e.Path] = entry
	}
	if len(there) > checkpoint.MaxEntries || size > checkpoint.MaxBytes {
		return nil, nil, nil, errTooMuch
	}
	return there, stamps, stale, nil
}

func firstBatch(entries []listing.Entry) []listing.Entry {
	var size int64
	for i, e := range entries {
		size += e.Bytes
		if i > 0 && size > batchBytes || i == batchFiles {
			return entries[:i]
		}
	}
	return entries
}

// fetch calls got with the content of some files of a folder, as much of each as was listed.
// It passes over those that have shrunk or gone: whatever changes them is still running.
func fetch(ctx context.Context, m Machine, dir string, entries []listing.Entry, got func(listing.Entry, []byte) error) error {
	var names []byte
	wanted := map[string]listing.Entry{}
	for _, e := range entries {
		names, wanted[e.Path] = fmt.Appendf(names, "./%s\x00", e.Path), e
	}
	// Code 1 is for a file that changed as it was read.
	const script = ` && { tar -c --format=gnu --no-recursion --hard-dereference --ignore-failed-read --null --no-unquote -T - -f - || [ $? = 1 ]; }`
	return fetchArchive(ctx, m, "cd "+sandbox.Quote(dir)+script, names, func(h *tar.Header, content []byte) error {
		name := strings.TrimPrefix(h.Name, "./")
		e, asked := wanted[name]
		delete(wanted, name)
		if !asked || h.Size < e.Bytes {
			return nil
		}
		return got(e, content[:e.Bytes])
	})
}

// fetchArchive runs a script that prints a tar archive, and calls got with each regular file in that.
func fetchArchive(ctx context.Context, m Machine, script string, input []byte, got func(*tar.Header, []byte) error) error {
	data, err := execCompressed(ctx, m, script, input, 8*batchBytes)
	if err != nil {
		return err
	}
	room := int64(len(data)) // A sparse file could claim more than was sent.
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if h.Typeflag != tar.TypeReg || h.Size > room {
			continue
		}
		room -= h.Size
		content := make([]byte, h.Size)
		if _, err := io.ReadFull(archive, content); err != nil {
			return err
		}
		if err := got(h, content); err != nil {
			return err
		}
	}
}
