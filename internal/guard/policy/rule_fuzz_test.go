package policy

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/guard/policy/script"
	"github.com/belay/belay/internal/sandbox"
)

// FuzzRule requires that a rule, as a verdict quotes it, is the same rule, and that no glob leads out of its base.
func FuzzRule(f *testing.F) {
	for _, text := range []string{"mcp__{a,b}*", " bash(git 'push' :*)", "read(~/a/**/[b-c]/)", "edit(../*/..)", "host_port(80)", "network"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRule(Deny, text, "")
		if err != nil {
			return
		}
		if again, err := ParseRule(Deny, r.text, ""); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
		if slices.Contains(strings.Split(r.pattern, "/"), "..") || r.kind == commandRule && len(r.words) == 0 {
			t.Fatalf("%+v would match nothing, or everything", r)
		}
	})
}

// FuzzWords has the shell parser read back what was quoted for a shell.
func FuzzWords(f *testing.F) {
	f.Add("it's $a", "*\\\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		want := []string{"echo", a, b}
		got, ok := script.Words(sandbox.Words(want...))
		refusable := strings.ContainsAny(a+b, "\x00\r") || strings.Contains(a+" "+b, "$\\\n") || !utf8.ValidString(a+" "+b)
		if ok && !slices.Equal(got, want) || !ok && !refusable {
			t.Fatalf("got %q, %v", got, ok)
		}
	})
}
