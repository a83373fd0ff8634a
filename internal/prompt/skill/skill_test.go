package skill

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/tool"
)

func find(t *testing.T, name, content string) Entry {
	t.Helper()
	dir := t.TempDir()
	files, err := local.New(local.Options{Dir: dir})
	if err = errors.Join(err, os.CopyFS(dir, fstest.MapFS{"pdf/" + name: {Data: []byte(content)}})); err != nil {
		t.Fatal(err)
	}
	entries := Find(files, []Place{{Dir: dir}}, func() []string { return nil })
	if len(entries) != 1 {
		t.Fatalf("found %v in %q", entries, content)
	}
	return entries[0]
}

func TestFilesLoadAsPeopleWriteThem(t *testing.T) {
	const description = `Use when: "forms" fail, as in #12`
	const clean = "---\nname: pdf\ndescription: " + description + "\n---\nSteps\n"
	front := func(text string) string { return "---\n" + text + "\n---\nSteps" }
	for _, content := range []string{
		clean,
		"\xef\xbb\xbf" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"\n \n" + strings.ReplaceAll(clean, "\n", " \t\n"),
		front("description: >-\n  Use when: \"forms\"\n\n  fail, as in #12\nname: 'pdf' # short"),
		front("description: |\n\tUse when: \"forms\"\n\tfail, as in #12"),
		front("Description:\n  Use when: \"forms\"\n  fail, as in #12"),
		front(`description: "Use when: \"forms\" fail, as in \u002312"`),
		front(`description: "` + description + `"`),
		front("# note\nhint: [a] [b\nmetadata:\n\tname: other\ndescription:\t" + description + "\ntools:\n- Read"),
	} {
		if e := find(t, "skill.md", content); e.Err != nil || e.Name != "pdf" || e.Description != description || e.Body != "Steps" {
			t.Errorf("%q gave %+v", content, e)
		}
	}
	if e := find(t, "SKILL.md", "# Fill forms\nSteps"); e.Name != "pdf" || e.Description != "Fill forms" {
		t.Errorf("without front matter: %+v", e)
	}
}

func TestAFileThatCannotLoadSaysWhereAndWhy(t *testing.T) {
	for content, want := range map[string]string{
		"":                           ":1: it has neither",
		"\n---\nname: pdf\n":         ":2: the front matter",
		"---\n\nname: <x>\n---\ngo":  ":3: the name",
		"a\nb\x00":                   ":2: it is not text",
		strings.Repeat("a", 300<<10): ": it is over 256 KiB",
		"---\ndisable-model-invocation: maybe\n---\ngo": ":2: disable-model-invocation",
	} {
		if got := find(t, "SKILL.md", content).Problem(); !strings.Contains(got, filepath.Join("pdf", "SKILL.md")+want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheListKeepsToItsBudget(t *testing.T) {
	for n, want := range map[int]string{10: "- s009: ", 100: "- s099: ", 500: "more were left out"} {
		var set Set
		for i := range n {
			set.Skills = append(set.Skills, Skill{Name: fmt.Sprintf("s%03d", i), Description: strings.Repeat("é", 500)})
		}
		text, warning := set.Listing()
		if len(text) > budget+200 || !strings.Contains(text, want) || (warning == "") != (n == 10) {
			t.Errorf("%d skills: %d bytes, warning %q", n, len(text), warning)
		}
	}
}

func TestALongSkillComesInPagesAndNeedsNoDisk(t *testing.T) {
	set := Set{Cache: t.TempDir(), Skills: []Skill{{Name: "s", Body: strings.Repeat("é", 50_000), Files: fstest.MapFS{"a/b.txt": {Data: []byte("hi")}}}}}
	var all string
	for offset, more := 0, true; more; {
		action, err := set.Tools(nil)[0].Prepare(fmt.Appendf(nil, `{"name":"s","offset":%d}`, offset))
		if err != nil {
			t.Fatal(err)
		}
		result, err := action.Run(t.Context(), tool.Call{})
		if err != nil || len(result.Text) > tool.MaxText {
			t.Fatalf("%d bytes, %v", len(result.Text), err)
		}
		text, rest, _ := strings.Cut(result.Text, "Go on with offset ")
		_, err = fmt.Sscanf(rest, "%d", &offset)
		all, more = all+text, err == nil
	}
	copies, _ := filepath.Glob(filepath.Join(set.Cache, "*", "a", "b.txt"))
	if n := strings.Count(all, "é"); n != 50_000 || len(copies) != 1 {
		t.Errorf("%d characters, copies %v", n, copies)
	}
}
