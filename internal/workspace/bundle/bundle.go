// Package bundle is the file in which a session moves between machines: a zip
// of its log and of what it changed in its workspace. Whatever is read from one
// is untrusted.
package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/policy"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// format is raised by any change that an older belay would misread.
const format = 1

// The limits, on the unpacked sizes.
const (
	maxIndex    = 64 << 20
	maxLog      = 256 << 20
	maxContents = 1 << 30
	maxFiles    = 200_000
)

// The limits on numbers of entries, since a short one takes many times its size in memory.
const (
	maxEvents  = 1_000_000
	maxChanges = 500_000 // in the base and all steps, with one more for each step
)

// The names in the zip. Contents are under their SHA-256.
const (
	indexName     = "bundle.json"
	logName       = "events.jsonl"
	contentPrefix = "contents/"
)

// Bundle is a session, less the contents of its files.
type Bundle struct {
	Session string
	Events  []session.Event

	// Base holds the files that any copy of the project must have had, as they were at the first checkpoint.
	Base []checkpoint.Change // with only Before

	// Steps lead from each tree that the log names to the next. The first has no changes.
	Steps []Step
}

// Step is the way to a tree from the one before.
type Step struct {
	Tree    string
	Changes []checkpoint.Change
}

// index is the stored form of all but the events.
type index struct {
	Format  int        `json:"format"`
	Session string     `json:"session"`
	Events  int        `json:"events"` // how many the log has
	Base    []change   `json:"base"`
	Steps   []stepJSON `json:"steps"`
}

type stepJSON struct {
	Tree    string   `json:"tree"`
	Changes []change `json:"changes"`
}

// outline is what is read of an index first, without building its lists.
type outline struct {
	Format int
	Events int
	Base   length
	Steps  stepsLength
}

func (o outline) tooLarge() bool {
	return o.Events > maxEvents || int(o.Base)+int(o.Steps) > maxChanges
}

// length is that of a list, or of all of them if its key is repeated. It leaves faults to the reading of the index.
type length int

func (n *length) UnmarshalJSON(data []byte) error {
	var items []struct{} // which take no memory
	_ = json.Unmarshal(data, &items)
	*n += length(len(items))
	return nil
}

// stepsLength counts steps and their changes.
type stepsLength length

func (n *stepsLength) UnmarshalJSON(data []byte) error {
	if err := (*length)(n).UnmarshalJSON(data); err != nil || *n > maxChanges {
		return err
	}
	var steps []struct{ Changes length }
	_ = json.Unmarshal(data, &steps)
	for _, s := range steps {
		*n += stepsLength(s.Changes)
	}
	return nil
}

type change struct {
	Path   name  `json:"path"`
	Before entry `json:"before,omitzero"`
	After  entry `json:"after,omitzero"`
}

// UnmarshalJSON refuses a path at once, before a long list has been built.
func (c *change) UnmarshalJSON(data []byte) error {
	type plain change
	err := json.Unmarshal(data, (*plain)(c))
	if err == nil && !Allowed(string(c.Path)) {
		err = c.refusal()
	}
	return err
}

func (c *change) refusal() error { return fmt.Errorf("it may not change %.200q", c.Path) }

type entry struct {
	checkpoint.Entry
	Target name `json:"target,omitzero"`
}

// name is any bytes, which JSON alone cannot carry. It is quoted as git does.
type name string

func (n name) MarshalJSON() ([]byte, error) { return json.Marshal(checkpoint.Quote(string(n))) }

func (n *name) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, &text)
	if err == nil && strings.HasPrefix(text, `"`) {
		text, err = strconv.Unquote(text)
	}
	*n = name(text)
	return err
}

func pack(changes []checkpoint.Change) []change {
	packed := []change{}
	for _, c := range changes {
		packed = append(packed, change{name(c.Path), entry{c.Before, name(c.Before.Text)}, entry{c.After, name(c.After.Text)}})
	}
	return packed
}

func unpack(packed []change) (changes []checkpoint.Change, _ error) {
	changes = slices.Grow(changes, len(packed))
	for _, c := range packed {
		before, beforeOK := c.Before.unpack()
		after, afterOK := c.After.unpack()
		if !beforeOK || !afterOK {
			return nil, c.refusal()
		}
		changes = append(changes, checkpoint.Change{Path: string(c.Path), Before: before, After: after})
	}
	return changes, nil
}

// unpack keeps only what the kind has, and no setuid bit or right of others to write.
func (e entry) unpack() (_ checkpoint.Entry, ok bool) {
	switch mode := e.Mode & 0o755; e.Kind {
	case checkpoint.File:
		return checkpoint.Entry{Kind: e.Kind, Mode: mode, Size: e.Size, Hash: e.Hash}, true
	case checkpoint.Folder:
		return checkpoint.Entry{Kind: e.Kind, Mode: mode}, true
	case checkpoint.Link:
		return checkpoint.Entry{Kind: e.Kind, Text: string(e.Target)}, e.Target != "" && len(e.Target) < 4096 && !strings.Contains(string(e.Target), "\x00")
	}
	return checkpoint.Entry{}, e.Kind == checkpoint.Absent
}

// Allowed reports whether a bundle may change a path: one that is below the
// workspace, and from which neither git nor belay takes settings.
func Allowed(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || len(part) > 255 || strings.Contains(part, "\x00") || policy.Controls(part) {
			return false
		}
	}
	return len(path) < 4096
}
