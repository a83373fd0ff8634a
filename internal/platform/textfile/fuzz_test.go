package textfile_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/platform/textfile"
)

// FuzzRead requires valid text within the limit, and the same text from UTF-16.
func FuzzRead(f *testing.F) {
	f.Add("a\r\né😀", uint8(7))
	f.Fuzz(func(t *testing.T, data string, limit uint8) {
		text, cut, err := textfile.Read(strings.NewReader(data), int(limit))
		if err != nil || len(text) > int(limit) || !utf8.ValidString(text) {
			t.Fatalf("got %q, %v", text, err)
		}
		if !utf8.ValidString(data) || strings.HasPrefix(data, "\uFEFF") {
			return
		}
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(data)
		if again, againCut, _ := textfile.Read(strings.NewReader(wide), int(limit)); again != text || againCut != cut {
			t.Fatalf("got %q, and from UTF-16 %q", text, again)
		}
	})
}
