package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/belay/belay/internal/sandbox"
)

// FilesOf gives a scan's tree as if it were the workspace at dir, for [Rules] on a machine that lacks the workspace.
func (o *Objects) FilesOf(ctx context.Context, tree Hash, dir string) sandbox.Files {
	return treeFiles{o, ctx, tree, dir}
}

type treeFiles struct {
	objects *Objects
	ctx     context.Context
	tree    Hash
	dir     string
}

func (t treeFiles) Dir() string { return t.dir }

func (t treeFiles) Resolve(path string) (string, error) { return filepath.Clean(path), nil }

func (t treeFiles) WriteFile(string, []byte) error { return errors.ErrUnsupported }

// Open gives anything but a file as an empty file.
func (t treeFiles) Open(real string) (fs.File, error) {
	path, inside := sandbox.Below(t.dir, real)
	if !inside {
		return nil, fs.ErrNotExist
	}
	e, err := t.objects.Find(t.ctx, t.tree, path)
	if err != nil || e.Kind == Absent {
		return nil, errors.Join(fs.ErrNotExist, err)
	}
	data, err := t.objects.Content(t.ctx, path, e)
	return treeFile{bytes.NewReader(data)}, err
}

type treeFile struct{ *bytes.Reader }

func (treeFile) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }

func (treeFile) Close() error { return nil }
