package skill

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func FuzzParse(f *testing.F) {
	f.Add("---\nname: a b\ndescription: >\n  one: two\n  three\ndisable_model_invocation: yes\n---\n# Body\n")
	f.Add(" ---\r name: 'a'b'\r ---\rtext")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parse(text, "folder")
		if err != nil {
			if at, ok := errors.AsType[lineError](err); !ok || at.line < 1 || at.line > 1+strings.Count(text, "\n")+strings.Count(text, "\r") {
				t.Fatalf("%#v names no line of the file", err)
			}
			return
		}
		if s.Name == "" || utf8.RuneCountInString(s.Name) > maxName || strings.ContainsAny(s.Name, "<>\" \n") ||
			s.Description == "" || utf8.RuneCountInString(s.Description) > maxDescription || strings.ContainsAny(s.Description, "\n\x1b") {
			t.Fatalf("%+v cannot stand in the prompt's list", s)
		}
	})
}

// FuzzDescription reads back whatever a YAML library writes.
func FuzzDescription(f *testing.F) {
	for _, text := range []string{"a: b # c", "one\n---\nname: two\n", `"it's"`, "# a\n# b", "\n a\nb"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		front, err := yaml.Marshal(map[string]string{"description": text})
		var back map[string]string
		if err != nil || !utf8.ValidString(text) || oneLine(text) == "" || yaml.Unmarshal(front, &back) != nil || back["description"] != text {
			t.Skip()
		}
		s, err := parse("---\n"+string(front)+"---\nbody", "folder")
		if want := shorten(oneLine(text), maxDescription); err != nil || s.Description != want || s.Body != "body" {
			t.Fatalf("%q gave %+v, %v; want %q", front, s, err, want)
		}
	})
}
