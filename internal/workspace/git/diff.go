package git

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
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
