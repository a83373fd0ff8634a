package sqlite

import (
	"encoding/json"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

func (s *Store) addText(shelf string, e session.Event) error {
	text := store.Searchable(e)
	if text == "" {
		return nil
	}
	return s.exec("INSERT INTO texts VALUES (?, ?)", shelf, text)
}

// hasWords is SQL that is true of a session that has each of the [patterns] in ?4.
func hasWords() string {
	return `NOT EXISTS (SELECT 1 FROM json_each(?4) word
	WHERE concat_ws(' ', sessions.id, title, dir, model) NOT GLOB word.value
	AND NOT EXISTS (SELECT 1 FROM texts WHERE session = ` + shelfOf("sessions.id") + ` AND text GLOB word.value))`
}

// patterns returns a JSON array with a GLOB for each word.
func patterns(words []string) string {
	quote := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace
	globs := make([]string, len(words))
	for i, word := range words {
		globs[i] = "*" + store.AnyCase(word, quote) + "*"
	}
	data, _ := json.Marshal(globs) // Strings always encode.
	return string(data)
}
