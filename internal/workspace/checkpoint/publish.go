package checkpoint

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/store"
)

// Publish puts all the objects of the session's folder in the database.
func (o *Objects) Publish(ctx context.Context) error {
	present := map[[32]byte]bool{}
	var chunked []store.Object
	put := func(object store.Object) error {
		return o.Database.PutObjects(ctx, o.Session, []store.Object{object}, [][32]byte{object.Hash})
	}
	for object, err := range o.Folder.All() {
		if err != nil {
			return err
		}
		present[object.Hash] = true
		object.Children = chunksOf(object.Data)
		if object.Children != nil {
			chunked = append(chunked, object)
		} else if err := put(object); err != nil {
			return err
		}
	}
	for _, object := range chunked {
		if slices.ContainsFunc(object.Children, func(h [32]byte) bool { return !present[h] }) {
			continue // The budget has taken one of its chunks.
		}
		if err := put(object); err != nil {
			return err
		}
	}
	return nil
}

// PublishFiles puts in the database the contents that some steps know only by a stamp or as a kept file, since
// neither means anything on another machine. The log names each list by its hash, so a list that gains
// the hashes of its files is stored as a second list, under the first list's [readKey].
// Like a cluster's own lists, it leaves out what is rebuildable, and files over [MaxFile] that are not git's.
func (o *Objects) PublishFiles(ctx context.Context, dir string, steps []Step, rebuildable func(path string) bool) error {
	r := o.newResolver(dir)
	for i := range slices.Backward(steps) {
		list, err := r.records(ctx, &steps[i])
		if err != nil {
			return err
		}
		hashes := map[Version]Entry{}
		err = r.each(ctx, list, func(record Record) error {
			fits := max(record.Before.Size, record.After.Size) <= MaxFile || RoleOf(record.Path).Role != NotGit
			wanted := record.onOneMachine() && fits && !rebuildable(record.Path)
			change, err := r.take(record, wanted)
			if wanted {
				hashes[record.Before], hashes[record.After] = change.Before, change.After
			}
			return err
		})
		if err == nil && len(hashes) > 0 {
			err = o.publishRead(ctx, steps[i].List, hashes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v Version) onOneMachine() bool { return v.Unread() || v.Kept != "" }

// onOneMachine reports whether a record needs a file that only this machine has. A new git object does not count, since no undo removes it.
func (r Record) onOneMachine() bool {
	return r.Before.onOneMachine() || r.After.onOneMachine() && RoleOf(r.Path).Role != GitObject
}

// publishRead stores a list again, with the hashes of those of its files whose contents can still be read.
func (o *Objects) publishRead(ctx context.Context, original Hash, hashes map[Version]Entry) error {
	list, err := o.List(ctx, original)
	if err != nil {
		return err
	}
	for i := range list {
		for _, v := range [...]*Version{&list[i].Before, &list[i].After} {
			e, known := hashes[*v]
			if !known || !v.onOneMachine() {
				continue
			}
			if err := o.Adopt(ctx, o, list[i].Path, e); err == nil {
				v.Entry, v.Kept = e, ""
			} else if !Unavailable(err) {
				return err
			}
		}
	}
	read, err := o.KeepList(ctx, list)
	if err != nil {
		return err
	}
	key := readKey(original)
	return o.Keep(ctx, key, store.Object{Hash: key, Data: read[:], Children: [][32]byte{read}})
}

// readKey names the object that holds the hash of a list's second form.
func readKey(list Hash) Hash { return hashTree(append([]byte("read "), list[:]...)) }

// portableList is [Objects.List], in the form that [Objects.PublishFiles] gave it if there is one.
func (o *Objects) portableList(ctx context.Context, h Hash) (List, error) {
	list, err := o.List(ctx, h)
	if err != nil || !o.Shared || !slices.ContainsFunc(list, Record.onOneMachine) {
		return list, err
	}
	read, err := o.Database.Object(ctx, readKey(h))
	if err != nil && !errors.Is(err, store.ErrMissing) {
		return nil, err
	} else if len(read) != len(h) {
		return list, nil
	}
	return o.List(ctx, Hash(read))
}
