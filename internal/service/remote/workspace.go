package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
)

func (c *client) Diff(ctx context.Context, w io.Writer, id string, opts service.Diff) ([]service.File, error) {
	d, err := get[wire.Diff](ctx, c, fmt.Sprintf("%s/diff?turn=%d&uncertain=%t&ignored=%t", sessionPath(id), opts.Turn, opts.Uncertain, opts.Ignored))
	if err == nil {
		_, err = w.Write(append(d.Binary, d.Patch...)) // One of the two is empty.
	}
	return d.Notes, err
}

func (c *client) Undo(ctx context.Context, id string, u service.Undo) (service.Undone, error) {
	return post[service.Undone](ctx, c, sessionPath(id)+"/undo", wire.Undo(u))
}

func (c *client) Redo(ctx context.Context, id string, dryRun bool) (service.Undone, error) {
	return post[service.Undone](ctx, c, sessionPath(id)+"/redo", wire.Redo{DryRun: dryRun})
}

func (c *client) Checkpoint(ctx context.Context, id, label string) error {
	return c.do(ctx, http.MethodPost, sessionPath(id)+"/checkpoints", wire.Checkpoint{Label: label})
}

func (c *client) Fork(ctx context.Context, from string, f service.Fork) (id string, lacking []string, _ error) {
	r, err := post[wire.Forked](ctx, c, sessionPath(from)+"/fork", wire.Fork{ID: f.Session, Turn: f.Turn, Dir: f.Dir})
	return r.ID, r.Lacking, err
}

// Export writes a session's bundle, and gives the first hundred changed paths that it lacks.
func (c *client) Export(ctx context.Context, w io.Writer, id string, choice service.Export) (leftOut []string, _ error) {
	response, err := c.send(ctx, http.MethodPost, fmt.Sprint(sessionPath(id), "/export?credentials=", choice.Credentials, "&ignored=", choice.Ignored), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/octet-stream" {
		return nil, c.foreign("its answer is no bundle")
	}
	for _, escaped := range response.Header.Values(wire.LeftOutHeader) {
		if path, err := url.PathUnescape(escaped); err == nil {
			leftOut = append(leftOut, path)
		}
	}
	_, err = io.Copy(w, response.Body)
	return leftOut, err
}

// Import has the server take a bundle's session over. Of the flags, it takes Dir, Model, Approve and Sandbox.
func (c *client) Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags settings.Layer) (service.Imported, error) {
	query := url.Values{"id": {id}, "dir": {flags.Dir}, "model": {flags.Model}, "approve": {flags.Approve}, "sandbox": {flags.Sandbox}}
	return post[service.Imported](ctx, c, "/v1/imports?"+query.Encode(), io.NewSectionReader(r, 0, size))
}
