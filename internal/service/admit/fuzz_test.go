package admit

import (
	"testing"
	"time"
)

func FuzzCursor(f *testing.F) {
	f.Add("1700000000000000~12~a.b:c")
	f.Add("-1~+0~~")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseCursor(text); err == nil && c.time != (time.Time{}) {
			if again, err := parseCursor(c.String()); err != nil || again != c {
				t.Fatalf("%v came back as %v, %v", c, again, err)
			}
		}
	})
}
