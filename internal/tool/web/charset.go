package web

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// maxDeclaration is how far into a page its charset is looked for. Many pages have it later than the standard's 1,024 bytes.
const maxDeclaration = 64 << 10

// contentType is what a server says that a body is.
type contentType struct {
	media   string
	charset encoding.Encoding // It is nil if none is declared, or an unknown one.
}

var (
	charsetInHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)charset\s*=\s*["']?([\w.:-]+)`) })

	// A comment matches too, so that a declaration inside one is passed over.
	charsetInMarkup = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?is)<!--.*?-->|(?:<meta\s[^>]*?charset|^\s*<\?xml\s[^>]*?encoding)\s*=\s*["']?([\w.:-]+)`)
	})
)

// parseType reads a Content-Type header, malformed ones too. Without one, the start of the body tells the media type.
func parseType(header string, head []byte) (t contentType) {
	media, _, _ := strings.Cut(cmp.Or(header, http.DetectContentType(head)), ";")
	t.media = strings.ToLower(strings.TrimSpace(media))
	if found := charsetInHeader().FindStringSubmatch(header); found != nil {
		t.charset, _ = htmlindex.Get(found[1])
	}
	return t
}

func (t contentType) isHTML() bool {
	return t.media == "text/html" || t.media == "application/xhtml+xml"
}

// isBinary judges a body by its start. A PDF may begin with many pages of plain ASCII.
func (t contentType) isBinary(head []byte) bool {
	if bytes.HasPrefix(head, []byte("%PDF-")) {
		return true
	}
	isWide := isUTF16(t.charset) || isUTF16(byMark(head))
	return !isWide && bytes.IndexByte(head, 0) >= 0
}

func isUTF16(e encoding.Encoding) bool {
	name, _ := htmlindex.Name(e)
	return strings.HasPrefix(name, "utf-16")
}

// byMark gives the encoding that a byte order mark shows, or nil.
func byMark(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// inMarkup gives the encoding that an HTML or XML document declares for itself, or nil.
func (t contentType) inMarkup(data []byte) encoding.Encoding {
	if !t.isHTML() && !strings.HasSuffix(t.media, "xml") {
		return nil
	}
	for _, found := range charsetInMarkup().FindAllSubmatch(data[:min(len(data), maxDeclaration)], -1) {
		// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
		if e, err := htmlindex.Get(string(found[1])); err == nil && !isUTF16(e) {
			return e
		}
	}
	return nil
}

// decode gives a body as UTF-8. The note is a line for the model if that may not be what was meant.
func (t contentType) decode(data []byte) (text, note string) {
	declared := cmp.Or(byMark(data), t.charset)
	if declared == nil {
		declared = t.inMarkup(data)
	}
	isUTF8 := utf8.Valid(data)
	switch {
	case isUTF8 && strings.HasSuffix(t.media, "json") && !isUTF16(declared): // JSON has no charset, though some servers give all text one.
		declared = unicode.UTF8
	case declared == nil && (isUTF8 || isMostlyUTF8(data)):
		declared = unicode.UTF8
	case declared == nil:
		declared, note = charmap.Windows1252, "[No known charset is declared, and this is not UTF-8. It was read as windows-1252, so other scripts are garbled.]\n"
	}
	decoded, _ := declared.NewDecoder().Bytes(data) // These decoders replace what they cannot read.
	replacement := []byte(string(utf8.RuneError))
	if note == "" && bytes.Count(decoded, replacement) > bytes.Count(data, replacement) {
		name, _ := htmlindex.Name(declared)
		note = "[Bytes that are not valid " + name + " are shown as \uFFFD.]\n"
	}
	return strings.TrimPrefix(string(decoded), "\uFEFF"), note
}

// isMostlyUTF8 tells UTF-8 with a few stray bytes from text in another encoding.
func isMostlyUTF8(data []byte) bool {
	var wide, stray int
	for _, r := range string(data) {
		if r == utf8.RuneError {
			stray++
		} else if r >= utf8.RuneSelf {
			wide++
		}
	}
	return wide > 2*stray
}
