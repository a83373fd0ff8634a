package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// argumentsDir holds a session's exact arguments. They are files and not rows, because the WAL keeps deleted rows.
func (s *Store) argumentsDir(id string) string {
	return filepath.Join(s.home, "arguments", fileName(id))
}

// KeepArguments implements [store.Arguments].
func (s *Store) KeepArguments(_ context.Context, id, call string, input []byte) error {
	dir := s.argumentsDir(id)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, fileName(call))
	if err := os.WriteFile(path, input, 0o600); err != nil {
		return err
	}
	for _, path := range []string{path, dir, filepath.Dir(dir), s.home} {
		if err := syncPath(path); err != nil {
			return err
		}
	}
	return nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Arguments implements [store.Arguments].
func (s *Store) Arguments(_ context.Context, id, call string) ([]byte, error) {
	return os.ReadFile(filepath.Join(s.argumentsDir(id), fileName(call)))
}

// ForgetArguments implements [store.Arguments].
func (s *Store) ForgetArguments(_ context.Context, id string, except []string) error {
	dir := s.argumentsDir(id)
	if len(except) == 0 {
		return os.RemoveAll(dir)
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !slices.ContainsFunc(except, func(call string) bool { return fileName(call) == entry.Name() }) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
