package tui

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/session"
)

func TestKeysTypedAsAnApprovalAppearsDoNotAnswerIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t.Context(), Options{}, new(sync.WaitGroup))
		a.t.State.Turn.Open, a.standing.Approvals = true, []session.ApprovalRequested{{Approval: "ap", Tool: "bash"}}
		one := tea.KeyPressMsg{Code: '1', Text: "1"}
		wait := func(timer tea.Cmd) { timer().(then)() }
		latest := func() tea.Cmd { return a.screen.due[len(a.screen.due)-1] }

		a.ask()
		first := latest()
		a.key(tea.KeyPressMsg{Code: tea.KeyEnter})
		wait(first)
		a.key(one) // Its time is up, but a key came meanwhile.
		if a.answered["ap"] || a.editor.Text() != "" {
			t.Fatalf("answered: %t; typed: %q", a.answered["ap"], a.editor.Text())
		}
		wait(latest())
		if a.key(one); !a.answered["ap"] {
			t.Error("a key after a pause did not answer")
		}
	})
}

func TestImagesInAPrompt(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.png", "b c.JPG", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{
		"what is in @a.png? and (@a.png)":      "a.png",
		`@"b c.JPG" and @~/a.png`:              "b c.JPG,a.png",
		dir + `/b\ c.JPG`:                      "b c.JPG",
		"see '" + dir + "/b c.JPG'":            "b c.JPG",
		"a.png, me@a.png, @notes.txt @new.png": "",
	} {
		images, err := imagesIn(text, dir, dir)
		var got []string
		for _, image := range images {
			got = append(got, string(image.Data))
		}
		if err != nil || strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, %v; want %s", text, got, err, want)
		}
	}
}
