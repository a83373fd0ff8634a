// Package textfile reads the files that people write for belay.
package textfile

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns up to limit bytes of text, and whether there was more. It takes
// UTF-8, or UTF-16 with a byte order mark, and gives lines that end in "\n".
func Read(r io.Reader, limit int) (text string, cut bool, err error) {
	r = transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	text = strings.ToValidUTF8(string(data[:min(len(data), limit)]), "")
	return strings.ReplaceAll(text, "\r\n", "\n"), len(data) > limit, err
}

// Decode gives a file's content as text: as it is, unless a byte order mark says UTF-16.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad input becomes U+FFFD
	return string(text)
}
