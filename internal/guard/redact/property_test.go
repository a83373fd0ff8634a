package redact_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/guard/redact"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// feed writes text in chunks of the given sizes, over and over.
func feed(s *redact.Stream, text string, sizes []int) string {
	var out strings.Builder
	for i := 0; text != ""; i++ {
		n := min(len(text), sizes[i%len(sizes)])
		out.WriteString(s.Write(text[:n]))
		text = text[n:]
	}
	return out.String() + s.Flush()
}

// checkText checks what holds for any text.
func checkText(t failer, r *redact.Redactor, text string, sizes []int) {
	t.Helper()
	masked := r.Text(text)
	if again := r.Text(masked); again != masked {
		t.Fatalf("masking %q twice\n got %q\nwant %q", text, again, masked)
	}
	if got := feed(r.Stream(), text, sizes); got != masked {
		t.Fatalf("stream of %q\n got %q\nwant %q", text, got, masked)
	}
	if utf8.ValidString(text) && !utf8.ValidString(masked) {
		t.Fatalf("a character of %q was split: %q", text, masked)
	}
	// With more text, the masks have to be put back one by one.
	for _, more := range []string{"", "!"} {
		got, err := r.Restore(masked+more, text)
		if err != nil && more != "" && redact.HasMask(text) {
			continue
		}
		if err != nil || got != text+more {
			t.Fatalf("Restore(%q)\n got %q, %v\nwant %q", masked+more, got, err, text+more)
		}
	}
	if r == redactor {
		wantNone(t, masked, held, awkward, short)
	}
}

// checkArguments checks what holds for any arguments.
func checkArguments(t failer, text string, sizes []int) {
	t.Helper()
	masked, _ := redactor.JSON([]byte(text))
	streamed := feed(redactor.ArgumentStream(), text, sizes)
	wantNone(t, string(masked)+" "+streamed, held, short)
	if !strings.Contains(streamed, "[secret") && streamed != text {
		t.Fatalf("stream of %q changed it to %q", text, streamed)
	}
	if !json.Valid([]byte(text)) {
		return
	}
	if !json.Valid(masked) {
		t.Fatalf("JSON(%s) is not JSON: %s", text, masked)
	}
	if again, secrets := redactor.JSON(masked); string(again) != string(masked) || secrets != nil {
		t.Fatalf("masking %s twice\n got %s %q\nwant %s", text, again, secrets, masked)
	}
}

func wantNone(t failer, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Fatalf("%q survives in %q", secret, text)
		}
	}
}

var fragments = slices.Concat(tokens, keyLines(100), []string{
	held, awkward, short, quoted(awkward), jwt, header, header + "\n", footer, mask(held), mask("x"), "[secret:", "[", "]",
	"Bearer ", "https://", "user:", "hunter22", "@", "sk-", "-", "_", ".", "=", "+", " ", "\n", "\r\n", "12\t", `\`, `\n`, "%3D", "é", "Word",
	`"`, `'`, `{"token":`, `"password":"`, "}", ",", `\u00e9`, `\ud83d`,
})

// texts are made of secrets and their surroundings, whole or cut.
var texts = rapid.Custom(func(t *rapid.T) string {
	var text string
	for range rapid.IntRange(0, 12).Draw(t, "fragments") {
		s := fragments[rapid.Uint64().Draw(t, "fragment")*2654435761%uint64(len(fragments))]
		switch cut := rapid.IntRange(0, len(s)).Draw(t, "cut"); rapid.IntRange(0, 7).Draw(t, "keep") {
		case 5:
			s = s[:cut]
		case 6:
			s = s[cut:]
		case 7:
			s = rapid.String().Draw(t, "any")
		}
		text += s
	}
	return text
})

var chunkSizes = rapid.SliceOfN(rapid.IntRange(1, 40), 1, 8)

func TestAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", header + "\n"}).Draw(t, "start") + texts.Draw(t, "text")
		sizes := chunkSizes.Draw(t, "sizes")
		checkText(t, redactor, text, sizes)
		checkArguments(t, text, sizes)
	})
}

func TestPlantedValuesNeverSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringN(12, 60, -1).Draw(t, "value")
		r := keyed(value)
		text := texts.Draw(t, "before") + value + texts.Draw(t, "after")
		checkText(t, r, text, chunkSizes.Draw(t, "sizes"))
		wantNone(t, r.Text(text), value)
	})
}

func TestJSONIsTextOfEachString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ToValidUTF8(texts.Draw(t, "text"), "?")
		password := "pw" + rapid.StringMatching(`[g-z"\\é]{4,20}`).Draw(t, "password")
		in := `{"password":` + quoted(password) + `,"text":` + quoted(text) + `}`
		sizes := chunkSizes.Draw(t, "sizes")
		checkArguments(t, in, sizes)

		// A stream also masks a prefix that is long only when escaped, and these have none.
		r := keyed(held, short)
		masked, _ := r.JSON([]byte(in))
		for _, out := range []string{string(masked), feed(r.ArgumentStream(), in, sizes)} {
			var got struct{ Password, Text string }
			if err := json.Unmarshal([]byte(out), &got); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if want := r.Text(text); got.Text != want || got.Password != "[secret]" && got.Password != mask(password) {
				t.Fatalf("got %q, want the text %q", got, want)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	for _, s := range fragments {
		f.Add(s+" https://a:hunter22@b", uint8(0))
		f.Add(header+"\n"+keyLines(48)[0]+"\n"+s, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) { checkText(t, redactor, text, []int{int(size) + 1}) })
}

func FuzzArguments(f *testing.F) {
	for _, s := range fragments {
		f.Add(`{"a":`+quoted(s)+`,"token":[1,{"b":"c"}]}`, uint8(0))
		f.Add(s, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) { checkArguments(t, text, []int{int(size) + 1}) })
}
