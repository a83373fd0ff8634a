package runner

import (
	"context"
	"fmt"
	"io"
)

// maxStdin is the server's default limit on a body.
const maxStdin = 32 << 20

// Read takes a request from stdin.
func Read(in io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(in, maxStdin+1))
	if len(body) > maxStdin {
		return nil, fmt.Errorf("the request is over the limit of %d MiB", maxStdin>>20)
	}
	return body, err
}

// Stdio runs a request, and reports whether its result is ok. If ctx ends, the turn is interrupted.
func (r *Runner) Stdio(ctx context.Context, body []byte, w io.Writer, stream bool) (ok bool, _ error) {
	caller, gone := context.WithCancel(ctx)
	defer gone()
	out := &output{stream: stream, narrow: true, to: w, gone: gone}
	done, _ := r.serve(ctx, caller, body, out.start())
	return done.OK, out.close(done)
}

// Refuse writes the result of a request that could not be run at all.
func Refuse(w io.Writer, stream bool, why error) error {
	out := &output{stream: stream, to: w, gone: func() {}}
	return out.start().close(failure(why.Error()))
}
