package sqlite

import (
	"encoding/json"
	"strings"

	"github.com/belay/belay/internal/store"
)

// sessionPlace is SQL for the [store.Summary.Place] of a session that is updated at $6.
const sessionPlace = "max($6, (SELECT coalesce(max(place), 0) + 1 FROM sessions))"

func dialect() store.Dialect {
	return store.Dialect{
		Shelf:         shelfOf,
		Hint:          func(index string) string { return "INDEXED BY " + index },
		Checksum:      "e.crc",
		SpendingTable: "spending",
		SessionPlace:  sessionPlace,
		ApprovalPlace: "max($4, (SELECT coalesce(max(time), 0) + 1 FROM approvals WHERE resolved IS NULL))",
		Unowned:       "true",
		InDir:         "dir = $2",
		HasWords: `NOT EXISTS (SELECT 1 FROM json_each($4) word WHERE concat_ws(' ', s.id, title, dir, model) NOT GLOB word.value
			AND NOT EXISTS (SELECT 1 FROM texts WHERE session = ` + shelfOf("s.id") + ` AND text GLOB word.value))`,
		Patterns: globs,
	}
}

// globs returns a JSON array with a GLOB for each word.
func globs(words []string) any {
	quote := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace
	patterns := make([]string, len(words))
	for i, word := range words {
		patterns[i] = "*" + store.AnyCase(word, quote) + "*"
	}
	return jsonArray(patterns)
}

// jsonArray gives a list in the form that json_each reads.
func jsonArray[T string | int64](list []T) string {
	if len(list) == 0 {
		return "[]"
	}
	data, _ := json.Marshal(list) // Strings and numbers always encode.
	return string(data)
}

// AddToTotals implements [store.Transaction]. A recursive query would build temporary tables at every step.
func (t *tx) AddToTotals(id string, tokens int64, cost *float64) {
	for id != "" {
		t.Exec("UPDATE sessions SET tokens = tokens + ?, cost = cost + ? WHERE id = ?", tokens, cost, id)
		id = value[string](t, "SELECT parent FROM sessions WHERE id = ? AND task", id)
	}
}
