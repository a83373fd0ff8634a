package git

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// BoundedWriter limits the size of a pack. It fails the write that takes Room below zero, and every later write.
type BoundedWriter struct {
	To   io.Writer
	Room int
}

func (w *BoundedWriter) Write(p []byte) (int, error) {
	w.Room -= len(p)
	if w.Room < 0 {
		return 0, io.ErrShortWrite
	}
	return w.To.Write(p)
}

// Pack writes a thin pack of the objects that tips reach and without does not. IDs in without that the
// repository lacks are skipped. The receiver's history is taken to be cut off at the commits in shallow.
func (r Repo) Pack(ctx context.Context, w io.Writer, tips, without, shallow []string) error {
	revisions, err := r.revisions(ctx, tips, without)
	if err != nil {
		return err
	}
	return r.view(shallow...).stream(ctx, strings.NewReader(revisions), w, "pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout")
}

// revisions writes the input with which git walks from tips and stops at without.
func (r Repo) revisions(ctx context.Context, tips, without []string) (string, error) {
	if err := checkIDs(tips...); err != nil {
		return "", err
	}
	present, err := r.Types(ctx, without)
	return Lines("", tips) + Lines("^", slices.Sorted(maps.Keys(present))), err
}

// Boundary gives the commits at which to cut history off, so as to keep for each
// key of depths at least that commit and at most the given number of its latest commits.
// It also keeps the parents of the stashes, without which they cannot be applied.
func (r Repo) Boundary(ctx context.Context, depths map[string]int, stashes []string) ([]string, error) {
	tips := slices.Sorted(maps.Keys(depths))
	if err := checkIDs(slices.Concat(tips, stashes)...); err != nil || len(tips) == 0 {
		return nil, err
	}
	kept := Lines("", tips)
	for _, stash := range stashes {
		kept += stash + "\n" + stash + "^@\n"
	}
	v := r.view()
	list, err := v.output(ctx, kept, "rev-list", "--parents", "--no-walk", "--stdin")
	if err != nil {
		return nil, err
	}
	for _, tip := range tips {
		if depths[tip] > 1 {
			more, err := v.output(ctx, "", "rev-list", "--parents", "--max-count="+strconv.Itoa(depths[tip]), tip, "--")
			if err != nil {
				return nil, err
			}
			list += more
		}
	}
	parents := map[string][]string{}
	for line := range strings.Lines(list) {
		ids := strings.Fields(line)
		parents[ids[0]] = ids[1:]
	}
	leftOut := func(id string) bool { return parents[id] == nil }
	already := r.Shallow()
	var boundary []string
	for id, its := range parents {
		if slices.ContainsFunc(its, leftOut) || slices.Contains(already, id) {
			boundary = append(boundary, id)
		}
	}
	slices.Sort(boundary)
	return boundary, nil
}

// strict refuses malformed objects, except for harmless faults that old histories have.
const strict = "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore,missingTaggerEntry=ignore"

// Unpack adds the objects of a pack, which may be thin, if they are well formed
// and the repository then holds all that tips reach. Otherwise it adds nothing.
// With a nil pack it only checks the tips.
func (r Repo) Unpack(ctx context.Context, pack io.Reader, tips []string) error {
	refs, err := r.Refs(ctx)
	if err != nil {
		return err
	}
	revisions, err := r.revisions(ctx, tips, slices.Collect(maps.Values(refs)))
	if err != nil {
		return err
	}
	v := r.view()
	if pack == nil {
		return v.checkConnected(ctx, revisions)
	}
	// Git's gc removes a folder of this name if a crash leaves it behind.
	quarantine, err := os.MkdirTemp(v.objects, "tmp_objdir-incoming-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(quarantine)
	if err := os.Mkdir(quarantine+"/info", 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(quarantine+"/info/alternates", []byte("..\n"), 0o600); err != nil {
		return err
	}
	v.objects = quarantine
	if err := v.stream(ctx, pack, nil, "index-pack", "--stdin", "--fix-thin", strict); err != nil {
		return err
	}
	if err := v.checkConnected(ctx, revisions); err != nil {
		return err
	}
	return movePack(quarantine+"/pack", r.Common+"/objects/pack")
}

func (v view) checkConnected(ctx context.Context, revisions string) error {
	_, err := v.output(ctx, revisions, "rev-list", "--objects", "--quiet", "--stdin")
	return err
}

// movePack moves the index last, since git finds packs by their indexes.
func movePack(from, to string) error {
	names, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(names, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".pack" })
	if at < 0 {
		return errors.New("git index-pack wrote no pack")
	}
	name := strings.TrimSuffix(names[at].Name(), ".pack")
	if count, err := entryCount(filepath.Join(from, name+".pack")); err == nil && count == 0 {
		return nil
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	for _, suffix := range []string{".pack", ".idx"} {
		if err := os.Rename(filepath.Join(from, name+suffix), filepath.Join(to, name+suffix)); err != nil {
			return err
		}
	}
	return nil
}
