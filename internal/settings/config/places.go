package config

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// keyPlace is a table's header, or a key above the first table.
type keyPlace struct {
	key  toml.Key
	line int
}

// keyPlaces lists those of valid TOML, in their order.
func keyPlaces(text string) (places []keyPlace) {
	var p unstable.Parser
	p.Reset([]byte(text))
	for line, at, inTable := 1, 0, false; p.NextExpression(); {
		e := p.Expression()
		if e.Kind == unstable.KeyValue && inTable {
			continue
		}
		inTable = e.Kind != unstable.KeyValue
		var key toml.Key
		for parts := e.Key(); parts.Next(); {
			start := int(parts.Node().Raw.Offset)
			key, line, at = append(key, string(parts.Node().Data)), line+strings.Count(text[at:start], "\n"), start
		}
		places = append(places, keyPlace{key, line})
	}
	return places
}
