package git

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Touched lists, sorted, every path that is changed by a commit which tips reach
// and without does not. A merge changes the paths in which it is like none of its parents.
func (r Repo) Touched(ctx context.Context, tips, without []string) ([]string, error) {
	v := r.view()
	revisions, err := r.revisions(ctx, tips, without)
	if err != nil || len(tips) == 0 {
		return nil, err
	}
	commits, err := v.output(ctx, revisions, "rev-list", "--stdin")
	if err != nil {
		return nil, err
	}
	list, err := v.output(ctx, commits, "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-renames", "--no-commit-id", "--name-only", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	paths := splitNull(list)
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Differing lists, sorted, the paths that differ between two commits. "" stands for the empty tree.
func (r Repo) Differing(ctx context.Context, from, to string) ([]string, error) {
	was, is, err := r.difference(ctx, from, to)
	var paths []string
	for c := range changes(was.entries, is.entries) {
		paths = append(paths, c.name)
	}
	return paths, err
}

// TreeDelta is [IndexDelta] for an index that goes from one commit's tree to
// another's. "" stands for the empty tree.
func (r Repo) TreeDelta(ctx context.Context, from, to string) (was, is []byte, err error) {
	older, newer, err := r.difference(ctx, from, to)
	if err != nil || len(older.entries)+len(newer.entries) == 0 {
		return nil, nil, err
	}
	return older.encode(), newer.encode(), nil
}

// difference gives the entries that differ between two commits, as an index would hold them.
func (r Repo) difference(ctx context.Context, from, to string) (was, is indexFile, err error) {
	was.hashSize = r.HexLength() / 2
	is.hashSize = was.hashSize
	emptyTree := hex.EncodeToString(checksum([]byte("tree 0\x00"), was.hashSize))
	from, to = cmp.Or(from, emptyTree), cmp.Or(to, emptyTree)
	if err := checkIDs(from, to); err != nil {
		return was, is, err
	}
	list, err := r.view().output(ctx, "", "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none", from, to, "--")
	if err != nil {
		return was, is, err
	}
	for record := range slices.Chunk(splitNull(list), 2) {
		// A record is ":oldmode newmode oldid newid status" and then the path.
		fields := strings.Fields(strings.TrimPrefix(record[0], ":"))
		if len(record) != 2 || len(fields) != 5 {
			return indexFile{}, indexFile{}, fmt.Errorf("git diff-tree printed %q", record[0])
		}
		was.addFromTree(record[1], fields[0], fields[2])
		is.addFromTree(record[1], fields[1], fields[3])
	}
	slices.SortFunc(was.entries, compareEntries)
	slices.SortFunc(is.entries, compareEntries)
	return was, is, nil
}

// addFromTree adds nothing for the mode of zero, which git gives to an absent path.
func (x *indexFile) addFromTree(name, octalMode, id string) {
	mode, _ := strconv.ParseUint(octalMode, 8, 32)
	if mode == 0 {
		return
	}
	e := entry{name: name}
	e.object, _ = hex.DecodeString(id)
	binary.BigEndian.PutUint32(e.stat[modeAt:], uint32(mode))
	x.entries = append(x.entries, e)
}

// Blob is what a commit has at a path. Its mode is that of a file or a link, or of a folder for a submodule.
type Blob struct {
	Path    string
	Mode    fs.FileMode
	Size    int64
	Content io.Reader
}

// Blobs visits what the commit to has at the wanted paths in which it differs from the commit from. It runs no filter.
func (r Repo) Blobs(ctx context.Context, from, to string, wanted func(path string) bool, visit func(Blob) error) error {
	_, is, err := r.difference(ctx, from, to)
	if err != nil {
		return err
	}
	var blobs []Blob
	var ids []string
	for _, e := range is.entries {
		if !wanted(e.name) {
			continue
		} else if e.mode() != modeSubmodule {
			blobs, ids = append(blobs, Blob{Path: e.name, Mode: fileModeOf(e)}), append(ids, hex.EncodeToString(e.object))
		} else if err := visit(Blob{Path: e.name, Mode: fs.ModeDir | 0o755}); err != nil {
			return err
		}
	}
	out, in := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		in.CloseWithError(r.view().stream(ctx, strings.NewReader(Lines("", ids)), in, "cat-file", "--buffer", "--batch=%(objectsize)"))
	}()
	err = readBlobs(bufio.NewReader(out), blobs, visit)
	_ = out.Close() // This ends git, if it has more to write.
	<-ended
	return err
}

func fileModeOf(e entry) fs.FileMode {
	switch e.mode() {
	case modeLink:
		return fs.ModeSymlink
	case modeExecutable:
		return 0o755
	}
	return 0o644
}

// readBlobs takes, for each blob, a line with its size, its content and a newline.
func readBlobs(r *bufio.Reader, blobs []Blob, visit func(Blob) error) error {
	for _, b := range blobs {
		if _, err := fmt.Fscanln(r, &b.Size); err != nil {
			return fmt.Errorf("git has no content for %q: %w", b.Path, err)
		}
		b.Content = io.LimitReader(r, b.Size)
		if err := visit(b); err != nil {
			return err
		}
		_, restErr := io.Copy(io.Discard, b.Content)
		if _, err := r.Discard(1); err != nil || restErr != nil {
			return errors.Join(restErr, err)
		}
	}
	return nil
}
