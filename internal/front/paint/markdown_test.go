package paint_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/front/paint"
)

var (
	dark = paint.NewTheme(true, true)
	sgr  = regexp.MustCompile("\x1b\\[([0-9;]*)m")
)

// shown writes styles as <1>bold<>.
func shown(lines []string) string { return sgr.ReplaceAllString(strings.Join(lines, "\n"), "<$1>") }

func checkLines(t *testing.T, lines []string, width int) {
	t.Helper()
	for _, line := range lines {
		styles := sgr.FindAllString(line, -1)
		if paint.Width(line) > width || !utf8.ValidString(line) || len(styles) > 0 && styles[len(styles)-1] != "\x1b[m" ||
			strings.ContainsFunc(sgr.ReplaceAllString(line, ""), func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
			t.Fatalf("%q is not fit to print in %d columns", line, width)
		}
	}
}

func TestMarkdownLayout(t *testing.T) {
	for _, tt := range [][2]string{
		{"\n\none\r\n\r\n\r\ntwo\n\n", "one\n\ntwo"},
		{"text\n## Title ##\nOther\n===", "text\n\nTitle\nOther"},
		{"- one that is long enough to wrap\n  - two\n\n    more\n- [x] done\n- [ ] not", "• one that is long enough to\n  wrap\n  ◦ two\n\n    more\n✓ done\n○ not"},
		{"9. a\n  - b\n10. c\n\n1.5 is no item", "9. a\n   ◦ b\n10. c\n\n1.5 is no item"},
		{"> a\n>\n> - b\n\n* * *", "│ a\n│\n│ • b\n\n" + strings.Repeat("─", 30)},
		{"1. run\n   ```sh\n   # *x*\n\n   \tls\n   ```\nend", "1. run\n   ╭─ sh\n     # *x*\n\n         ls\n   ╰─\nend"},
		{"````\n```\n````\n\n    a *b*", "╭─\n  ```\n╰─\n\n  a *b*"},
		{"| a | 日本 |\n|--:|:-:|\n| 100 | \\| |", "╭─────┬──────╮\n│   a │ 日本 │\n├─────┼──────┤\n│ 100 │  |   │\n╰─────┴──────╯"},
		{"k|v\n-|-\nx|some words that have to wrap|too", "╭────┬───────────────────────╮\n│ k  │ v                     │\n├────┼───────────────────────┤\n│ x  │ some words that have  │\n│    │ to wrap | too         │\n╰────┴───────────────────────╯"},
		{"a|b|c\n-|-|-\nlong enough|long enough|long enough\n1|2|3", "a: long enough\nb: long enough\nc: long enough\n\na: 1\nb: 2\nc: 3"},
		{"a | b\nuse `x`", "a | b\nuse `x`"},
		{"\x1b[31mred\a &#27; \u202e", `␛[31mred␇ ␛ \u202e`},
	} {
		if got := shown(paint.Markdown(tt[0], 30, paint.Theme{})); got != tt[1] {
			t.Errorf("%q gave\n%s\nwant\n%s", tt[0], got, tt[1])
		}
	}
}

func TestMarkdownStyles(t *testing.T) {
	for _, tt := range [][2]string{
		{"**a *b* c** ***d*** ~~e~~ _f_", "<1>a <><1;3>b<><1> c<> <1;3>d<> <9>e<> <3>f<>"},
		{"snake_case_name 2 * 3 a*b*c ~/x src/*.go lib/*.go **open", ""},
		{"a[0] f(x)[1] <T> AT&T;", ""},
		{"**注意：**これ", "<1>注意：<>これ"},
		{"`*a*` `` ` `` \\*b\\* &lt;", "<33>*a*<> <33>`<> *b* <"},
		{`[a](http://x/(y) "t") <http://z> ![c](d.png)`, "<4;36>a<><2> (http://x/(y))<> <4;36>http://z<> <2>image: <><4;36>c<><2> (d.png)<>"},
		{"```go\nif \"\\\"\" /* a\nb */ 1 // c", "<2>╭─ go<>\n  <35>if<> <32>\"\\\"\"<> <2>/* a<>\n  <2>b */<> <36>1<> <2>// c<>"},
	} {
		if tt[1] == "" {
			tt[1] = tt[0]
		}
		if got := shown(paint.Markdown(tt[0], 80, dark)); got != tt[1] {
			t.Errorf("%q gave\n%s\nwant\n%s", tt[0], got, tt[1])
		}
	}
}

