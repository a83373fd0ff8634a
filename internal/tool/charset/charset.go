// Package charset finds out how a project's files store their text, and turns
// changed text back into the same kind of bytes. It goes by what a file or its
// project states, and may not guess an encoding or write a file.
package charset

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// Kind is what can be done with a file's bytes.
type Kind int

// These are the kinds of file.
const (
	Text    Kind = iota // Text is in UTF-8, or in an encoding that is stated.
	Unknown             // Unknown is text of which only the ASCII can be trusted.
	Binary
)

// Encoding is how a file stores its text. The zero value is UTF-8.
type Encoding struct {
	Kind Kind

	// Name is the encoding as it was stated, and Source is what stated it.
	// Both are empty for plain UTF-8, and where nothing is stated.
	Name, Source string

	codec encoding.Encoding // The codec is nil for UTF-8, and for a name that is not supported.
	bom   string            // The bom holds the bytes of the byte order mark.
	wide  bool              // In a wide encoding, ASCII takes more than a byte.
}

const (
	utf8BOM = "\uFEFF"

	sourceBOM         = "its byte order mark"
	sourceDeclaration = "its own declaration"
)

// Converts reports whether the file's bytes are not those of its text in UTF-8.
func (e Encoding) Converts() bool { return e.Kind == Text && e.codec != nil }

// BOMSize is the number of bytes that come before the text.
func (e Encoding) BOMSize() int { return len(e.bom) }

// Reader gives as UTF-8 the text that follows the byte order mark. The encoding must be one that [Encoding.Converts].
func (e Encoding) Reader(r io.Reader) io.Reader { return transform.NewReader(r, e.codec.NewDecoder()) }

// Problem says why the encoding is unknown, to follow the file's name in a sentence.
func (e Encoding) Problem() string {
	switch {
	case e.Name == "":
		return "is not UTF-8, and nothing states its encoding"
	case namesASCII(e.Name):
		return "is meant to be ASCII according to " + e.Source
	case e.codec == nil && !isUTF8(e.Name):
		return "is in " + e.Name + " according to " + e.Source + ", and that encoding is not supported"
	}
	return "is not valid " + e.Name + ", which " + e.Source + " says it is"
}

// fromBOM gives the encoding whose byte order mark begins data.
func fromBOM(data []byte) (Encoding, bool) {
	if bytes.HasPrefix(data, []byte(utf8BOM)) {
		return Encoding{bom: utf8BOM}, true
	}
	// The mark of UTF-32LE begins with the mark of UTF-16LE, and so is tried first.
	for _, mark := range [][2]string{{"\xff\xfe\x00\x00", "UTF-32LE"}, {"\x00\x00\xfe\xff", "UTF-32BE"}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}} {
		if bytes.HasPrefix(data, []byte(mark[0])) {
			return named(mark[1]+"-BOM", sourceBOM), true
		}
	}
	return Encoding{}, false
}

// plainName gives a name in lower case, without its punctuation.
func plainName(name string) string { return punctuation.Replace(strings.ToLower(name)) }

var punctuation = strings.NewReplacer("-", "", "_", "")

func isUTF8(name string) bool {
	plain := plainName(name)
	return plain == "utf8" || plain == "utf8bom" || plain == "utf8sig"
}

// named gives the encoding of a name as iconv, Python, Emacs or the web spell it.
// Its kind is Unknown if the name is not supported.
func named(name, source string) Encoding {
	e := Encoding{Name: strings.TrimSuffix(name, "-BOM"), Source: source}
	plain, withBOM := strings.CutSuffix(plainName(name), "bom")
	switch plain {
	case "utf8", "utf8sig":
	case "utf16", "utf16le":
		e.codec, e.wide = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), true
	case "utf16be":
		e.codec, e.wide = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), true
	case "utf32", "utf32le":
		e.codec, e.wide = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), true
	case "utf32be":
		e.codec, e.wide = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), true
	default:
		e.codec = codecNamed(name)
		if e.codec == nil {
			e.Kind = Unknown
		}
		return e
	}
	// A name that gives no byte order relies on a mark.
	if withBOM || plain == "utf16" || plain == "utf32" {
		e.bom = utf8BOM
		if e.wide {
			e.bom, _ = e.codec.NewEncoder().String(utf8BOM) // Every Unicode encoding has this character.
		}
	}
	return e
}

// webNames gives the web's name for an encoding that other programs name otherwise.
var webNames = map[string]string{
	"cp932": "shift_jis", "shiftjis": "shift_jis", "windows31j": "shift_jis", "eucjp": "euc-jp",
	"cp949": "euc-kr", "uhc": "euc-kr", "euckr": "euc-kr",
	"cp936": "gbk", "euccn": "gbk", "cp950": "big5",
	"cp874": "windows-874", "macroman": "macintosh", "latin9": "iso-8859-15",
}

// codecNamed finds a codec by the web's names. It corrects them first, since the web takes Latin-1 and ASCII for Windows-1252, and lacks some names of other programs.
func codecNamed(name string) encoding.Encoding {
	plain := plainName(name)
	switch plain {
	case "latin1", "iso88591", "isolatin1", "l1":
		return charmap.ISO8859_1
	case "cp437", "ibm437":
		return charmap.CodePage437
	case "cp850", "ibm850":
		return charmap.CodePage850
	case "cp852", "ibm852":
		return charmap.CodePage852
	case "cp037", "ibm037":
		return charmap.CodePage037
	case "cp1047", "ibm1047":
		return charmap.CodePage1047
	case "ascii", "usascii":
		return nil
	}
	name = cmp.Or(webNames[plain], name)
	for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-"), plain} {
		if codec, err := htmlindex.Get(spelling); err == nil && codec != encoding.Replacement {
			return codec
		}
	}
	return nil
}

func namesASCII(name string) bool { return strings.TrimPrefix(plainName(name), "us") == "ascii" }

// fitted gives Windows-1252 in place of Latin-1 for a file that uses the bytes in which they differ.
// In Latin-1 those bytes are control characters that no text holds.
func (e Encoding) fitted(data []byte) Encoding {
	if e.codec == charmap.ISO8859_1 && slices.ContainsFunc(data, func(b byte) bool { return b >= 0x80 && b < 0xa0 }) {
		e.Name, e.codec = "Windows-1252", charmap.Windows1252
	}
	return e
}

// decodes gives the text of the start of a file, and reports whether all of it is valid.
func (e Encoding) decodes(head []byte, whole bool) ([]byte, bool) {
	if e.codec == nil {
		return nil, false
	}
	text, _, err := transform.Bytes(e.codec.NewDecoder(), head)
	if !whole { // The last character may be cut.
		text = text[:max(0, len(text)-2*utf8.UTFMax)]
	}
	return text, err == nil && !bytes.Contains(text, []byte("\uFFFD"))
}
