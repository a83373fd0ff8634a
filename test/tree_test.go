package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// readTree returns the mode and content of all that is in a folder, by relative path.
func (w *world) readTree(dir string) map[string]string {
	w.Helper()
	tree := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if tree[name] = fmt.Sprint(info.Mode(), " "); info.Mode().IsRegular() {
			tree[name] += w.read(filepath.Join(dir, name))
		}
		return nil
	}))
	return tree
}
