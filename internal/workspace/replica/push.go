package replica

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// push makes the machine's workspace like the local workspace. What has changed there must have been listed first.
func (m *remote) push(ctx context.Context, here files) error {
	changes := differences(m.there, here)
	quiet := m.quiet
	m.quiet = -1 // If the push is cut short, nothing is known.
	changes, err := m.unlock(ctx, changes, here)
	if err == nil {
		err = m.remove(ctx, changes)
	}
	if err != nil {
		return err
	}
	p, now := parcel{to: m, dir: m.Dir()}, time.Now()
	for i, c := range changes {
		delete(m.stamps, c.Path)
		if c.After.Kind == checkpoint.Absent {
			continue
		}
		data, err := m.local.Content(ctx, c.Path, c.After)
		if err != nil {
			return err
		}
		at := now.Add(time.Duration(i))
		if err := p.add(ctx, c.Path, c.After, at, data); err != nil {
			return err
		}
		m.stamps[c.Path] = stamp{size: c.After.Size, modified: at.UnixNano()}
	}
	if err := p.send(ctx); err != nil {
		return err
	}
	for _, c := range changes {
		m.there.put(c.Path, c.After)
	}
	updateBase(m.base, here, m.there)
	m.quiet = quiet
	return nil
}

// unlock opens the read-only folders in which changes are to be made, and adds the changes that close them again.
func (m *remote) unlock(ctx context.Context, changes []checkpoint.Change, here files) ([]checkpoint.Change, error) {
	var names []byte
	seen := map[string]bool{}
	for _, c := range changes {
		dir := checkpoint.Parent(c.Path)
		if e := m.there[dir]; e.Kind == checkpoint.Folder && e.Mode&0o200 == 0 && !seen[dir] {
			seen[dir] = true
			names = fmt.Appendf(names, "./%s\x00", dir)
			if here[dir] == e {
				changes = append(changes, checkpoint.Change{Path: dir, Before: e, After: e})
			}
		}
	}
	if len(names) == 0 {
		return changes, nil
	}
	_, err := m.Exec(ctx, "xargs -0 chmod u+w --", names, 0)
	return changes, err
}

// remove clears the paths that are to hold nothing, or something of another kind.
func (m *remote) remove(ctx context.Context, changes []checkpoint.Change) (err error) {
	var names []byte
	gone := map[string]bool{}
	for _, c := range changes {
		// What a folder holds goes with it, and a link may stand in its place by then.
		gone[c.Path] = c.Before.Kind != checkpoint.Absent && c.Before.Kind != c.After.Kind
		if gone[c.Path] && !gone[checkpoint.Parent(c.Path)] {
			names = fmt.Appendf(names, "./%s\x00", c.Path)
		}
	}
	if len(names) == 0 {
		return nil
	}
	if _, err = m.Exec(ctx, "xargs -0 rm -rf --", names, 0); err != nil {
		return err
	}
	for name, e := range m.there {
		if e.Kind.LeftOut() && gone[checkpoint.Parent(name)] {
			delete(m.there, name)
		}
	}
	return nil
}

// parcel sends files to a folder of a machine, a batch at a time.
type parcel struct {
	to  Machine
	dir string

	packed  bytes.Buffer
	zip     *gzip.Writer
	archive *tar.Writer
	size    int
}

func (p *parcel) add(ctx context.Context, name string, e checkpoint.Entry, modified time.Time, data []byte) error {
	if p.archive == nil {
		p.zip, _ = gzip.NewWriterLevel(&p.packed, gzip.BestSpeed) // The level is valid.
		p.archive = tar.NewWriter(p.zip)
	}
	h := &tar.Header{Typeflag: tar.TypeReg, Name: "./" + name, Mode: int64(e.Mode), Size: int64(len(data)), ModTime: modified, Format: tar.FormatPAX}
	switch e.Kind {
	case checkpoint.Folder:
		h.Typeflag = tar.TypeDir
	case checkpoint.Link:
		h.Typeflag, h.Linkname, h.Size, data = tar.TypeSymlink, e.Text, 0, nil
	}
	err := p.archive.WriteHeader(h)
	if err == nil {
		_, err = p.archive.Write(data)
	}
	p.size += len(data) + 2<<10
	if err != nil || p.size < batchBytes {
		return err
	}
	return p.send(ctx)
}

func (p *parcel) addFile(ctx context.Context, name string, mode fs.FileMode, data []byte) error {
	return p.add(ctx, name, checkpoint.Entry{Kind: checkpoint.File, Mode: mode.Perm()}, time.Now(), data)
}

// sendFiles adds some files by name, and sends all that the parcel holds.
func (p *parcel) sendFiles(ctx context.Context, files map[string][]byte) error {
	for name, data := range files {
		if err := p.addFile(ctx, name, 0o644, data); err != nil {
			return err
		}
	}
	return p.send(ctx)
}

func (p *parcel) send(ctx context.Context) error {
	if p.archive == nil {
		return nil
	}
	err := errors.Join(p.archive.Close(), p.zip.Close())
	if err == nil {
		_, err = p.to.Exec(ctx, fmt.Sprintf("mkdir -p %[1]s && tar -xzp --no-same-owner --warning=no-timestamp -f - -C %[1]s", sandbox.Quote(p.dir)), p.packed.Bytes(), 0)
	}
	*p = parcel{to: p.to, dir: p.dir}
	return err
}
