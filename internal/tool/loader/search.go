package loader

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const maxQueryWords = 32

// findTools gives the tools to load, the lesser matches, and the names that no tool has.
func findTools(tools []model.Tool, in loadInput) (found, others []model.Tool, unknown []string) {
	found, unknown = toolsNamed(tools, in.Names)
	// A query of nothing but names means just those. Models that know Claude Code put "select:" before them.
	words := strings.FieldsFunc(strings.TrimPrefix(in.Query, "select:"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	matches, notNames := toolsNamed(tools, words)
	isPlainWord := func(word string) bool { return !strings.ContainsAny(word, "_-") }
	if len(notNames) > 0 || slices.ContainsFunc(words, isPlainWord) {
		ranked := rankTools(tools, strings.Join(words, " "))
		best := min(loadedByQuery, len(ranked))
		matches, others = ranked[:best], ranked[best:min(best+namedByQuery, len(ranked))]
	}
	for _, t := range matches {
		if !hasTool(found, t.Name) {
			found = append(found, t)
		}
	}
	return found, others, unknown
}

// toolsNamed finds tools by their names, with or without their servers' prefixes.
func toolsNamed(tools []model.Tool, names []string) (found []model.Tool, unknown []string) {
	for _, name := range names {
		isKnown := false
		for _, t := range tools {
			if _, own := splitToolName(t.Name); t.Name != name && own != name {
				continue
			}
			isKnown = true
			if !hasTool(found, t.Name) {
				found = append(found, t)
			}
		}
		if !isKnown {
			unknown = append(unknown, name)
		}
	}
	return found, unknown
}

// rankTools gives the tools that have any of the query's words, best first.
// A word counts for more in a name than in a description, and for more the fewer tools have it.
func rankTools(tools []model.Tool, query string) []model.Tool {
	names, descriptions, schemas := make([]string, len(tools)), make([]string, len(tools)), make([]string, len(tools))
	for i, t := range tools {
		names[i], descriptions[i], schemas[i] = searchable(t.Name), searchable(t.Description), searchable(string(t.Schema))
	}
	scores, words := map[string]float64{}, strings.Fields(searchable(query))
	for _, word := range words[:min(len(words), maxQueryWords)] {
		weights := map[string]float64{}
		for i, t := range tools {
			if weight := 6*mentions(names[i], word) + 2*mentions(descriptions[i], word) + mentions(schemas[i], word)/2; weight > 0 {
				weights[t.Name] = weight
			}
		}
		for name, weight := range weights {
			scores[name] += weight * math.Log(1+float64(len(tools))/float64(len(weights)))
		}
	}
	ranked := slices.DeleteFunc(slices.Clone(tools), func(t model.Tool) bool { return scores[t.Name] == 0 })
	slices.SortStableFunc(ranked, func(a, b model.Tool) int {
		return cmp.Or(cmp.Compare(scores[b.Name], scores[a.Name]), cmp.Compare(len(a.Name), len(b.Name)))
	})
	return ranked
}

// mentions is 1 for the word itself, and less for another form of it. Scripts with no spaces between words match anywhere.
func mentions(text, word string) float64 {
	const shortestStem = 3
	stem := word
	for _, ending := range []string{"ing", "ies", "es", "ed", "s", "e", "y"} {
		if cut, ok := strings.CutSuffix(word, ending); ok && len(cut) >= shortestStem {
			stem = cut
			break
		}
	}
	switch {
	case strings.Contains(text, " "+word+" "):
		return 1
	case len(stem) >= shortestStem && strings.Contains(text, " "+stem), word[0] > unicode.MaxASCII && strings.Contains(text, word):
		return 0.7
	}
	return 0
}

// searchable gives a text's words in lower case, with a space on each side of each. It splits "getIssue" too.
func searchable(text string) string {
	var words strings.Builder
	words.WriteByte(' ')
	last := ' '
	for _, r := range text {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		} else if unicode.IsUpper(r) && unicode.IsLower(last) {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
		last = r
	}
	return words.String() + " "
}

// catalogue names the tools of each server, which come sorted, as far as there is room.
func catalogue(tools []model.Tool, room int) string {
	var prefixes []string
	names := map[string][]string{}
	for _, t := range tools {
		prefix, own := splitToolName(t.Name)
		if names[prefix] == nil {
			prefixes = append(prefixes, prefix)
		}
		names[prefix] = append(names[prefix], own)
	}
	// The servers with fewer tools go first, and leave the rest of their share to the others.
	slices.SortStableFunc(prefixes, func(a, b string) int { return cmp.Compare(len(names[a]), len(names[b])) })
	var lines []string
	for i, prefix := range prefixes {
		line, share := prefix+"*:", room/(len(prefixes)-i)
		for j, name := range names[prefix] {
			if len(line)+len(name) >= share {
				line += fmt.Sprintf(" (%d more)", len(names[prefix])-j)
				break
			}
			line += " " + name
		}
		lines, room = append(lines, line), room-len(line)
	}
	return strings.Join(lines, "\n")
}

// splitToolName separates "mcp__SERVER__" from the rest.
func splitToolName(name string) (prefix, own string) {
	_, own, _ = strings.Cut(strings.TrimPrefix(name, tool.ServerPrefix), "__")
	own = cmp.Or(own, name)
	return strings.TrimSuffix(name, own), own
}

func hasTool(tools []model.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t model.Tool) bool { return t.Name == name })
}

func toolNames(tools []model.Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return names
}
