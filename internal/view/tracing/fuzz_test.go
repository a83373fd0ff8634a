package tracing_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/view/tracing"
)

// FuzzTraceparent holds Parse to the grammar of W3C Trace Context.
func FuzzTraceparent(f *testing.F) {
	f.Add("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	f.Add(" cc-0af7651916cd43dd8448eb211c80319c-0000000000000001-0a-more")
	grammar := regexp.MustCompile(`(?s)^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]([0-9a-f])(-.*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		m := grammar.FindStringSubmatch(strings.TrimSpace(text))
		valid := m != nil && m[1] != "ff" && (m[1] != "00" || m[5] == "") && strings.Trim(m[2], "0") != "" && strings.Trim(m[3], "0") != ""
		c, ok := tracing.Parse(text)
		if ok != valid || ok && (fmt.Sprintf("%x%x", c.Trace, c.Span) != m[2]+m[3] || c.Sampled != strings.Contains("13579bdf", m[4])) {
			t.Fatalf("got %x, %v", c.Trace, ok)
		}
	})
}
