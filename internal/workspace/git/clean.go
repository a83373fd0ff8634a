package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	modeLink       = 0o120000
	modeExecutable = 0o100755
)

// Clean reports for each path, which counts from Dir, whether its index entry and its file in the work
// tree, or their absence, are just as in HEAD. It compares bytes and runs no filter,
// so a file that git converts on checkout is not clean. A folder counts as no file.
func (r Repo) Clean(ctx context.Context, paths []string) (map[string]bool, error) {
	_, commit, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	_, head, err := r.difference(ctx, "", commit)
	if err != nil {
		return nil, err
	}
	file, err := readIfPresent(r.Own + "/index")
	if err != nil {
		return nil, err
	}
	index, err := readIndex(file.Data, r.sharedIndex)
	if err != nil {
		return nil, err
	}
	modesCount := configValue(r.config(), "core.filemode") != "false"
	clean := make(map[string]bool, len(paths))
	for _, path := range paths {
		name := r.Prefix(r.Dir) + path
		committed := stagesOf(head.entries, name)
		listed := !unsafePath(entry{name: name}) && sparseFolderOf(index.entries, name) == ""
		clean[path] = listed && sameStages(stagesOf(index.entries, name), committed) && r.holds(name, committed, modesCount)
	}
	return clean, nil
}

// holds reports whether the work tree has the committed entry, or no file if there is none.
func (r Repo) holds(name string, committed []entry, modesCount bool) bool {
	info, err := lstatBelow(r.Top, name)
	switch {
	case len(committed) == 0:
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()
	case err != nil:
		return false
	}
	e, path := committed[0], r.Top+"/"+name
	switch e.mode() {
	case modeSubmodule:
		return info.IsDir()
	case modeLink:
		target, err := os.Readlink(path)
		return err == nil && isBlob(e.object, strings.NewReader(target), int64(len(target)))
	}
	sameMode := (info.Mode()&0o100 != 0) == (e.mode() == modeExecutable)
	if !info.Mode().IsRegular() || modesCount && !sameMode {
		return false
	}
	file, info, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return isBlob(e.object, file, info.Size())
}

// lstatBelow takes a path for absent if a link or a file stands in place of one of its folders.
func lstatBelow(top, name string) (fs.FileInfo, error) {
	for folder := range foldersOf(name) {
		if info, err := os.Lstat(top + "/" + strings.TrimSuffix(folder, "/")); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return os.Lstat(top + "/" + name)
}

func isBlob(object []byte, content io.Reader, size int64) bool {
	sum := newHash(len(object))
	fmt.Fprintf(sum, "blob %d\x00", size)
	_, err := io.Copy(sum, content)
	return err == nil && bytes.Equal(sum.Sum(nil), object)
}
