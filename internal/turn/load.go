package turn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// loaderName is the tool with which a model loads others, when they are too many to show at once.
const loaderName = "load_tools"

const (
	// Tools that may be loaded on demand get a tenth of the window, within these bounds. They are in bytes, at about three a token.
	maxToolBudget     = 60_000
	defaultToolBudget = 30_000 // if the window is not known

	// maxShown is under the 128 tools that OpenAI takes.
	maxShown = 120

	loadedByQuery = 5  // the best matches
	namedByQuery  = 15 // the next best, which are only named
)

// shelf is the tools that may be left to be loaded. The log says which are.
type shelf struct {
	mu     sync.Mutex // calls of the loader run in parallel, and each builds on the last
	tools  []model.Tool
	budget int // in bytes
	places int // how many may be shown
}

func toolSize(t model.Tool) int { return len(t.Name) + len(t.Description) + len(t.Schema) }

// fitting gives as many of the first tools as fit.
func (s *shelf) fitting(tools []model.Tool) []model.Tool {
	size := 0
	for i, t := range tools {
		size += toolSize(t)
		if size > s.budget || i == s.places {
			return tools[:i]
		}
	}
	return tools
}

// stockShelf follows each change of the turn's tools, and adds the loader to those that the gate knows.
// A tool of the program's own with that name is left alone, and then every tool is shown.
func (t *turn) stockShelf() {
	t.shelf.mu.Lock()
	defer t.shelf.mu.Unlock()
	t.shelf.tools = nil
	if slices.ContainsFunc(t.tools, func(tl tool.Tool) bool { return tl.Name == loaderName }) {
		return
	}
	for _, tl := range t.tools {
		if tl.OnDemand {
			t.shelf.tools = append(t.shelf.tools, tl.Tool)
		}
	}
	if len(t.shelf.tools) == 0 {
		return
	}
	t.shelf.places = max(loadedByQuery, maxShown-len(t.tools)+len(t.shelf.tools))
	if t.shelf.budget == 0 { // a turn that is taken up runs its calls before it knows the window
		t.shelf.budget = toolBudget(t.State().Settings.ContextWindow)
	}
	t.tools = append(t.tools, tool.Tool{Tool: loader(nil, 0), ReadOnly: true, Unlisted: true, Prepare: tool.Typed(t.prepareLoad)})
}

func toolBudget(window int) int {
	if window == 0 {
		return defaultToolBudget
	}
	return min(window*3/10, maxToolBudget)
}

// isLoader reports whether a call is to belay's own loader.
func (t *turn) isLoader(name string) bool {
	if name != loaderName {
		return false
	}
	t.shelf.mu.Lock()
	defer t.shelf.mu.Unlock()
	return len(t.shelf.tools) > 0
}

// Shown implements [engine.Turn]. It depends only on the tools, the window and the log, so it is the same in any process.
func (t *turn) Shown(window int) []model.Tool {
	s := &t.shelf
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget = toolBudget(window)
	if len(s.fitting(s.tools)) == len(s.tools) {
		return t.offered
	}
	loaded := t.loadedNames()
	shown := slices.DeleteFunc(slices.Clone(t.offered), func(tl model.Tool) bool {
		_, isShelved := slices.BinarySearchFunc(s.tools, tl.Name, compareName)
		return isShelved && !slices.Contains(loaded, tl.Name)
	})
	at, _ := slices.BinarySearchFunc(shown, loaderName, compareName)
	return slices.Insert(shown, at, loader(s.tools, s.budget/4))
}

func compareName(t model.Tool, name string) int { return strings.Compare(t.Name, name) }

func (t *turn) loadedNames() []string {
	state := t.State()
	return state.Loaded
}

// loader describes the tools with no word on which are loaded, so that it stays the same as they are.
func loader(tools []model.Tool, room int) model.Tool {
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

func (t *turn) prepareLoad(in loadInput) (tool.Action, error) {
	if strings.TrimSpace(in.Query) == "" && len(in.Names) == 0 {
		return tool.Action{}, errors.New("give a query, or names")
	}
	return tool.Action{Need: tool.Never, Run: func(context.Context, tool.Call) (tool.Result, error) { return t.load(in) }}, nil
}

// load puts the tools that are found before those loaded earlier, and keeps as many as fit. Running it again changes nothing.
func (t *turn) load(in loadInput) (tool.Result, error) {
	s := &t.shelf
	s.mu.Lock()
	defer s.mu.Unlock()
	found, others, unknown := findTools(s.tools, in)
	var report strings.Builder
	reportNames(&report, "There is no tool named", unknown)
	if len(found) == 0 {
		return tool.Result{Text: report.String()}, fmt.Errorf("nothing matches; try other words, or one of these names:\n%s", catalogue(s.tools, s.budget/4))
	}
	earlier, _ := toolsNamed(s.tools, t.loadedNames())
	earlier = slices.DeleteFunc(earlier, func(tl model.Tool) bool { return hasTool(found, tl.Name) })
	all := slices.Concat(found, earlier)
	kept := max(1, len(s.fitting(all))) // one that is over the budget by itself must still be usable
	if err := t.Record(session.ToolsLoaded{Tools: toolNames(all[:kept])}); err != nil {
		return tool.Result{}, fatal{err}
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
