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

// keyPlaces lists the places of the keys in valid TOML, in their order.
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
			key = append(key, string(parts.Node().Data))
			line += strings.Count(text[at:start], "\n")
			at = start
		}
		places = append(places, keyPlace{key, line})
	}
	return places
}
