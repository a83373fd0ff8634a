// Package catalog knows models' context windows and prices, from a table that is
// built in. It fetches a newer table only in [Refresh].
package catalog

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:generate go run ./gen
//go:embed models.txt
var builtIn table

// savedName is the name of the refreshed table in belay's home.
const savedName = "models.txt"

// Catalog lays a person's entries over the refreshed table, and that over the built-in one.
type Catalog struct {
	own    map[string]Entry
	tables func() []table // The table that wins comes first.
}

// New returns the catalogue of a home, with a person's entries by model. It reads nothing until it is asked.
func New(home string, own map[string]Entry) Catalog {
	return Catalog{own: own, tables: sync.OnceValue(func() []table {
		text, err := os.ReadFile(filepath.Join(home, savedName))
		// A copy from before this release's table would bring old prices back.
		if saved := table(text); err == nil && saved.date() >= builtIn.date() {
			return []table{saved, builtIn}
		}
		return []table{builtIn}
	})}
}

// Own returns what the person has said of a model. Its Model is empty if they have not named it.
func (c Catalog) Own(name string) Entry { return c.own[name] }

// Find returns what is known of a model, under its name or under another for the same model.
func (c Catalog) Find(name string) Entry { return c.FindAs(name, name) }

// FindAs is like [Catalog.Find] for a model that the tables have under the name listed.
func (c Catalog) FindAs(name, listed string) Entry {
	e := c.search(listed).under(c.own[name])
	e.Model = name
	return e
}

func (c Catalog) search(name string) Entry {
	for _, alias := range aliases(name) {
		for _, t := range c.tables() {
			if e, ok := t.find(alias); ok {
				return e
			}
		}
	}
	return Entry{}
}

// All lists the models by name.
func (c Catalog) All() []Entry {
	entries := map[string]Entry{}
	for _, t := range slices.Backward(c.tables()) {
		for row := range strings.Lines(string(t)) {
			if e, ok := parseRow(row); ok {
				entries[e.Model] = e
			}
		}
	}
	for name := range c.own {
		entries[name] = c.Find(name)
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int { return cmp.Compare(a.Model, b.Model) })
}

// aliases gives the names under which a model may be listed, with the most exact first.
func aliases(name string) []string {
	provider, id, _ := strings.Cut(name, "/")
	switch provider {
	case "openai-responses":
		provider = "openai"
	case "gemini", "vertex", "bedrock": // A resource's whole name, or an ARN, ends in the ID.
		id = id[strings.LastIndex(id, "/")+1:]
	case "openrouter": // These variants choose among the hosts of one model.
		for _, variant := range []string{":nitro", ":floor", ":exacto", ":online"} {
			id = strings.TrimSuffix(id, variant)
		}
	}
	names := []string{provider + "/" + id, provider + "/" + undated(id)}
	if atMaker := makersName(provider, id); atMaker != "" {
		names = append(names, atMaker, undated(atMaker))
	}
	return names
}

// undated takes the snapshot off an ID such as gpt-5.5-2026-04-23 or claude-opus-4-5@20251101.
func undated(id string) string {
	id, _, _ = strings.Cut(id, "@")
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		at := max(len(id)-len(layout), 0)
		if _, err := time.Parse(layout, id[at:]); err == nil {
			return id[:at]
		}
	}
	return id
}

// makersName gives a reseller's model its name at its maker, or "". A new model is listed there first.
func makersName(provider, id string) string {
	switch provider {
	case "azure", "vertex":
	case "openrouter":
		_, id, _ = strings.Cut(id, "/")
	case "bedrock":
		// Any profile but the global one costs more than the maker asks.
		id = strings.TrimPrefix(strings.TrimPrefix(id, "global.anthropic."), "global.openai.")
	default:
		return ""
	}
	switch family, _, _ := strings.Cut(id, "-"); family {
	case "claude":
		return "anthropic/" + strings.ReplaceAll(id, ".", "-")
	case "gemini":
		return "gemini/" + id
	case "gpt":
		return "openai/" + id
	}
	return ""
}

// table is the text of a list of models, as [Format] writes it. It is searched
// as text, since parsing all of it would slow every start.
type table string

const columns = "# Model, context window, regional factor, and dollars per million tokens: input, output, cache read, cache write.\n" +
	"# Each tier follows, as the tokens above which it applies and its four prices.\n"

// Format writes a table, given the day of its data and the sources to credit.
func Format(day time.Time, sources string, entries []Entry) []byte {
	rates := func(r Rates) string {
		return fmt.Sprintf("%.6g %.6g %.6g %.6g", r.Input, r.Output, r.CacheRead, r.CacheWrite)
	}
	var rows []string
	for _, e := range entries {
		row := fmt.Sprintf("%s %d %g %s", e.Model, e.ContextWindow, e.Regional, rates(e.Rates))
		for _, t := range e.Tiers {
			row += fmt.Sprintf(" %d %s", t.Above, rates(t.Rates))
		}
		rows = append(rows, row+"\n")
	}
	slices.Sort(rows)
	return fmt.Appendf(nil, "# %s Generated from %s; do not edit.\n%s%s", day.UTC().Format(time.DateOnly), sources, columns, strings.Join(rows, ""))
}

// date gives the day of the table's data in a form that sorts, or "".
func (t table) date() string {
	day, _, _ := strings.Cut(strings.TrimPrefix(string(t), "# "), " ")
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return ""
	}
	return day
}

func (t table) find(name string) (Entry, bool) {
	_, rest, _ := strings.Cut(string(t), "\n"+name+" ")
	return parseRow(name + " " + rest[:strings.IndexByte(rest, '\n')+1])
}

// parseRow refuses a comment, and a row that has been cut or damaged.
func parseRow(row string) (Entry, bool) {
	const perModel, perTier = 6, 5
	name, rest, _ := strings.Cut(row, " ")
	var n []float64
	for field := range strings.FieldsSeq(rest) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return Entry{}, false
		}
		n = append(n, number)
	}
	if !strings.HasSuffix(row, "\n") || len(n) < perModel || (len(n)-perModel)%perTier != 0 {
		return Entry{}, false
	}
	e := Entry{Model: name, ContextWindow: int(n[0]), Regional: n[1], Rates: Rates{n[2], n[3], n[4], n[5]}}
	for t := range slices.Chunk(n[perModel:], perTier) {
		e.Tiers = append(e.Tiers, Tier{int(t[0]), Rates{t[1], t[2], t[3], t[4]}})
	}
	return e, e.Valid()
}
