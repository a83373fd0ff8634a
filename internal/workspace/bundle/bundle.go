// Package bundle owns the file in which a session moves between machines: a zip of its log and of what it changed in its
// workspace. Whatever is read from a bundle is untrusted. The package plans an import, and may not write a log or a work tree.
package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// format is raised by any change that an older belay would misread.
const format = 2

// These limits apply to the unpacked sizes.
const (
	maxIndex    = 64 << 20
	maxLog      = 256 << 20
	maxContents = 1 << 30
	maxFiles    = 200_000

	maxJoined = 16 << 30 // This limit is for all contents together, once their chunks are joined.
)

// These limits apply to numbers of entries, since a short entry takes many times its size in memory.
const (
	maxEvents  = 1_000_000
	maxChanges = 500_000 // This limit counts the changes in the base and all steps, with one more for each step.
)

// These are the names in the zip. A content is named by its SHA-256. A long content is stored in
// chunks, and its own hash names the list of their hashes.
const (
	indexName     = "bundle.json"
	logName       = "events.jsonl"
	packName      = "commits.pack"
	chunksPrefix  = "chunks/"
	contentPrefix = "contents/"
)

// Bundle is a session without the contents of its files.
type Bundle struct {
	Session string
	Events  []session.Event

	// Base, in format 1, holds the files that any copy of the project must have had at first.
	Base []checkpoint.Change // Only Before is set.

	Steps []Step
	Git   Git
}

// Step is what one event changed. With no seq, it is what the person changed.
type Step struct {
	Seq     int64
	Records checkpoint.List

	Refs     []RefMove
	From, To string // These commits were checked out before and after the step, if it moved a ref.
}

// index is the stored form of all but the events.
type index struct {
	Format  int        `json:"format"`
	Session string     `json:"session"`
	Events  int        `json:"events"` // This is the number of events in the log.
	Base    []change   `json:"base,omitempty"`
	Steps   []stepJSON `json:"steps"`
	Git     Git        `json:"git,omitzero"`
}

type stepJSON struct {
	Seq     int64     `json:"seq,omitempty"`
	Tree    string    `json:"tree,omitempty"` // Format 1 has this in place of the seq.
	Changes []change  `json:"changes"`
	Refs    []RefMove `json:"refs,omitempty"`
	From    string    `json:"from,omitempty"`
	To      string    `json:"to,omitempty"`
}

func (s stepJSON) valid() bool {
	return idOrNone(s.From) && idOrNone(s.To) && !slices.ContainsFunc(s.Refs, func(m RefMove) bool { return !m.valid() })
}

// outline is what is read of an index first, without building its lists.
type outline struct {
	Format int
	Events int
	Base   length
	Steps  stepsLength
	Git    struct{ Moves length }
}

func (o outline) tooLarge() bool {
	return o.Events > maxEvents || int(o.Base)+int(o.Steps)+int(o.Git.Moves) > maxChanges
}

// length counts the items of a JSON list, or of all the lists if a key is repeated. Errors are left to the reading of the index.
type length int

func (n *length) UnmarshalJSON(data []byte) error {
	var items []struct{} // Empty structs take no memory.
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
	var steps []struct{ Changes, Refs length }
	_ = json.Unmarshal(data, &steps)
	for _, s := range steps {
		*n += stepsLength(s.Changes + s.Refs)
	}
	return nil
}

type change struct {
	Path   name  `json:"path"`
	Before entry `json:"before,omitzero"`
	After  entry `json:"after,omitzero"`

	Gap      string `json:"gap,omitempty"` // If it is set, the path is only named, and never written.
	Doubtful bool   `json:"doubtful,omitempty"`
}

// UnmarshalJSON refuses a path at once, before a long list has been built.
func (c *change) UnmarshalJSON(data []byte) error {
	type plain change
	err := json.Unmarshal(data, (*plain)(c))
	if err == nil && c.Gap == "" && !Allowed(string(c.Path)) {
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

func pack(list checkpoint.List) []change {
	packed := []change{}
	for _, r := range list {
		before, after := entry{r.Before.Entry, name(r.Before.Text)}, entry{r.After.Entry, name(r.After.Text)}
		packed = append(packed, change{name(r.Path), before, after, r.Gap, r.Doubtful})
	}
	return packed
}

func unpack(packed []change) (list checkpoint.List, _ error) {
	list = slices.Grow(list, len(packed))
	for _, c := range packed {
		before, beforeOK := c.Before.unpack()
		after, afterOK := c.After.unpack()
		r := checkpoint.Record{Path: string(c.Path), Gap: c.Gap, Doubtful: c.Doubtful}
		if c.Gap == "" {
			if !beforeOK || !afterOK {
				return nil, c.refusal()
			}
			r.Before.Entry, r.After.Entry = before, after
		}
		list = append(list, r)
	}
	return list, nil
}

// unpack keeps only what the kind has, and no setuid bit or right of others to write.
func (e entry) unpack() (_ checkpoint.Entry, ok bool) {
	switch mode := e.Mode & 0o755; e.Kind {
	case checkpoint.File:
		return checkpoint.Entry{Kind: e.Kind, Mode: mode, Size: e.Size, Hash: e.Hash}, e.Size >= 0 && e.Size <= maxJoined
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
