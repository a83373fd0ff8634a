package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/belay/belay/internal/tool/charset"
)

var errBinary = errors.New("binary file")

// textReader returns a reader of the text of the file at a real path, or errBinary. It is
// [decode] for a file that is not held whole, and goes by as much of it as r's buffer takes.
func textReader(project *charset.Project, path string, r *bufio.Reader) (*bufio.Reader, charset.Encoding, error) {
	head, err := r.Peek(r.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, charset.Encoding{}, err
	}
	enc := project.Detect(path, head, err != nil)
	if enc.Kind == charset.Binary {
		return nil, enc, errBinary
	}
	_, _ = r.Discard(enc.BOMSize())
	if enc.Converts() {
		r = bufio.NewReaderSize(enc.Reader(r), r.Size())
		head, _ = r.Peek(r.Size()) // The source repeats any error.
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0 {
		r = bufio.NewReaderSize(crAsLF{r}, r.Size())
	}
	return r, enc, nil
}

// crAsLF reads a file whose lines end in CR alone.
type crAsLF struct{ io.Reader }

func (c crAsLF) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// source reads a file until ctx ends. It remembers the end of the file, which
// bufio would ask the system for again.
type source struct {
	ctx  context.Context
	file io.Reader
	err  error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err == nil {
		n, s.err = s.file.Read(p)
	}
	return n, s.err
}
