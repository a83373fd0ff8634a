// Package loader provides load_tools, with which a model loads other tools when they are too many to show at once.
// It owns the choice of which tools fit. It may not keep which ones are loaded, since that is in the session's log.
package loader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

const loaderName = "load_tools"

const (
	// Tools that may be loaded on demand get a tenth of the window, within these bounds. They are in bytes, at about three a token.
	maxToolBudget     = 60_000
	defaultToolBudget = 30_000 // This holds if the window is not known.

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

func toolBudget(window int) int {
	if window == 0 {
		return defaultToolBudget
	}
	return min(window*3/10, maxToolBudget)
}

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
