package files

import (
	"bytes"
	"compress/zlib"
	"strings"
	"testing"
)

func objectStream(objects string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(objects))
	_ = w.Close()
	return "9 0 obj\n<</Type/ObjStm/N 2/Filter/FlateDecode>>\nstream\r\n" + packed.String() + "\nendstream\nendobj\n"
}

func TestThePagesOfAPDFAreCounted(t *testing.T) {
	for name, c := range map[string]struct {
		body  string
		pages int
	}{
		"a plain tree":        {"<< /Type /Catalog /Pages 2 0 R >> << /Type /Pages /Kids [3 0 R] /Count 7 >>", 7},
		"its count first":     {"<</Count 12/Kids[3 0 R]/Type/Pages>>", 12},
		"a tree of trees":     {"<</Type/Pages/Count 6>> <</Type/Pages/Count 40>> <</Type/Pages/Count 34>>", 40},
		"an outline's count":  {"<</Type/Outlines/Count 500>> <</Type/Pages/Count 2>> <</Count 400>>", 2},
		"compressed":          {objectStream("<</Type/Page>>") + objectStream("<</Type/Pages/Count 31>>"), 31},
		"a count elsewhere":   {"<</Type/Pages/Count 250 0 R>>", 0},
		"encrypted":           {"<</Type/ObjStm>>stream\n\x91\x02endstream", 0},
		"cut short":           {"<</Type/Pages/Count", 0},
		"without end":         {strings.Repeat("/ObjStm /Pages <<", 200_000), 0},
		"a stream that grows": {objectStream(strings.Repeat(" ", maxInflated) + "<</Type/Pages/Count 3>>"), 0},
	} {
		if got := pdfPages([]byte("%PDF-1.7\n" + c.body)); got != c.pages {
			t.Errorf("%s: got %d pages, want %d", name, got, c.pages)
		}
	}
}

func TestAPDFIsKnownByItsHeader(t *testing.T) {
	for name, c := range map[string]struct {
		head string
		want bool
	}{
		"download":  {"%PDF-1.4", true},
		"bom.PDF":   {"\ufeff\r\n%PDF-1.4", true},
		"notes.md":  {"A PDF begins with %PDF-1.4", false},
		"error.pdf": {"<html>Not found</html>", false},
	} {
		if got := isPDF(name, []byte(c.head)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
