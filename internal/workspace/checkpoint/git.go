package checkpoint

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/walk"
)

// head gives the branch and commit of the repository in a folder. For the
// workspace itself, that may be a repository above it.
func (w *Workspace) head(path string) (head string, found bool) {
	tree := walk.Tree{Files: w.Files, Root: filepath.Join(w.Files.Dir(), path)}
	repository, found := tree.Repository()
	if !found || path != "" && repository != tree.Root {
		return "", false
	}
	own, common := tree.GitFolders(repository)
	head = strings.TrimSpace(tree.Text(filepath.Join(own, "HEAD")))
	ref, onBranch := strings.CutPrefix(head, "ref: ")
	if !onBranch {
		return head[:min(len(head), 12)], true
	}
	commit := strings.TrimSpace(tree.Text(filepath.Join(common, filepath.Clean("/"+ref))))
	if commit == "" {
		if before, _, packed := strings.Cut(tree.Text(filepath.Join(common, "packed-refs")), " "+ref+"\n"); packed {
			commit = before[strings.LastIndexByte(before, '\n')+1:]
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(ref, "refs/heads/") + " " + commit[:min(len(commit), 12)]), true
}

// Shared returns a test of whether every copy of the project has a path: if git
// tracks it or, outside a repository, if it is not ignored.
func (w *Workspace) Shared(ctx context.Context) func(path string) bool {
	tree := walk.Tree{Files: w.Files, Root: w.Files.Dir()}
	var paths []string
	if repository, found := tree.Repository(); found {
		paths = tracked(tree, repository)
	} else {
		for path := range walk.Map(ctx, tree, func(_ context.Context, e walk.Entry) (string, bool, error) { return e.Path, true, nil }) {
			paths = append(paths, path)
		}
		slices.Sort(paths)
	}
	return func(path string) bool {
		_, found := slices.BinarySearch(paths, filepath.Join(tree.Root, path))
		return found
	}
}

// tracked lists, sorted, the real paths in a repository's index, or as many as
// can be read.
func tracked(tree walk.Tree, repository string) (paths []string) {
	own, common := tree.GitFolders(repository)
	f, err := tree.Files.Open(filepath.Join(own, "index"))
	if err != nil {
		return nil
	}
	defer f.Close()
	index, _ := io.ReadAll(io.LimitReader(f, 256<<20))
	hashSize := 20
	if strings.Contains(tree.Text(filepath.Join(common, "config")), "objectformat = sha256") {
		hashSize = 32
	}
	for _, name := range indexNames(index, hashSize) {
		paths = append(paths, strings.TrimSuffix(repository, string(os.PathSeparator))+"/"+name)
	}
	slices.Sort(paths)
	return paths
}

// indexNames reads the format of gitformat-index(5).
func indexNames(index []byte, hashSize int) (names []string) {
	if len(index) < 12 || string(index[:4]) != "DIRC" {
		return nil
	}
	const status, extended = 40, 0x40
	flagsAt := status + hashSize
	version, count, rest, name := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:]), index[12:], ""
	for ; count > 0 && len(rest) > flagsAt+4; count-- {
		at, drop := flagsAt+2, len(name)
		if rest[flagsAt]&extended != 0 {
			at += 2
		}
		if version == 4 { // a name begins as the last one did, less some bytes
			for drop = int(rest[at] & 0x7f); rest[at] >= 0x80 && at+1 < len(rest) && drop <= len(name); at++ {
				drop = (drop+1)<<7 | int(rest[at+1]&0x7f)
			}
			at++
		}
		end := bytes.IndexByte(rest[at:], 0)
		if end < 0 || drop > len(name) {
			break
		}
		name = name[:len(name)-drop] + string(rest[at:at+end])
		names = append(names, name)
		if end += at + 1; version < 4 {
			end = (end + 7) &^ 7
		}
		rest = rest[min(end, len(rest)):]
	}
	return names
}
