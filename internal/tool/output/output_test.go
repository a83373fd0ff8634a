package output

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/guard/redact"
)

const secret = "correct-horse-battery-staple"

func newFolder(t testing.TB) *Folder {
	dir := filepath.Join(t.TempDir(), "output")
	return &Folder{Dir: dir, Seen: dir}
}

func fixed(r *redact.Redactor) Masks { return func(...string) *redact.Redactor { return r } }

// named reads the file that a result names.
func named(t *testing.T, result string) string {
	t.Helper()
	data, err := os.ReadFile(regexp.MustCompile(`/\S+\.txt`).FindString(result))
	if err != nil {
		t.Fatalf("%v, from %.200q", err, result)
	}
	return string(data)
}

func TestShortOutputTouchesNoFile(t *testing.T) {
	folder := newFolder(t)
	c := NewCollector(folder, fixed(redact.New()))
	short := strings.Repeat("x", MaxShown)
	fmt.Fprint(c, short)
	if got := c.Take(true); got != short || folder.Cut("short", 5) != "short" {
		t.Errorf("got %d bytes", len(got))
	}
	if _, err := os.Stat(folder.Dir); !os.IsNotExist(err) {
		t.Errorf("the folder: %v", err)
	}
}

func TestTheFileIsRenderedAndMasked(t *testing.T) {
	r := redact.New(secret)
	c := NewCollector(newFolder(t), fixed(r))
	filler := strings.Repeat("日本語\n", 20_000)
	fmt.Fprint(c, filler+"0%\r"+secret[:9]+"\x1b[1m")
	fmt.Fprint(c, secret[9:]+"\n"+filler)
	result := c.Take(true)
	if named(t, result) != filler+r.Text(secret)+"\n"+filler || len(result) > MaxShown+500 {
		t.Errorf("the file is wrong, or the result is, with %d bytes", len(result))
	}
	head, _, _ := strings.Cut(result, "\n[...")
	if want := fmt.Sprintf("from line %d)", strings.Count(head, "\n")+1); !strings.Contains(result, want) {
		t.Errorf("the note lacks %q", want)
	}
}

func TestASecretThatIsLearnedLateIsMaskedInTheFile(t *testing.T) {
	r := redact.New()
	folder := newFolder(t)
	c := NewCollector(folder, func(...string) *redact.Redactor { return r })
	filler := strings.Repeat("line\n", 50_000)
	fmt.Fprint(c, filler+secret+"\n"+filler)
	r = r.With(secret)
	if named(t, c.Take(true)) != filler+r.Text(secret)+"\n"+filler {
		t.Error("the file is wrong")
	}
	if entries, _ := os.ReadDir(folder.Dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestASecretThatATakeSplitsIsMasked(t *testing.T) {
	r := redact.New(secret)
	c := NewCollector(nil, fixed(r))
	fmt.Fprint(c, "key: "+secret[:10])
	first := c.Take(false)
	fmt.Fprint(c, secret[10:])
	if got := first + c.Take(true); got != "key: "+r.Text(secret) {
		t.Errorf("got %q", got)
	}
}

func TestNoCutFallsInsideACharacter(t *testing.T) {
	for lead := range 4 {
		got := newFolder(t).Cut(strings.Repeat("x", lead)+strings.Repeat("😀", 100)+strings.Repeat("x", lead), 64)
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\uFFFD<") {
			t.Errorf("got %q", got)
		}
	}
}

func TestTheSameOutputGivesTheSameResult(t *testing.T) {
	folder, text := newFolder(t), strings.Repeat("line\n", 100)
	if first, second := folder.Cut(text, 64), folder.Cut(text, 64); first != second || named(t, second) != text || folder.size != 500 {
		t.Errorf("got %q, then %q, and %d bytes are counted", first, second, folder.size)
	}
}

func TestAFileIsBoundedAndTheOldestMakeRoom(t *testing.T) {
	folder := newFolder(t)
	old := filepath.Join(folder.Dir, "old.txt")
	if os.Mkdir(folder.Dir, 0o700) != nil || os.WriteFile(old, nil, 0o600) != nil || os.Truncate(old, maxSession-100) != nil {
		t.Fatal("cannot make an earlier owner's file")
	}
	result := folder.Cut("x"+strings.Repeat("é", maxFile/2)+"end", 64)
	if kept := named(t, result); len(kept) != maxFile-1 || !utf8.ValidString(kept) {
		t.Errorf("%d bytes were kept", len(kept))
	}
	if !strings.Contains(result, "not kept: a file takes at most 32 MiB") || !strings.HasSuffix(result, "end") {
		t.Errorf("got %q", result)
	}
	if _, err := os.Stat(old); !os.IsNotExist(err) {
		t.Errorf("the old file: %v", err)
	}
}

func TestAFileThatCannotBeMadeIsNotNamed(t *testing.T) {
	folder := &Folder{Dir: os.DevNull + "/output"}
	if got := folder.Cut(strings.Repeat("x", 100), 64); !strings.Contains(got, "could not be kept: mkdir") {
		t.Errorf("got %q", got)
	}
}

// BenchmarkCollect has no folder, so it is the speed past the size of a file. The masking alone is for comparison.
func BenchmarkCollect(b *testing.B) {
	r := redact.New(secret)
	for _, c := range []struct{ name, line string }{
		{"plain", strings.Repeat("x", 99) + "\n"},
		{"log", "ok  \tgithub.com/example/project/internal/store\t0.012s\n"},
		{"japanese", "日本語の出力です。\n"},
		{"colours", "\x1b[32m✓\x1b[0m renders a list \x1b[2m(3 ms)\x1b[0m\n"},
		{"bar", "\r\x1b[2K[=========>          ] 50% 12.3 MB/s"},
		{"binary", "\x00\x01\xfe\xffELF"},
	} {
		chunk := []byte(strings.Repeat(c.line, 64<<10/len(c.line)))
		b.Run(c.name, func(b *testing.B) {
			collector := NewCollector(nil, fixed(r))
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, _ = collector.Write(chunk)
			}
		})
		if c.name == "plain" || c.name == "log" {
			b.Run(c.name+", masking alone", func(b *testing.B) {
				masking := r.Stream()
				b.SetBytes(int64(len(chunk)))
				for b.Loop() {
					masking.Write(string(chunk))
				}
			})
		}
	}
	b.Run("a short call", func(b *testing.B) {
		for b.Loop() {
			collector := NewCollector(nil, fixed(r))
			_, _ = collector.Write([]byte("ok\n"))
			collector.Take(true)
		}
	})
}