func checkStream(t *testing.T, text string, width int, r *rand.Rand) {
	t.Helper()
	var s paint.Stream
	var finished []string
	for rest := text; rest != ""; {
		n := 1 + r.IntN(min(len(rest), 4+len(text)/20))
		s.Add(rest[:n])
		if rest = rest[n:]; r.IntN(3) > 0 {
			finished = append(finished, s.Finished(width, dark)...)
		}
		if r.IntN(4) == 0 {
			checkLines(t, s.Pending(width, dark), width)
		}
	}
	got, want := append(finished, s.Pending(width, dark)...), paint.Markdown(text, width, dark)
	if !slices.Equal(got, want) {
		t.Fatalf("%q streamed as\n%s\nwant\n%s", text, shown(got), shown(want))
	}
	checkLines(t, want, width)
}

func jumble(r *rand.Rand, pieces ...string) string {
	pieces = append(pieces, "\n", "\n", "\n", "\r\n", " ", "  ", "\t", "word", "日本語", "👨‍👩‍👧", "e\u0301", "\ufe0f", "\x1b[2J", "\x1b[1m", "\xff", "\u009b")
	var b strings.Builder
	for range r.IntN(60) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func TestStreamEqualsWhole(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		text := jumble(r, "\n- ", "\n1. ", "> ", "# ", "\n```", "\n```go\n", "/*", `"`, "*", "**", "_", "~~", "`", "[", "![", "](", ")",
			"\\", "&#10;", "<br>", "|", "\na|b\n-|-:\n", "\n---", "[x] ")
		if seed%100 == 0 {
			text += strings.Repeat(strings.ReplaceAll(text, "\n", "")+"é", 5000/(len(text)+1)+20)
		}
		checkStream(t, text, 1+r.IntN(50), r)
	}
}

func FuzzStream(f *testing.F) {
	f.Add("# a\n- **b** [c](d)\n  > `e`\n\nf|g\n-|-\n1|2\n```py\n'''x\n", uint8(20), uint64(1))
	f.Fuzz(func(t *testing.T, text string, width uint8, seed uint64) {
		checkStream(t, text, int(width)+1, rand.New(rand.NewPCG(seed, 0)))
	})
}

// endless are blocks that go on and on: an opening, and a piece to repeat.
var endless = [][2]string{{"", "word "}, {"", "👨‍👩‍👧"}, {"```go\n", "x := 1\n"}, {"a|b\n-|-\n", "1|2\n"}, {"", "- item\n"}}

// What is pending is drawn again for each frame, so streaming is linear only if that is bounded.
func TestLongBlocksSettle(t *testing.T) {
	for _, block := range endless {
		var s paint.Stream
		s.Add(block[0] + strings.Repeat(block[1], 5000))
		finished, pending := s.Finished(80, paint.Theme{}), s.Pending(80, paint.Theme{})
		if len(pending) > 60 || len(pending) > len(finished)/4 {
			t.Errorf("%q: %d lines finished and %d pending", block, len(finished), len(pending))
		}
		if block[0] == "" && block[1][0] != '-' {
			if n := strings.Count(strings.Join(append(finished, pending...), "\n"), strings.TrimSpace(block[1])); n != 5000 {
				t.Errorf("%q is whole %d times", block, n)
			}
		}
	}
}

func BenchmarkStream(b *testing.B) {
	for i, block := range endless {
		for _, n := range []int{2000, 20000} {
			b.Run(fmt.Sprint(i, "/", n), func(b *testing.B) {
				for b.Loop() {
					var s paint.Stream
					s.Add(block[0])
					for range n {
						s.Add(block[1])
						s.Finished(80, dark)
						s.Pending(80, dark)
					}
				}
			})
		}
	}
}
