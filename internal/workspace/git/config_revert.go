package git

import (
	"bytes"
	"slices"
	"strings"
)

// RevertConfig takes the change from before to after back out of now, where all
// three are versions of a config file. It works key by key, and leaves all other
// lines as they are. A key that has been given another value since is a conflict
// and stays, but values that were only added to a key are kept beside the old ones.
func RevertConfig(now, before, after []byte) (merged []byte, conflicts []string) {
	if bytes.Equal(now, after) {
		return before, nil
	}
	present, was, is := parseConfig(now), parseConfig(before), parseConfig(after)
	pieces := slices.Clone(present)
	for _, key := range keysOf(was, is) {
		older, newer, current := settingsOf(was, key), settingsOf(is, key), settingsOf(pieces, key)
		if sameValues(older, newer) || sameValues(current, older) {
			continue
		}
		_, holdsOlder := locate(pieces, older)
		places, holdsNewer := locate(pieces, newer)
		switch {
		case len(current) == 0 && len(newer) == 0:
			pieces = restoreKey(pieces, was, key)
		case holdsOlder && (!holdsNewer || len(older) > len(newer)):
			// The old values are back already, beside someone else's.
		case holdsNewer:
			pieces = replaceValues(pieces, places, older)
		default:
			conflicts = append(conflicts, key)
		}
	}
	for _, p := range is {
		if p.kind == heading && findHeading(was, p.section) < 0 {
			pieces = dropIfEmpty(pieces, p.section)
		}
	}
	slices.Sort(conflicts)
	switch {
	case slices.Equal(pieces, present):
		return now, conflicts
	case len(pieces) == 0 && before == nil:
		return nil, conflicts
	}
	return joinConfig(pieces), conflicts
}

// keysOf lists each key once, in the order of the files.
func keysOf(files ...[]piece) (keys []string) {
	seen := map[string]bool{}
	for _, p := range slices.Concat(files...) {
		if p.kind == setting && !seen[p.key] {
			seen[p.key] = true
			keys = append(keys, p.key)
		}
	}
	return keys
}

func settingsOf(pieces []piece, key string) (settings []piece) {
	for _, p := range pieces {
		if p.key == key {
			settings = append(settings, p)
		}
	}
	return settings
}

func sameValue(a, b piece) bool    { return a.key == b.key && a.value == b.value && a.bare == b.bare }
func sameValues(a, b []piece) bool { return slices.EqualFunc(a, b, sameValue) }

// locate finds the settings among the pieces, in their order. It never finds an empty list.
func locate(pieces, settings []piece) (places []int, found bool) {
	for i, p := range pieces {
		if len(places) < len(settings) && sameValue(p, settings[len(places)]) {
			places = append(places, i)
		}
	}
	return places, len(places) > 0 && len(places) == len(settings)
}

// replaceValues puts settings where the pieces at places are. A line whose value
// is still wanted keeps its bytes.
func replaceValues(pieces []piece, places []int, settings []piece) (result []piece) {
	from := 0
	for n, at := range places {
		result = append(result, pieces[from:at]...)
		from = at + 1
		if same := slices.IndexFunc(settings, func(p piece) bool { return sameValue(p, pieces[at]) }); same >= 0 {
			result = append(result, settings[:same]...)
			result = append(result, pieces[at])
			settings = settings[same+1:]
		}
		if n == len(places)-1 {
			result = append(result, settings...)
		}
	}
	return append(result, pieces[from:]...)
}

// restoreKey brings back a key that is gone, after the key that it followed in was.
func restoreKey(pieces, was []piece, key string) []piece {
	first := slices.IndexFunc(was, func(p piece) bool { return p.key == key })
	section := was[first].section
	if findHeading(pieces, section) < 0 {
		pieces = restoreHeading(pieces, was, section)
	}
	at := findHeading(pieces, section) + 1
	for i, p := range pieces {
		inSection := p.kind == setting && p.section == section
		if inSection && slices.ContainsFunc(was[:first], func(earlier piece) bool { return earlier.key == p.key }) {
			at = i + 1
		}
	}
	return slices.Insert(pieces, at, settingsOf(was, key)...)
}

// restoreHeading puts a section back ahead of the one that followed it, since
// the order decides whether an included file overrides it.
func restoreHeading(pieces, was []piece, section string) []piece {
	old := findHeading(was, section)
	if old < 0 {
		return pieces
	}
	for _, next := range was[old+1:] {
		if at := findHeading(pieces, next.section); next.kind == heading && at >= 0 {
			return slices.Insert(pieces, at, was[old])
		}
	}
	return append(pieces, was[old])
}

func findHeading(pieces []piece, section string) int {
	return slices.IndexFunc(pieces, func(p piece) bool { return p.kind == heading && p.section == section })
}

// dropIfEmpty removes a section's headings, unless it holds a setting or a comment.
func dropIfEmpty(pieces []piece, section string) []piece {
	holds := func(p piece) bool {
		return p.section == section && p.kind != heading && strings.TrimSpace(p.text) != ""
	}
	if slices.ContainsFunc(pieces, holds) {
		return pieces
	}
	return slices.DeleteFunc(pieces, func(p piece) bool { return p.kind == heading && p.section == section })
}
