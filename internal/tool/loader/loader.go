// Package loader provides load_tools, with which a model loads other tools when they are too many to show at once.
// It owns the choice of which tools fit. It may not keep which ones are loaded, since that is in the session's log.
package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const loaderName = "load_tools"

const (
	// Tools that may be loaded on demand get a tenth of the window, up to this many bytes, at about three a token.
	maxToolBudget = 60_000
	assumedWindow = 100_000 // A window that is not known is taken to have this many tokens.

	// maxShown is under the 128 tools that OpenAI takes.
	maxShown = 120

	loadedByQuery = 5  // A query loads this many of its best matches.
	namedByQuery  = 15 // A query names this many more.
)

// Loader holds the tools that may be left out of requests until they are loaded.
type Loader struct {
	Loaded func() []string            // Loaded gives the names of the tools that are loaded, newest first.
	Keep   func(names []string) error // Keep records a new list of those names.

	mu     sync.Mutex // Calls of load_tools run in parallel, and each builds on the last.
	tools  []model.Tool
	budget int // The tools that are shown may take this many bytes.
	places int // This many of the tools may be shown.
}

func toolSize(t model.Tool) int { return len(t.Name) + len(t.Description) + len(t.Schema) }

// fitting gives as many of the first tools as fit.
func (s *Loader) fitting(tools []model.Tool) []model.Tool {
	size := 0
	for i, t := range tools {
		size += toolSize(t)
		if size > s.budget || i == s.places {
			return tools[:i]
		}
	}
	return tools
}

// Stock takes a step's tools, sorted by name, and returns them with load_tools added if any can be loaded on demand.
// If the program has a tool of that name, that tool is left alone, and every tool is shown.
func (s *Loader) Stock(tools []tool.Tool, window int) []tool.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = nil
	if slices.ContainsFunc(tools, func(tl tool.Tool) bool { return tl.Name == loaderName }) {
		return tools
	}
	for _, tl := range tools {
		if tl.OnDemand {
			s.tools = append(s.tools, tl.Tool)
		}
	}
	if len(s.tools) == 0 {
		return tools
	}
	s.places = max(loadedByQuery, maxShown-len(tools)+len(s.tools))
	s.budget = cmp.Or(s.budget, toolBudget(window)) // A resumed turn runs its calls before the first call of Shown.
	return append(tools, tool.Tool{Tool: describe(nil, 0), ReadOnly: true, Unlisted: true, Essential: true, Prepare: tool.Typed(s.prepare)})
}

func toolBudget(window int) int { return min(cmp.Or(window, assumedWindow)*3/10, maxToolBudget) }

// Shown gives those of the offered tools that a model with a window is shown.
// The answer depends only on the tools, the window and the log, so it is the same in any process.
func (s *Loader) Shown(offered []model.Tool, window int) []model.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget = toolBudget(window)
	if len(s.fitting(s.tools)) == len(s.tools) {
		return offered
	}
	loaded := s.Loaded()
	shown := slices.DeleteFunc(slices.Clone(offered), func(tl model.Tool) bool {
		_, isOnDemand := slices.BinarySearchFunc(s.tools, tl.Name, compareName)
		return isOnDemand && !slices.Contains(loaded, tl.Name)
	})
	at, _ := slices.BinarySearchFunc(shown, loaderName, compareName)
	return slices.Insert(shown, at, describe(s.tools, s.budget/4))
}

func compareName(t model.Tool, name string) int { return strings.Compare(t.Name, name) }

// describe gives load_tools as the model sees it. It does not say which tools are loaded, so that it stays the same from step to step.
func describe(tools []model.Tool, room int) model.Tool {
	return model.Tool{
		Name: loaderName,
		Description: "More tools exist than you are shown. Search them with a few keywords, or give their names; " +
			"you can call those that it loads from your next step. Look here before you say that something cannot be done.\n" + catalogue(tools, room),
		Schema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"},"names":{"type":"array","items":{"type":"string"}}}}`),
	}
}

type loadInput struct {
	Query string   `json:"query"`
	Names []string `json:"names"`
}

func (s *Loader) prepare(in loadInput) (tool.Action, error) {
	if strings.TrimSpace(in.Query) == "" && len(in.Names) == 0 {
		return tool.Action{}, errors.New("give a query, or names")
	}
	return tool.Action{Need: tool.Never, Run: func(context.Context, tool.Call) (tool.Result, error) { return s.load(in) }}, nil
}

// load puts the tools that are found before those loaded earlier, and keeps as many as fit. Running it again changes nothing.
func (s *Loader) load(in loadInput) (tool.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, others, unknown := findTools(s.tools, in)
	var report strings.Builder
	reportNames(&report, "There is no tool named", unknown)
	if len(found) == 0 {
		return tool.Result{Text: report.String()}, fmt.Errorf("nothing matches; try other words, or one of these names:\n%s", catalogue(s.tools, s.budget/4))
	}
	earlier, _ := toolsNamed(s.tools, s.Loaded())
	earlier = slices.DeleteFunc(earlier, func(tl model.Tool) bool { return hasTool(found, tl.Name) })
	all := slices.Concat(found, earlier)
	kept := max(1, len(s.fitting(all))) // A tool that is over the budget by itself must still be usable.
	if err := s.Keep(toolNames(all[:kept])); err != nil {
		return tool.Result{}, err
	}
	report.WriteString("Loaded:\n")
	for _, tl := range found[:min(kept, len(found))] {
		about, _, _ := strings.Cut(strings.TrimSpace(tl.Description), "\n")
		fmt.Fprintf(&report, "- %s: %.160s\n", tl.Name, about)
	}
	reportNames(&report, "These do not fit beside them, so load them when you need them:", toolNames(found[min(kept, len(found)):]))
	reportNames(&report, "Unloaded to make room:", toolNames(all[max(kept, len(found)):]))
	reportNames(&report, "Other matches, not loaded:", toolNames(slices.DeleteFunc(others, func(tl model.Tool) bool { return hasTool(all, tl.Name) })))
	return tool.Result{Text: report.String()}, nil
}

func reportNames(report *strings.Builder, lead string, names []string) {
	if len(names) > 0 {
		fmt.Fprintf(report, "%s %.4000s\n", lead, strings.Join(names, ", "))
	}
}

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
			if _, own := tool.SplitName(t.Name); t.Name != name && own != name {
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
		prefix, own := tool.SplitName(t.Name)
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
		lines = append(lines, line)
		room -= len(line)
	}
	return strings.Join(lines, "\n")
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
