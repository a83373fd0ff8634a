package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/store"
)

// Stamp stands for a file's content without reading it. A rename or a new link does not change it.
type Stamp struct {
	Inode          uint64
	Size, Modified int64
}

// Time gives when the file was modified.
func (s Stamp) Time() time.Time { return time.Unix(0, s.Modified) }

// Version is what was at a path at one moment. A file's hash is zero unless it has been read,
// so that a change to many or large files costs no more than the change itself did.
// An unread file's content is in a kept file, or in any file that has its stamp.
type Version struct {
	Entry
	Stamp Stamp
	Kept  string // This is the name of a kept file.
}

// Unread reports whether the version is a file whose hash is not known.
func (v Version) Unread() bool { return v.Kind == File && v.Hash == Hash{} }

// Record is one thing that happened in a workspace.
type Record struct {
	Path          string
	Before, After Version

	// From, if it is set, is the folder that was moved to Path with all that it held. The time in After's stamp is that of the move.
	From string

	// Gap, if it is set, says why something that happened to Path is beyond undo.
	Gap string

	Call     string
	Doubtful bool // Someone else may have made the change.

	along bool // See [Found.Along].
}

// Change gives the record without what says where its contents are.
func (r Record) Change() Change { return Change{r.Path, r.Before.Entry, r.After.Entry} }

// List holds records, oldest first.
type List []Record

// listFormat differs from that of trees, whose hash function lists share.
const listFormat = 2

// AppendRecord encodes a record.
func AppendRecord(b []byte, r Record) []byte {
	for _, text := range [...]string{r.Path, r.From, r.Gap, r.Call} {
		b = appendText(b, text)
	}
	for _, v := range [...]Version{r.Before, r.After} {
		b = appendItem(b, item{v.Kept, v.Entry})
		for _, n := range [...]uint64{v.Stamp.Inode, uint64(v.Stamp.Size), uint64(v.Stamp.Modified)} {
			b = binary.AppendUvarint(b, n)
		}
	}
	if r.Doubtful {
		return append(b, 1)
	}
	return append(b, 0)
}

// CutRecord decodes the record at the start of a text.
func CutRecord(text string) (_ Record, rest string, _ error) {
	r := reader{text: text}
	record := Record{Path: r.take(r.number()), From: r.take(r.number()), Gap: r.take(r.number()), Call: r.take(r.number())}
	for _, v := range [...]*Version{&record.Before, &record.After} {
		it := r.item()
		*v = Version{it.Entry, Stamp{r.number(), int64(r.number()), int64(r.number())}, it.name}
	}
	record.Doubtful = r.number() == 1
	return record, r.text, r.err
}

// KeepList stores a list, and keeps it for as long as the session exists.
func (o *Objects) KeepList(ctx context.Context, list List) (Hash, error) {
	data, object := []byte{listFormat}, store.Object{}
	o.mu.Lock()
	for _, r := range list {
		data = AppendRecord(data, r)
		for _, h := range [...]Hash{r.Before.Hash, r.After.Hash} {
			if o.added[h] {
				object.Children = append(object.Children, h)
			}
		}
	}
	o.mu.Unlock()
	object.Hash, object.Data = hashTree(data), o.pack(data)
	return object.Hash, o.Keep(ctx, object.Hash, object)
}

// List reads a list that has been kept.
func (o *Objects) List(ctx context.Context, h Hash) (list List, _ error) {
	const name = "a list of changes"
	data, err := o.load(ctx, h, name)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 || data[0] != listFormat {
		return nil, fmt.Errorf("%s was %w", name, store.ErrNewer)
	}
	for text := string(data[1:]); text != ""; {
		var r Record
		if r, text, err = CutRecord(text); err != nil {
			return nil, errors.Join(unavailable(name, ErrDamaged), err)
		}
		list = append(list, r)
	}
	return list, nil
}

// Allowance bounds the reading that one list may cost. A file that is read is stored compressed, checked
// against damage, and known again whatever its times become. Any other is only linked to or stamped.
type Allowance struct {
	Unlimited    bool
	files, bytes int64
}

// These are the bounds of an [Allowance].
const (
	maxRead      = 1024
	maxReadBytes = 128 << 20
)

// These are the weights of files in an [Allowance].
const (
	Written = 1
	Removed = 32 // Such a file has only to be put back, and removing a file takes a fraction of the time that reading it does.
)

// Fits reports whether a whole allowance would do for a number of files.
func (a *Allowance) Fits(files int) bool { return a.Unlimited || files <= maxRead }

// Take reports whether a file may be read, and if so counts it.
func (a *Allowance) Take(size, weight int64) bool {
	fits := size <= MaxFile && a.files+weight <= maxRead && a.bytes+size <= maxReadBytes
	if fits {
		a.files, a.bytes = a.files+weight, a.bytes+size
	}
	return fits || a.Unlimited && size <= MaxFile
}

// KeepPlan stores the list of what a plan does, so that it can be finished or reversed whatever happens.
// [Objects.CarryOut] keeps the files that the plan removes and that are not read now, under the names that the list gives them.
func (o *Objects) KeepPlan(ctx context.Context, plan Plan, rules *Rules) (Hash, error) {
	id, room := rand.Text(), Allowance{Unlimited: o.Shared}
	disk, rebuildable := Disk{Dir: plan.Dir}, map[string]string{}
	list := ListOf(plan.Changes)
	for i := range list {
		r := &list[i]
		r.Before.Stamp = plan.found[r.Path].Stamp
		for _, s := range o.sources[r.After.Hash] {
			r.After.Kept = max(r.After.Kept, s.kept)
		}
		if r.Before.Kind != File || r.Before.Hash == r.After.Hash {
			continue
		}
		var err error
		switch at, throwaway := RoleOf(r.Path), rules.Rebuildable(r.Path); {
		case at.Role == GitRef:
			var value []byte
			if value, err = disk.Ref(at); err == nil {
				_, err = o.AddFile(ctx, value)
			}
		case !throwaway && room.Take(r.Before.Size, Written) && o.Adopt(ctx, o, r.Path, r.Before.Entry) == nil:
		case throwaway:
			rebuildable[fmt.Sprint(id, "/", i)] = r.Path
			fallthrough
		default:
			r.Before.Kept = fmt.Sprint(id, "/", i)
		}
		if err != nil {
			return Hash{}, err
		}
	}
	o.Folder.MarkRebuildable(id, plan.Dir, rebuildable)
	return o.KeepList(ctx, list)
}

// KeptNames gives, by path, the names under which a list's files are to be kept as they go.
func (l List) KeptNames() map[string]string {
	names := map[string]string{}
	for _, r := range l {
		if r.Before.Kept != "" {
			names[r.Path] = r.Before.Kept
		}
	}
	return names
}

// KeepChanges stores a list of changes, with the contents that it reads from other objects.
// A content that they have lost is left out, for an undo to report.
func (o *Objects) KeepChanges(ctx context.Context, from *Objects, list List) (Hash, error) {
	for _, r := range list {
		for _, e := range [...]Entry{r.Before.Entry, r.After.Entry} {
			if e.Kind != File {
				continue
			}
			if err := o.Adopt(ctx, from, r.Path, e); err != nil && !Unavailable(err) {
				return Hash{}, err
			}
		}
	}
	return o.KeepList(ctx, list)
}
