package screen_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool/screen"
)

const secret = "correct-horse-battery-staple"

// render writes output in pieces of a size.
func render(output string, piece int) (text, note string) {
	s := screen.New(redact.New(secret).Hidden)
	var all strings.Builder
	for output != "" {
		n := min(piece, len(output))
		all.WriteString(s.Write([]byte(output[:n])))
		output = output[n:]
	}
	return all.String() + s.Take(true), s.TakeNote()
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestOutputReadsAsATerminalShowsIt(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for name, c := range map[string]struct{ output, want string }{
		"plain":                     {"a\tb  \n\nc", "a\tb  \n\nc"},
		"bar, error, bar":           {strings.Repeat("\r\x1b[2K[==  ] 50%", 5000) + "\r[====] 100%\nerror: no\n" + strings.Repeat("\r1/9", 9000) + "\r9/9\n", "[====] 100%\nerror: no\n9/9\n"},
		"a shorter redraw":          {"abcdef\rxy\n", "xycdef\n"},
		"cleared with spaces":       {"working...\r          \rdone\n", "done\n"},
		"a last return":             {"50%\r", "50%"},
		"CRLF":                      {"one  \r\n\r\ntwo\r\r\n\tthree\r\n", "one  \n\ntwo\n\tthree\n"},
		"a coloured diff of CRLF":   {"\x1b[32m+new\x1b[m\x1b[41m\r\x1b[m\n old\r\n", "+new\n old\n"},
		"grep's colours":            {"a\x1b[01;31m\x1b[Kb\x1b[m\x1b[Kc\n", "abc\n"},
		"true colour":               {"\x1b[38:2::1:2:3mred\x1b(B\x1b[m\x0f\a\n", "red\n"},
		"several bars":              {"a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n\x1b[2Aa 3\x1b[2B\rend\n", "a 3\nb 2\nend\n"},
		"log-update":                {"keep\none\ntwo\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gdone\n", "keep\ndone\n"},
		"erase below":               {"keep\none\ntwo\n\x1b[2F\x1b[Jdone\n", "keep\ndone\n"},
		"ending above the end":      {"one\ntwo\n\x1b[2A1", "1ne\ntwo\n"},
		"up past the top":           {"one\n\x1b[9Atwo\n", "two\n"},
		"saved cursor":              {"a: \x1b7wait\nb\n\x1b8\x1b[Kok", "a: ok\nb\n"},
		"a cleared screen":          {"error\n\x1b[H\x1b[2J\x1b[3Jnext\n", "error\nnext\n"},
		"a screen that is redrawn":  {"before\n\x1b[Hone\ntwo\n\x1b[H\x1b[Jthree\x1b[2;3Hx", "before\nthree\n  x"},
		"characters moved":          {"abcdef\r\x1b[2P\x1b[C\x1b[@\x1b[2C\x1b[X\n", "c d f\n"},
		"lines moved":               {"a\nb\nc\n\x1b[2A\x1b[Mx\r\x1b[Ly", "a\ny\nx\n"},
		"titles and links":          {"\x1b]0;tïtle\a\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b[?25l\n", "link\n"},
		"an unfinished sequence":    {"a\x1b]0;title\nb\x1b[1\nc\x1b", "a\nb\nc"},
		"overstrike":                {"N\bNA\bAM\bME\bE _\bf_\bi\n", "NAME fi\n"},
		"a spinner":                 {"wait |\b/\b-\b\\\bok\n", "wait ok\n"},
		"wide characters":           {"日本語!\rabcd\n日本\rx\n", "abcd語!\nx 本\n"},
		"accents":                   {"e\u0301e\u0301z\rab\n", "abz\n"},
		"over a tab":                {"a\tb\rxyz\n", "xyz     b\n"},
		"a line too long to redraw": {long + "\rend\n" + long + "\r\n", long + "\nend\n" + long + "\n"},
		"a secret in colours":       {"correct-\x1b[31mhorse\x1b[m-battery-staple\n", secret + "\n"},
		"a secret overwritten":      {"key " + secret + " x\rdownloaded all: 100%\n", "downloaded all: 100%" + strings.Repeat("*", 12) + " x\n"},
		"a secret put together":     {"XXXX" + secret[4:] + "\rcorr\n", secret + "\n"},
		"a secret beside a redraw":  {"1% " + secret + "\r2%\n", "2% " + secret + "\n"},
	} {
		for _, piece := range []int{1, 7, 1 << 20} {
			if got, note := render(c.output, piece); got != c.want || note != "" {
				t.Errorf("%s, in pieces of %d: got %.200q and the note %q, want %.200q", name, piece, got, note, c.want)
			}
		}
	}
}

func TestWhatIsNotTextIsNamed(t *testing.T) {
	for name, c := range map[string]struct{ output, want, note string }{
		"Latin-1":           {"caf\xe9\n", "caf<E9>\n", "iconv"},
		"much Shift-JIS":    {strings.Repeat("\x93\xfa\x96\x7b\n", 300), strings.Repeat("<93><FA><96>{\n", 300), "iconv"},
		"ISO-2022-JP":       {"\x1b$BF|\x1b(B\n", "<1B>$BF|\n", "iconv"},
		"a cut character":   {"日本"[:4], "日<E6>", "cut inside a character"},
		"a list with NULs":  {strings.Repeat("./a\x00", 300), strings.Repeat("./a<00>", 300), "control byte"},
		"zeros":             {strings.Repeat("\x00", 100_000), "[100000 bytes of binary data]\n", "Binary"},
		"UTF-16":            {"\xff\xfe" + strings.Repeat("a\x00", 50), "[102 bytes of binary data]\n", "UTF-16"},
		"binary among text": {"before\n\x00" + noise(100_000) + "\x00after\n", "before\n[100002 bytes of binary data]\nafter\n", "Binary"},
		"an error within":   {"\x00" + noise(99) + "\x00cat: b: No such file\n\x00" + noise(999) + "\x00", "[101 bytes of binary data]\ncat: b: No such file\n[1001 bytes of binary data]\n", "Binary"},
	} {
		for _, piece := range []int{1, 7, 1 << 20} {
			if got, note := render(c.output, piece); got != c.want || !strings.Contains(note, c.note) {
				t.Errorf("%s, in pieces of %d: got %.200q and the note %q, want %.200q", name, piece, got, note, c.want)
			}
		}
	}
}

func TestLongPlainOutputIsUnchanged(t *testing.T) {
	for _, output := range []string{strings.Repeat("日本語 line\n", 50_000), strings.Repeat("é", 200_000)} {
		if got, note := render(output, 4099); got != output || note != "" {
			t.Errorf("got %d bytes and the note %q, want %d", len(got), note, len(output))
		}
	}
}

func TestATakeLeavesWhatIsNotCompleteForTheNext(t *testing.T) {
	s := screen.New(redact.New().Hidden)
	var got []string
	for _, piece := range []string{"a\xe6\x97", "\xa5\x1b[3", "1mb"} {
		got = append(got, s.Write([]byte(piece))+s.Take(false))
	}
	if strings.Join(got, "|") != "a|日|b" || s.TakeNote() != "" {
		t.Errorf("got %q", got)
	}
}

// FuzzRender requires valid text with no control, and the same text however the output is cut.
func FuzzRender(f *testing.F) {
	f.Add("a\r\n\x1b[2A日\b\x1b[3P\t\x1b7\x1b[5;5H\x1b[L\x1b8\xff\x00")
	f.Add(noise(2000))
	f.Fuzz(func(t *testing.T, output string) {
		got, _ := render(output, 1<<20)
		isControl := func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) {
			t.Fatalf("got %q", got)
		}
		if again, _ := render(output, 1); len(got) < 4000 && strings.Join(strings.Fields(again), "") != strings.Join(strings.Fields(got), "") {
			t.Fatalf("got %q whole, and %q a byte at a time", got, again)
		}
	})
}

