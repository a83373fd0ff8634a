package login

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

type cargoRegistry struct{ Index, Token string }

type cargoFile struct {
	Registry   cargoRegistry
	Registries map[string]cargoRegistry
}

// readCargo finds the tokens of crates.io and of the sparse registries in the user's own config.
func (s *settings) readCargo() {
	read := func(name string) (file cargoFile) {
		path := filepath.Join(s.place("CARGO_HOME", ".cargo"), name)
		_ = toml.Unmarshal([]byte(cmp.Or(s.file(path), s.file(path+".toml"))), &file) // Cargo itself reports a damaged file.
		return file
	}
	config, credentials := read("config"), read("credentials")
	s.addCargo("CARGO_REGISTRY_TOKEN", "https://crates.io/api", credentials.Registry.Token)
	for _, name := range slices.Sorted(maps.Keys(config.Registries)) {
		variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN"
		if index, isSparse := strings.CutPrefix(config.Registries[name].Index, "sparse+"); isSparse {
			// A registry's downloads and API lie beside its index.
			s.addCargo(variable, strings.TrimSuffix(strings.TrimSuffix(index, "/"), "/index"), credentials.Registries[name].Token)
		}
	}
}

func (s *settings) addCargo(variable, folder, stored string) {
	value := cmp.Or(s.getenv(variable), stored)
	u, ok := parseHTTP(folder)
	if value == "" || !ok {
		return
	}
	s.entries = append(s.entries, entry{Login: wholeHeader(value), origin: OriginOf(u), folder: u.Path})
	s.standIns = append(s.standIns, variable+"="+StandIn)
}
