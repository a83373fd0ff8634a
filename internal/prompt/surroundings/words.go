package surroundings

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// These bound lists of names, in bytes. Two of the first kind are in every session's first request.
const (
	maxListText    = 320
	maxChangedText = 1500
)

// list joins as many items as fit in some bytes, and counts the rest.
func list(items []string, room int) string {
	fitting := 0
	for ; fitting < len(items); fitting++ {
		if room -= len(items[fitting]) + len(", "); room < 0 {
			break
		}
	}
	text := strings.Join(items[:fitting], ", ")
	if rest := len(items) - fitting; rest > 0 {
		text = strings.TrimSpace(fmt.Sprintf("%s (%d more not shown)", text, rest))
	}
	return text
}

// show quotes a name unless it is one plain word, since whoever wrote the repository chose it.
// No name can then pass for a line of the prompt, or close the tag around a note.
func show(name string) string {
	isSpecial := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._-/+@", c)
	}
	if !strings.ContainsFunc(name, isSpecial) {
		return name
	}
	return strings.ReplaceAll(strconv.Quote(name), "<", `\x3c`)
}
