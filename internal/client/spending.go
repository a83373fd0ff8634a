package client

import (
	"context"
	"time"

	"github.com/belay/belay/internal/store"
)

// Spending is what one model used in a quarter of an hour.
type Spending = store.Spending

// Spending lists what the sessions that a host serves have used since a time, oldest first.
func (c *Client) Spending(ctx context.Context, h Host, since time.Time) (list []Spending, _ error) {
	rows, err := c.store.Spending(ctx, since)
	served := map[string]bool{}
	for _, row := range rows {
		if _, known := served[row.Dir]; !known {
			served[row.Dir] = c.Serves(h, row.Dir)
		}
		switch last := len(list) - 1; {
		case !served[row.Dir]:
		case last >= 0 && list[last].Joins(row):
			list[last].Usage = list[last].Usage.Plus(row.Usage)
		default:
			list = append(list, Spending{Time: row.Time, Model: row.Model, Usage: row.Usage})
		}
	}
	return list, err
}
