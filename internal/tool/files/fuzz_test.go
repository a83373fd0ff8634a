package files

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

// Nothing is a file system with no files.
type Nothing struct{ sandbox.Files }

func (Nothing) Dir() string                  { return "/" }
func (Nothing) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

// FuzzEncoding requires that a file which can be changed is written back byte for byte.
func FuzzEncoding(f *testing.F) {
	for _, data := range []string{"\xef\xbb\xbfa\r\n\xff", "\xff\xfea\x00\n\x00", "\xfe\xff\xd8\x00"} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		doc := decode(tool.File{Path: "/f", Data: data, Files: Nothing{}})
		if again, _, err := doc.encode(doc.text); err == nil && doc.file.Kind != charset.Binary && !bytes.Equal(again, data) {
			t.Fatalf("it came back as %q", again)
		}
	})
}

// FuzzEdit requires that an exact match is replaced as by strings.Replace, and that no match touches a distant line.
func FuzzEdit(f *testing.F) {
	f.Add("a\nb\nc\n", "b\n", "B\nB\n")
	f.Add("\tif “a” {\r\n\t\tb \r\n\t}", "if \"a\" {\n  b\n}", "if a {\n  c\n}")
	f.Fuzz(func(t *testing.T, middle, old, replacement string) {
		const first, last = "\x01 \n\x02\n", "\n\x03\n\x04 \n"
		in := editInput{Path: "f", Old: shown(old), New: shown(replacement)} // as JSON gives them
		if _, err := prepareEdit(in); err != nil || strings.ContainsAny(old, "\x01\x02\x03\x04") {
			t.Skip()
		}
		text, exact := first+middle+last, !strings.ContainsAny(middle+in.Old+in.New, "\r\uFFFD")
		in.Old, in.New = unix(in.Old), unix(in.New)
		got, _, err := in.apply(document{text: text}, true)
		if err != nil {
			return
		}
		if !strings.HasPrefix(got, first[:3]) || !strings.HasSuffix(got, last[3:]) ||
			exact && strings.Contains(text, in.Old) && got != strings.Replace(text, in.Old, in.New, 1) {
			t.Fatalf("got %q", got)
		}
	})
}

// FuzzGrep holds the search by literals to the regular expression alone, tried on each line.
func FuzzGrep(f *testing.F) {
	f.Add(`^(foo|Ba+r)\b.?$`, "foo\nx bar\nBAAR!\n", true)
	f.Add(`[A-C]{2}[0-9]+([a-c][d-f])+\s[x-z]?`, "AB12adbe \nAB\n1ad \nCC3cf\t\r\nAB1ad", false) // no literal, so it has a shape
	f.Add(`[a-c]{70}`, strings.Repeat("a", 69)+"\n"+strings.Repeat("b", 70), false)
	f.Add(`k|s{2}`, "\u212a\nſs\n\n", true)
	f.Fuzz(func(t *testing.T, pattern, text string, ignoreCase bool) {
		m, err := newMatcher(pattern, false, ignoreCase)
		if err != nil || len(text) > 200 || shown(unix(text)) != unix(text) || strings.ContainsAny(text, "\x00\uFEFF") {
			t.Skip()
		}
		var got, want []int
		for i, line := range slices.Collect(bytes.Lines([]byte(text))) {
			if m.re.Match(trimEnding(line)) {
				want = append(want, i+1)
			}
		}
		hits, _, err := searchLines(t.Context(), charset.NewProject(Nothing{}), "/f", strings.NewReader(text), m, 0)
		for _, h := range hits {
			got = append(got, h.line)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got the lines %v, %v; want %v", got, err, want)
		}
	})
}
