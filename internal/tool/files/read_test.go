package files_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/belay/belay/internal/tool/charset"
)

func TestRead(t *testing.T) {
	for _, tt := range []struct {
		name, file    string
		offset, limit int
		want          string
	}{
		{name: "lines", file: "a\n\n\tb\n", want: "1\ta\n2\t\n3\t\tb"},
		{name: "no final newline", file: "a\nb", want: "1\ta\n2\tb"},
		{name: "a page", file: "a\nb\nc\nd", offset: 2, limit: 2, want: "2\tb\n3\tc\n[Lines 2-3 of 4. Continue with offset=4.]"},
		{name: "the last page", file: "a\nb\n", offset: 2, limit: 1, want: "2\tb"},
		{name: "empty", want: "f is empty."},
		{name: "BOM and CRLF", file: "\uFEFFa\r\nb\r\n", want: "1\ta\n2\tb"},
		{name: "UTF-16LE", file: utf16LE("é\r\n😀"), want: "1\té\n2\t😀"},
		{name: "UTF-16BE", file: "\xfe\xff\x00a\x00\n", want: "1\ta"},
		{name: "invalid bytes", file: "caf\xe9\xe9", want: "1\tcaf\uFFFD\uFFFD\n[This file is not UTF-8, and nothing states its encoding. " +
			"Its other bytes are shown as \uFFFD, and only ASCII can be added. To see and edit it all, " + charset.Remedy + ".]"},
		{name: "CR alone", file: "a\rb\r", want: "1\ta\n2\tb"},
		{name: "a stray CR and NUL", file: "one\rtwo\nthree, four\x00\n", want: "1\tone␍two\n2\tthree, four␀\n[␀ stands for a NUL, and ␍ for a CR with no LF.]"},
		{name: "a long line alone", file: strings.Repeat("€", 700), limit: 1, want: "1\t" + strings.Repeat("€", 700)},
		{name: "text like an image's magic", file: "BMW and GIF89a", want: "1\tBMW and GIF89a"},
		{name: "a long line", file: strings.Repeat("€", 700), want: "1\t" + strings.Repeat("€", 666) +
			"[...]\n[Lines that end in [...] were cut at 2000 bytes. With limit=1, one of up to 48 KB is shown whole.]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			w := newWorkspace(t, tree{"f": tt.file})
			equal(t, w.ok("read", args{"path": "f", "offset": tt.offset, "limit": tt.limit}), tt.want)
		})
	}
}

func TestReadRefuses(t *testing.T) {
	w := newWorkspace(t, tree{"f": "a\nb\n", "bin": "a\x00b"})
	for want, in := range map[string]args{
		"gone does not exist":                  {"path": "gone"},
		"bin is a binary file of 3 bytes":      {"path": "bin"},
		"past the end of f, which has 2 lines": {"path": "f", "offset": 3},
		"past the end of the folder":           {"path": ".", "offset": 3},
		"negative":                             {"path": "f", "offset": -1},
		"path is empty":                        {"path": ""},
	} {
		w.fails("read", in, want)
	}
}

func TestReadListsFolders(t *testing.T) {
	w := newWorkspace(t, tree{"b/x": "", "a": "", "c\nd": ""})
	must(t, os.Mkdir(w.path("b/e"), 0o755))
	equal(t, w.ok("read", args{"path": "."}), ". is a folder:\n1\ta\n2\tb/\n3\t\"c\\nd\"")
	contains(t, w.ok("read", args{"path": ".", "limit": 1}), "[Names 1-1 of 3. Continue with offset=2.]")
	equal(t, w.ok("read", args{"path": "b/e"}), "b/e is an empty folder.")
}

func TestFollowingTheNotesReadsEveryLineOnce(t *testing.T) {
	note := regexp.MustCompile(`\[Lines \d+-\d+ of 4500. Continue with offset=(\d+).\]$`)
	for _, line := range []string{"short", strings.Repeat("long ", 40)} {
		w := newWorkspace(t, tree{"f": strings.Repeat(line+"\n", 4500)})
		var got, want strings.Builder
		for n := range 4500 {
			want.WriteString(strconv.Itoa(n+1) + "\t" + line + "\n")
		}
		for offset := 1; offset > 0; {
			page := w.ok("read", args{"path": "f", "offset": offset, "limit": 9999})
			if strings.Count(page, "\n") > 2000 {
				t.Fatal("a page is over the limit")
			}
			got.WriteString(note.ReplaceAllString(page, ""))
			if offset = 0; note.MatchString(page) {
				offset, _ = strconv.Atoi(note.FindStringSubmatch(page)[1])
			}
		}
		equal(t, got.String()+"\n", want.String())
	}
}

func picture(t *testing.T, width, height int, encode func(io.Writer, image.Image) error) string {
	img := image.NewNRGBA(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	var buf bytes.Buffer
	must(t, encode(&buf, img))
	return buf.String()
}

func encodeJPEG(w io.Writer, img image.Image) error { return jpeg.Encode(w, img, nil) }
func encodeGIF(w io.Writer, img image.Image) error  { return gif.Encode(w, img, nil) }

func TestReadImage(t *testing.T) {
	webp, err := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	must(t, err)
	uncompressed := png.Encoder{CompressionLevel: png.NoCompression} // noise would not shrink
	for _, tt := range []struct {
		name, file, format string
		size               image.Point
		verbatim           bool
	}{
		{"PNG", picture(t, 2000, 4, png.Encode), "png", image.Pt(2000, 4), true},
		{"JPEG", picture(t, 8, 4, encodeJPEG), "jpeg", image.Pt(8, 4), true},
		{"WebP", string(webp), "webp", image.Pt(1, 1), true},
		{"GIF", picture(t, 8, 4, encodeGIF), "png", image.Pt(8, 4), false},
		{"BMP", picture(t, 8, 4, bmp.Encode), "png", image.Pt(8, 4), false},
		{"too wide", picture(t, 5000, 10, encodeJPEG), "jpeg", image.Pt(2000, 4), false},
		{"too tall", picture(t, 1, 9000, png.Encode), "png", image.Pt(1, 2000), false},
		{"too many bytes", picture(t, 1000, 1000, uncompressed.Encode), "jpeg", image.Pt(1000, 1000), false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result, err := newWorkspace(t, tree{"f.png": tt.file}).run(t.Context(), "read", args{"path": "f.png"})
			must(t, err)
			got := result.Images[0]
			img, format, err := image.Decode(bytes.NewReader(got.Data))
			must(t, err)
			if format != tt.format || got.MediaType != "image/"+format || img.Bounds().Size() != tt.size {
				t.Errorf("got a %s of %v as %s", format, img.Bounds().Size(), got.MediaType)
			}
			if (string(got.Data) == tt.file) != tt.verbatim || base64.StdEncoding.EncodedLen(len(got.Data)) > 5e6 {
				t.Errorf("%d bytes became %d", len(tt.file), len(got.Data))
			}
		})
	}
}

func TestReadRefusesBadImages(t *testing.T) {
	good := picture(t, 20, 20, png.Encode)
	w := newWorkspace(t, tree{"cut": good[:len(good)/2], "header": good[:9], "bomb": "GIF89a\xff\xff\xff\xff\x00\x00\x00"})
	w.fails("read", args{"path": "cut"}, "damaged")
	w.fails("read", args{"path": "header"}, "damaged")
	w.fails("read", args{"path": "bomb"}, "65535x65535 pixels is over the limit")
}
