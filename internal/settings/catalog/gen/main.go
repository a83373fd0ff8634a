// Command gen writes the catalogue's table from three published ones. It needs go, npm
// and pip, and reads only their packages' JSON files, so that belay depends on none of them.
//
// LiteLLM's table comes first, since that is the one which belay refreshes from. pi's and then
// catwalk's add the models that it lacks.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/settings/catalog"
)

// To update the table, set these to the newest versions and to today.
const (
	liteLLMPackage = "litellm==1.116.0"
	piPackage      = "@earendil-works/pi-ai@1.12.0"
	catwalkModule  = "charm.land/catwalk@v0.52.86"
	pricesOn       = "2027-01-04"
)

// sameModels gives, for each name whose row has fallen behind, another of the same model's.
var sameModels = map[string]string{
	"gemini/gemini-flash-latest":  "gemini/gemini-3.8-flash",
	"gemini/gemini-3-pro-preview": "vertex/gemini-3-pro-preview",
}

// models holds entries by name.
type models map[string]catalog.Entry

func (m models) add(e catalog.Entry) {
	if catalog.Listable(e.Model) && e.Valid() {
		m[e.Model] = e
	}
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	dir, err := os.MkdirTemp("", "catalog")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	day, err := time.Parse(time.DateOnly, pricesOn)
	if err != nil {
		return err
	}
	liteLLM, err := readLiteLLM(dir, day)
	if err != nil {
		return err
	}
	pi, published, err := readPi(dir)
	if err != nil {
		return err
	}
	catwalk, err := readCatwalk(dir)
	if err != nil {
		return err
	}
	sources := fmt.Sprintf("%s (MIT, Berri AI), %s (MIT, Mario Zechner) and %s (MIT, Charmbracelet, Inc) by go generate", liteLLMPackage, piPackage, catwalkModule)
	return os.WriteFile("models.txt", catalog.Format(published, sources, merge(liteLLM, pi, catwalk)), 0o644)
}

func merge(liteLLM, pi, catwalk models) []catalog.Entry {
	all := maps.Clone(catwalk)
	maps.Copy(all, pi)
	maps.Copy(all, liteLLM)
	for name, same := range sameModels {
		e := all[name]
		e.Model, e.Rates, e.Tiers = name, all[same].Rates, all[same].Tiers
		all[name] = e
	}
	return slices.Collect(maps.Values(all))
}
