package git

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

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
