package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

// The model sees these signs for a NUL, and for a CR that ends no line.
const (
	signNUL = '␀'
	signCR  = '␍'
)

// shown returns s, whose lines end in LF, as the model sees it: with one U+FFFD
// for each invalid byte and a sign for each NUL or CR, so that the two line up rune by rune.
func shown(s string) string { return strings.Map(visible, s) }

func visible(r rune) rune {
	switch r {
	case 0:
		return signNUL
	case '\r':
		return signCR
	}
	return r
}

// appendShown is [shown] for bytes.
func appendShown(dst, text []byte) []byte {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 && bytes.IndexByte(text, '\r') < 0 {
		return append(dst, text...)
	}
	return append(dst, shown(string(text))...)
}

// runeStart moves i back to the start of the rune that it is in.
func runeStart(text []byte, i int) int {
	for range utf8.UTFMax - 1 {
		if i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
			i--
		}
	}
	return i
}

// trimEnding removes a line's LF or CRLF.
func trimEnding(line []byte) []byte {
	if line, ok := bytes.CutSuffix(line, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}

// unix returns s with LF for each CRLF.
func unix(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// usualEnding returns the ending of most lines in s, or fallback on a tie.
func usualEnding(s, fallback string) string {
	crlf := strings.Count(s, "\r\n")
	switch lf := strings.Count(s, "\n") - crlf; {
	case crlf > lf:
		return "\r\n"
	case lf > crlf:
		return "\n"
	}
	return fallback
}

// lineCount counts a last line whether or not it has an ending.
func lineCount(text string) int {
	lines := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		lines++
	}
	return lines
}

// asEscapes spells each character beyond ASCII as JSON can.
func asEscapes(text string) string {
	var escaped []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return string(escaped)
}

// document is a whole file as text, and what it takes to get its bytes back.
type document struct {
	// The text has the file's own line endings and any invalid bytes. If the
	// file's lines end in CR alone, they end in LF here.
	text string

	file   charset.File
	onlyCR bool
}

func decode(f tool.File) document {
	doc := document{file: charset.NewProject(f.Files).Decode(f.Path, f.Data)}
	doc.text = doc.file.Text
	doc.onlyCR = !strings.Contains(doc.text, "\n") && strings.Contains(doc.text, "\r")
	if doc.onlyCR {
		doc.text = strings.ReplaceAll(doc.text, "\r", "\n")
	}
	return doc
}

// encode returns the bytes of the file with text in place of its own, and a note
// if they are in another encoding than the old ones. An error follows the file's name in a sentence.
func (d document) encode(text string) (data []byte, note string, err error) {
	for _, control := range []string{"\x00", "\r"} {
		sign := shown(control)
		if strings.Count(text, sign) <= strings.Count(d.text, sign) || !strings.Contains(unix(d.text), control) {
			continue
		}
		if strings.Contains(d.text, sign) {
			return nil, "", fmt.Errorf("has both %s and the byte %q that is shown as it, so a new one could be either; use bash", sign, control)
		}
		text = strings.ReplaceAll(text, sign, control)
	}
	if d.onlyCR && !strings.Contains(text, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	data, enc, err := d.file.Encode(text)
	switch {
	case enc.Name == d.file.Name || !enc.Converts() && !d.file.Converts():
	case enc.Name == "":
		note = " It is now stored as UTF-8, since it declares no other encoding."
	default:
		note = fmt.Sprintf(" It is stored as %s, according to %s.", enc.Name, enc.Source)
	}
	return data, note, err
}

var errBinary = errors.New("binary file")

// textReader returns a reader of the text of the file at a real path, or errBinary. It is
// [decode] for a file that is not held whole, and goes by as much of it as r's buffer takes.
func textReader(project *charset.Project, path string, r *bufio.Reader) (*bufio.Reader, charset.Encoding, error) {
	head, err := r.Peek(r.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, charset.Encoding{}, err
	}
	enc := project.Detect(path, head, err != nil)
	if enc.Kind == charset.Binary {
		return nil, enc, errBinary
	}
	_, _ = r.Discard(enc.BOMSize())
	if enc.Converts() {
		r = bufio.NewReaderSize(enc.Reader(r), r.Size())
		head, _ = r.Peek(r.Size()) // The source repeats any error.
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0 {
		r = bufio.NewReaderSize(crAsLF{r}, r.Size())
	}
	return r, enc, nil
}

// crAsLF reads a file whose lines end in CR alone.
type crAsLF struct{ io.Reader }

func (c crAsLF) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// source reads a file until ctx ends. It remembers the end of the file, which
// bufio would ask the system for again.
type source struct {
	ctx  context.Context
	file io.Reader
	err  error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err == nil {
		n, s.err = s.file.Read(p)
	}
	return n, s.err
}

// Unicode has two forms of an accented letter or a Korean syllable: composed, and decomposed as macOS often
// saves it. The two look the same and a model types the first, so the tools take either and keep the file's.

// fileForms maps the composed form of a line to the form that the file has.
type fileForms map[string]string

func formsIn(text string) fileForms {
	if norm.NFC.IsNormalString(text) {
		return nil
	}
	forms := fileForms{}
	for line := range strings.SplitSeq(unix(text), "\n") {
		// A line that the file also has composed is left as the model gives it.
		if composed := norm.NFC.String(line); forms[composed] != composed {
			forms[composed] = line
		}
	}
	return forms
}

// lines gives each line in the file's form, if the file has the line.
func (f fileForms) lines(lines []string) []string {
	own := make([]string, len(lines))
	for i, line := range lines {
		own[i] = cmp.Or(f[line], line)
	}
	return own
}

// text gives each line of a text in the file's form.
func (f fileForms) text(text string) string {
	if f == nil {
		return text
	}
	return strings.Join(f.lines(strings.Split(text, "\n")), "\n")
}

// inFormOf gives an edit in the form in which a text has its old text, if that is not as it was typed.
func (in editInput) inFormOf(text string) editInput {
	if norm.NFC.String(in.Old) == norm.NFD.String(in.Old) || strings.Contains(text, in.Old) {
		return in
	}
	for _, form := range []norm.Form{norm.NFD, norm.NFC} {
		if old := form.String(in.Old); strings.Contains(text, old) {
			in.Old, in.New = old, form.String(in.New)
			break
		}
	}
	return in
}

// otherFormNote tells of the places that an edit of every place has missed.
func (in editInput) otherFormNote(edited string) string {
	for _, form := range []norm.Form{norm.NFD, norm.NFC} {
		other := form.String(in.Old)
		if other != in.Old && !strings.Contains(in.New, other) && strings.Contains(unix(edited), other) {
			return " The text is also there with its accents stored in another form, and was left; repeat this edit to change that too."
		}
	}
	return ""
}

// takeEitherForm has each literal of a pattern match in both forms, and reports whether any has two.
func takeEitherForm(re *syntax.Regexp) (changed bool) {
	for _, sub := range re.Sub {
		changed = takeEitherForm(sub) || changed
	}
	if re.Op != syntax.OpLiteral {
		return changed
	}
	typed := string(re.Rune)
	forms := slices.Compact([]string{norm.NFC.String(typed), typed, norm.NFD.String(typed)})
	if len(forms) == 1 {
		return false
	}
	either := syntax.Regexp{Op: syntax.OpAlternate}
	for _, form := range forms {
		either.Sub = append(either.Sub, &syntax.Regexp{Op: syntax.OpLiteral, Flags: re.Flags, Rune: []rune(form)})
	}
	*re = either
	return true
}
