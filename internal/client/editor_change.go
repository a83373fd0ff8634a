package client

import (
	"context"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// maxShownFile bounds the files that [Client.Replaced] compares.
const maxShownFile = 256 << 10

// Replaced gives the unified diff of a list of a session's changes, with secrets
// masked. It is empty unless that replaces the text of just one file.
func (c *Client) Replaced(ctx context.Context, id, list string) string {
	hash, err := checkpoint.ParseHash(list)
	if err != nil {
		return ""
	}
	objects := c.objects(id)
	changes, err := objects.List(ctx, hash)
	if err != nil || len(changes) != 1 {
		return ""
	}
	var texts []string
	for _, e := range []checkpoint.Entry{changes[0].Before.Entry, changes[0].After.Entry} {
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
