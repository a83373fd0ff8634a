package replica

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/sandbox/listing"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// side reads words such as folder/, file=content, link@target and ignored!.
func side(text string) files {
	f := files{}
	for word := range strings.FieldsSeq(text) {
		if name, content, ok := strings.Cut(word, "="); ok {
			f[name] = checkpoint.Entry{Kind: checkpoint.File, Hash: checkpoint.Hash{content[0]}}
		} else if name, target, ok := strings.Cut(word, "@"); ok {
			f[name] = checkpoint.Entry{Kind: checkpoint.Link, Text: target}
		} else if name, ok := strings.CutSuffix(word, "!"); ok {
			f[name] = checkpoint.Entry{Kind: checkpoint.Ignored}
		} else {
			f[strings.TrimSuffix(word, "/")] = checkpoint.Entry{Kind: checkpoint.Folder}
		}
	}
	return f
}

func with(f files, changes []checkpoint.Change) files {
	f = maps.Clone(f)
	for _, c := range changes {
		f.put(c.Path, c.After)
	}
	return f
}

func TestIncoming(t *testing.T) {
	for name, c := range map[string]struct{ base, here, there, want, refused string }{
		"each side's own":            {"a=1 b=1 c=1", "a=2 b=1 c=1", "a=1 b=3 d/ d/e=3", "a=2 b=3 d/ d/e=3", ""},
		"the same on both":           {"a=1", "a=2", "a=2", "a=2", ""},
		"the person wins":            {"a=1 b=1 c=1", "a=2 b=2 n=2", "a=3 c=3 n=3", "a=2 b=2 n=2", "a b c n"},
		"a folder that is needed":    {"d/ d/a=1", "d/ d/a=1 d/b=2", "", "d/ d/b=2", ""},
		"a file in its place":        {"d/ d/a=1", "d/ d/a=1 d/b=2", "d=3", "d/ d/b=2", "d"},
		"a folder that has gone":     {"d/", "", "d/ d/e/ d/e/a=3", "", "d/e d/e/a"},
		"never through a link":       {"", "d@.git", "d/ d/config=3", "d@.git", "d d/config"},
		"a link for a folder":        {"d/ d/a=1", "d/ d/a=1", "d@x", "d@x", ""},
		"protected":                  {"p/ p/a=1", "p/ p/a=1", "p/ p/b=3", "p/ p/a=1", "p/a p/b"},
		"out of sight is not gone":   {"d/ d/a=1", "d/ d/a=1", "d!", "d/ d/a=1", ""},
		"left out here":              {"d!", "d!", "d/ d/a=3", "d!", ""},
		"a repository stays in situ": {"d/ d/.git! d/a=1", "d/ d/.git! d/a=1", "", "d/ d/.git!", ""},
	} {
		changes, refused := incoming(side(c.base), side(c.here), side(c.there), func(path string) bool { return path[0] == 'p' })
		if got := with(side(c.here), changes); !maps.Equal(got, side(c.want)) || strings.Join(refused, " ") != c.refused {
			t.Errorf("%s: got %v, and refused %q", name, slices.Sorted(maps.Keys(got)), refused)
		}
	}
}

func TestAnEditToWhatWasOutOfSightIsStillThePersons(t *testing.T) {
	base, here := side("a=1"), side("a=2")
	updateBase(base, here, side("a!"))
	if changes, _ := incoming(base, here, side("a=3"), func(string) bool { return false }); len(changes) > 0 {
		t.Errorf("it would make %v", changes)
	}
}

func anySide(t *rapid.T) files {
	var words []string
	var fill func(dir string, depth int)
	fill = func(dir string, depth int) {
		for _, name := range []string{"a", "a-b"} {
			kind := rapid.SampledFrom([]string{"/", "/", "=1", "=2", "@x", "!", ""}).Draw(t, dir+name)
			if kind != "" {
				words = append(words, dir+name+kind)
			}
			if kind == "/" && depth < 2 {
				fill(dir+name+"/", depth+1)
			}
		}
	}
	fill("", 0)
	return side(strings.Join(words, " "))
}

func TestIncomingKeepsATreeAndThePersonsChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, here, there := anySide(t), anySide(t), anySide(t)
		changes, _ := incoming(base, here, there, func(string) bool { return false })
		for _, c := range changes {
			if here[c.Path] != base[c.Path] || c.Before != here[c.Path] {
				t.Fatalf("%s is overwritten", c.Path)
			}
		}
		result := with(here, changes)
		for path := range result {
			if dir := checkpoint.Parent(path); dir != "" && result[dir].Kind != checkpoint.Folder {
				t.Fatalf("%s is in no folder", path)
			}
		}
	})
}

func listed(kind, path string, size int) string {
	return fmt.Sprintf("%s 4755 %d 1 1.5 1.5\x00%s\x00\x00", kind, size, path)
}

func TestAListingIsNotTrusted(t *testing.T) {
	for _, data := range []string{listed("f", "../x", 1), listed("f", "/x", 1), listed("f", "./a/../../x", 1), listed("f", "a//b", 1), listed("f", "a", -1), "f 644\x00"} {
		if _, err := listing.Parse([]byte(data)); err == nil {
			t.Errorf("%q was taken", data)
		}
	}
	compare := func(data string) (files, []listing.Entry, error) {
		entries, err := listing.Parse([]byte(data))
		if err != nil {
			t.Fatal(err)
		}
		there, _, stale, err := (&remote{}).compare(entries, nil)
		return there, stale, err
	}
	there, stale, _ := compare(listed("l", "./l", 1) + listed("d", "./l", 1) + listed("f", "./l/x", 1) + listed("f", "./no/x", 1) +
		listed("f", "./big", checkpoint.MaxFile+1) + listed("f", "./ok", 1))
	if len(there) != 3 || there["l"].Kind != checkpoint.Link || len(stale) != 1 || stale[0].Mode() != 0o755 {
		t.Errorf("it holds %v, and would fetch %v", there, stale)
	}
	var many strings.Builder
	for i := range 65 {
		many.WriteString(listed("f", fmt.Sprint(i), checkpoint.MaxFile))
	}
	if _, _, err := compare(many.String()); err == nil {
		t.Error("it would fetch over 1 GiB")
	}
}
