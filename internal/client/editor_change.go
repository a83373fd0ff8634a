package client

import (
	"context"
	"errors"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/textfile"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// maxShownFile bounds the files that [Client.Replaced] compares.
const maxShownFile = 256 << 10

// Replaced gives the unified diff between two of a session's checkpoints, with secrets
// masked. It is empty unless they differ in the text of just one file, which both have.
func (c *Client) Replaced(ctx context.Context, id, before, after string) string {
	from, fromErr := checkpoint.ParseHash(before)
	to, toErr := checkpoint.ParseHash(after)
	if errors.Join(fromErr, toErr) != nil {
		return ""
	}
	objects := checkpoint.NewObjects(c.store, id)
	changes, err := objects.Diff(ctx, from, to)
	if err != nil || len(changes) != 1 {
		return ""
	}
	var texts []string
	for _, e := range []checkpoint.Entry{changes[0].Before, changes[0].After} {
		if e.Kind != checkpoint.File || e.Size > maxShownFile {
			return ""
		}
		data, err := objects.Content(ctx, changes[0].Path, e)
		if err != nil {
			return ""
		}
		// Whole files are masked, since a hunk alone may not look like part of a key.
		texts = append(texts, c.redactor.Text(textfile.Decode(data)))
	}
	return udiff.Unified("before", "after", texts[0], texts[1])
}
