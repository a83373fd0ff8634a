package checkpoint

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/aymanbagabas/go-udiff"
)

// errOverlap means that a change cannot be separated from a later edit.
var errOverlap = errors.New("the changes overlap")

// merge takes a change out of a file that has been edited since. It fails with [errOverlap], or for want of the old bytes.
func (p *planner) merge(c Change, e Entry) (Entry, error) {
	at := RoleOf(c.Path)
	hasEntries := at.Role == GitIndex || at.Role == GitStash || at.Role == GitConfig
	if hasEntries && max(e.Kind, c.Before.Kind, c.After.Kind) <= File {
		return p.mergeEntries(at, c, e)
	}
	if e.Kind != File || c.Before.Kind != File || c.After.Kind != File {
		return e, errOverlap
	}
	flipped := c.Before.Mode ^ c.After.Mode
	e.Mode = e.Mode&^flipped | c.Before.Mode&flipped
	switch {
	case c.Before.Hash == c.After.Hash:
		return e, nil
	case e.Hash == c.After.Hash || e.Hash == c.Before.Hash:
		e.Hash, e.Size = c.Before.Hash, c.Before.Size
		return e, nil
	case at.Role != NotGit || max(e.Size, c.Before.Size, c.After.Size) > MaxFile:
		return e, errOverlap
	}
	texts, err := p.texts(c, e)
	if err != nil {
		return e, err
	}
	data, ok := merge(texts[1], texts[2], texts[0])
	if !ok {
		return e, errOverlap
	}
	return p.addMerged(data, e.Mode), nil
}

// texts gives a file before a change, after it, and now. Without the last two there is nothing to merge by.
func (p *planner) texts(c Change, e Entry) (texts [3][]byte, _ error) {
	for i, version := range slices.Backward([]Entry{c.Before, c.After, e}) {
		var err error
		texts[i], err = p.Content(p.ctx, c.Path, version)
		switch {
		case Unavailable(err) && i == 0:
			return texts, err
		case Unavailable(err):
			return texts, errOverlap
		case err != nil:
			p.err = err
			return texts, errOverlap
		}
	}
	return texts, nil
}

func (p *planner) addMerged(data []byte, mode fs.FileMode) Entry {
	if p.err == nil {
		_, p.err = p.AddFile(p.ctx, data)
	}
	return fileOf(data, mode)
}

// merge applies to base both the edits that lead to ours and those that lead to
// theirs. As in git, edits that overlap or touch are a conflict unless they are the same.
func merge(base, ours, theirs []byte) (merged []byte, ok bool) {
	if slices.ContainsFunc([][]byte{base, ours, theirs}, isBinary) {
		return nil, false
	}
	a, b := udiff.Lines(string(base), string(ours)), udiff.Lines(string(base), string(theirs))
	var edits []udiff.Edit
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == b[0]:
			b = b[1:]
		case a[0].End < b[0].Start:
			edits, a = append(edits, a[0]), a[1:]
		case b[0].End < a[0].Start:
			edits, b = append(edits, b[0]), b[1:]
		default:
			return nil, false
		}
	}
	merged, err := udiff.ApplyBytes(base, slices.Concat(edits, a, b))
	return merged, err == nil
}

func isBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }
