package checkpoint

import (
	"bytes"
	"slices"

	"github.com/aymanbagabas/go-udiff"
)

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