// BenchmarkHostileOutput has the sequences that cost the most for their length.
func BenchmarkHostileOutput(b *testing.B) {
	wide := strings.Repeat("x", 4000)
	for name, c := range map[string]struct{ start, repeated string }{
		"up and down":    {wide + "\n" + wide, "\x1b[A\x1b[B"},
		"far up":         {strings.Repeat("\n", 600), "\x1b[500A\x1b[500B"},
		"both ends":      {wide, "\rx\x1b[500Gx\rx"},
		"inserting":      {wide, "\r\x1b[@\x1b[P"},
		"many secrets":   {strings.Repeat(secret+" ", 130), "\rx" + strings.Repeat("\x1b[500C", 8) + "\bx"},
		"far down":       {"", strings.Repeat("\x1b[500B", 300) + strings.Repeat("\x1b7", 1000)},
		"clearing":       {"", "x\x1b[2J"},
		"jumping around": {"", "\x1b[500;500Hx\x1b[H"},
	} {
		b.Run(name, func(b *testing.B) {
			s := screen.New(redact.New(secret).Hidden)
			s.Write([]byte(c.start))
			chunk := []byte(strings.Repeat(c.repeated, 4096/len(c.repeated)))
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				s.Write(chunk)
			}
		})
	}
}

// TestAnyMixOfSequencesGivesValidText reaches the combinations that random bytes seldom spell.
func TestAnyMixOfSequencesGivesValidText(t *testing.T) {
	pieces := []string{"a", "日", "\u0301", "\t", "\n", "\r", "\b", " ", secret, "\x1b7", "\x1b8", "\x1bM", "\x1b[?1049h", "\xff", "\x00", strings.Repeat("é", 2500)}
	for _, last := range "ABCDEFGHJKLMPX@d" {
		pieces = append(pieces, "\x1b["+string(last), "\x1b[1"+string(last), "\x1b[3"+string(last), "\x1b[999"+string(last))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var output strings.Builder
		for range random.IntN(400) {
			output.WriteString(pieces[random.IntN(len(pieces)>>random.IntN(3))])
		}
		if got, _ := render(output.String(), 1+random.IntN(5000)); !utf8.ValidString(got) || strings.ContainsAny(got, "\x00\x1b\r\b") {
			t.Fatalf("got %.500q from %.500q", got, &output)
		}
	}
}
