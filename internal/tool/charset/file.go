package charset

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// File is a whole file as text, with what it takes to store a changed text in the same way.
type File struct {
	Encoding

	// Text has the file's own line endings, and no byte order mark. Unless the encoding converts, it has any invalid bytes too.
	Text string

	project *Project
	path    string
	data    []byte
}

// Decode gives the text of the file at a real path. A binary file has none.
func (p *Project) Decode(path string, data []byte) File {
	f := File{Encoding: p.Detect(path, data, true), project: p, path: path, data: data}
	text := data[len(f.bom):]
	if f.Converts() {
		text, _, _ = transform.Bytes(f.codec.NewDecoder(), text) // Encode finds any damage.
	}
	if f.Kind != Binary {
		f.Text = string(text)
	}
	return f
}

// Encode returns the bytes of the file with text in place of its own, and the
// encoding that they are in. An error follows the file's name in a sentence.
func (f File) Encode(text string) ([]byte, Encoding, error) {
	addsSign := strings.Count(text, "\uFFFD") > strings.Count(f.Text, "\uFFFD")
	if addsSign && !utf8.ValidString(f.Text) {
		return nil, f.Encoding, errors.New("has bytes that are not UTF-8, shown as \uFFFD, and this would write that sign in their place; edit around them")
	}
	if f.Kind == Unknown {
		return []byte(text), f.Encoding, f.checkUnmixed(text)
	}
	spellings, intact := f.spellings()
	if !intact {
		return nil, f.Encoding, fmt.Errorf("is damaged %s, which cannot be written back intact; repair it with iconv first", f.Name)
	}
	target := f.target(text)
	if target.Kind == Unknown {
		return nil, target, fmt.Errorf("%s, so only ASCII can be written to it", target.Problem())
	}
	if target.codec != f.codec {
		spellings = nil
	}
	data, err := target.encode(text, spellings)
	return data, target, err
}

// target gives the encoding for a new text. That is the file's own, unless its
// bytes leave that open or the new text declares another.
func (f File) target(text string) Encoding {
	data := []byte(text)
	if len(f.data) == 0 {
		stated := f.project.stated(f.path, data)
		isScript := strings.HasPrefix(text, "#!") // A script would not start with a mark before these bytes.
		wouldBreakScript := isScript && stated.bom != ""
		needsNoEncoding := stated.Kind == Unknown && isASCII(data)
		if text == "" || needsNoEncoding || wouldBreakScript {
			return Encoding{}
		}
		if strings.HasPrefix(text, utf8BOM) {
			stated.bom = ""
		}
		return stated
	}
	if f.bom != "" || f.wide || isASCII(data) {
		return f.Encoding
	}
	isOpen := isASCII(f.data) && !f.Converts()
	redeclared := plainName(declared(f.path, data)) != plainName(declared(f.path, f.data))
	if !isOpen && !redeclared {
		return f.Encoding
	}
	stated := f.project.stated(f.path, data)
	if stated.wide { // The file is not wide, or it would have NULs.
		return f.Encoding
	}
	stated.bom = ""
	return stated
}

// encode writes the characters in spellings as given there, and the others as the codec does.
func (e Encoding) encode(text string, spellings map[rune]string) ([]byte, error) {
	data := []byte(e.bom)
	if e.codec == nil {
		return append(data, text...), nil
	}
	encoder := e.codec.NewEncoder()
	for rest := text; rest != ""; {
		end := len(rest)
		if at := strings.IndexFunc(rest, func(r rune) bool { return spellings[r] != "" }); at >= 0 {
			end = at
		}
		piece, done, err := transform.String(encoder, rest[:end])
		if err != nil {
			r, _ := utf8.DecodeRuneInString(rest[done:])
			return nil, fmt.Errorf("is in %s according to %s, which has no %q (%U); use an escape or another character, or convert the file with iconv",
				e.Name, e.Source, r, r)
		}
		r, size := utf8.DecodeRuneInString(rest[end:])
		data = append(append(data, piece...), spellings[r]...)
		rest = rest[end+size:]
	}
	return data, nil
}

// spellings gives the characters that the file stores in other bytes than the codec would, since Shift-JIS
// and Big5 have two codes for some. It reports whether the file's text, stored with those, gives the file.
func (f File) spellings() (spellings map[rune]string, intact bool) {
	roundTrips := func() bool {
		again, err := f.encode(f.Text, spellings)
		return err == nil && bytes.Equal(again, f.data)
	}
	if !f.Converts() || roundTrips() {
		return nil, true
	}
	if f.wide {
		return nil, false
	}
	spellings = map[rune]string{}
	decoder, encoder := f.codec.NewDecoder(), f.codec.NewEncoder()
	var char [2 * utf8.UTFMax]byte
	for rest, size := f.data, 1; size <= len(rest); {
		n, used, _ := decoder.Transform(char[:], rest[:size], false)
		if used == 0 {
			size++
			continue
		}
		if r, _ := utf8.DecodeRune(char[:n]); r >= utf8.RuneSelf && r != utf8.RuneError {
			if usual, _ := encoder.Bytes(char[:n]); !bytes.Equal(usual, rest[:used]) {
				spellings[r] = string(rest[:used])
			}
		}
		rest, size = rest[used:], 1
	}
	return spellings, roundTrips()
}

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
		had[run]--
		if had[run] >= 0 {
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
	for run := range foreignRuns(text, false) {
		if len(run) > 1 {
			return true
		}
	}
	for run := range foreignRuns(text, true) {
		isKana := run[0] > 0xa0 && run[0] < 0xe0 // Shift-JIS has these in one byte.
		if len(run) == 1 && !isKana {
			return false
		}
	}
	return true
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
