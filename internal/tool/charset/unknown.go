package charset

import (
	"fmt"
	"iter"
	"unicode/utf8"
)

// Remedy says how an unknown encoding can be made known.
const Remedy = `state the encoding in .editorconfig (such as "charset = latin1" or "shift_jis") or .gitattributes, or convert the file with iconv`

// checkUnmixed refuses a text in an unknown encoding unless all that is not plain ASCII in it was in the
// file before, whole. Anything else would be UTF-8 among other bytes, or half of a character.
func (f File) checkUnmixed(text string) error {
	if isShifted(f.data) {
		return fmt.Errorf("%s. It looks like ISO-2022-JP, in which any edit could split a character; %s", f.Problem(), Remedy)
	}
	had := map[string]int{}
	paired := mayBePaired(f.Text)
	for run := range foreignRuns(f.Text, paired) {
		had[run]++
	}
	for run := range foreignRuns(text, paired) {
		if had[run]--; had[run] >= 0 {
			continue
		}
		if utf8.ValidString(run) {
			return fmt.Errorf("%s, so writing %.20q would mix two encodings; use only ASCII, or %s", f.Problem(), run, Remedy)
		}
		return fmt.Errorf("%s, and this would change bytes beside a \uFFFD that may be part of its character; edit around them, or %s", f.Problem(), Remedy)
	}
	return nil
}

// isTrail reports whether an ASCII byte can be the second of a character in Shift-JIS, GBK or Big5.
func isTrail(b byte) bool { return b >= '@' && b < 0x7f }

// mayBePaired reports whether a text could be in an encoding of two bytes a character. It cannot
// if it has lone accented letters before spaces or punctuation, and no two high bytes together.
func mayBePaired(text string) bool {
	lone := false
	for run := range foreignRuns(text, false) {
		if len(run) > 1 {
			return true
		}
	}
	for run := range foreignRuns(text, true) {
		isKana := run[0] > 0xa0 && run[0] < 0xe0 // Shift-JIS has these in one byte.
		lone = lone || len(run) == 1 && !isKana
	}
	return !lone
}

// foreignRuns yields the stretches of text that are not ASCII. If paired is set,
// they take in each byte that may only look like ASCII.
func foreignRuns(text string, paired bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := 0; end < len(text); end++ {
			start := end
			for end < len(text) {
				followsHigh := end > start && text[end-1] >= utf8.RuneSelf
				if text[end] < utf8.RuneSelf && (!paired || !followsHigh || !isTrail(text[end])) {
					break
				}
				end++
			}
			if end > start && !yield(text[start:end]) {
				return
			}
		}
	}
}
