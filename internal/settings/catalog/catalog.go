// Package catalog knows models' context windows and prices, from a table that is
// built in. It fetches a newer table only in [Refresh].
package catalog

import (
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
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
		for e := range t.entries() {
			entries[e.Model] = e
		}
	}
	for name := range c.own {
		entries[name] = c.Find(name)
	}
	var all []Entry
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		all = append(all, entries[name])
	}
	return all
}
