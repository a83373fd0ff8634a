// Package secretfile keeps a generated secret in a file, on which processes that start together agree. It knows nothing of what the secret is for.
package secretfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Keep reads the secret in a file. If there is no such file, it first makes one with the proposed secret.
func Keep(path, proposed string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = create(path, proposed+"\n"); err == nil || errors.Is(err, fs.ErrExist) {
			data, err = os.ReadFile(path)
		}
	}
	return strings.TrimSpace(string(data)), err
}

// create makes a file of mode 0600 that no other process sees half written. It fails if the file exists.
func create(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err = os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(draft.Name(), path) // The file system has no hard links.
	}
	return err
}
