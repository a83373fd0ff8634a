package files_test

import (
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

func TestTextIsFoundAndKeptInEitherUnicodeForm(t *testing.T) {
	for _, word := range []string{"caf\u00e9", "\ud55c\uae00", "\u30ac\u30a4\u30c9"} {
		stored := norm.NFD.String(word)
		w := newWorkspace(t, tree{"mac": stored + " one\r\n", "other": word + " two\n", "both": word + "\n" + stored + "\n"})
		holds := func(name, want string) {
			t.Helper()
			if got := w.get(name); got != want {
				t.Errorf("%s holds %+q, want %+q", name, got, want)
			}
		}
		for _, pattern := range []string{word, stored, "(?i)^" + strings.ToUpper(word) + ` \w+$`} {
			if got := w.ok("grep", args{"pattern": pattern}); !strings.Contains(got, "mac:1:") || !strings.Contains(got, "other:1:") {
				t.Errorf("%+q found %+q", pattern, got)
			}
		}

		w.ok("edit", args{"path": "mac", "old_text": word + " one", "new_text": word + " 1"})
		holds("mac", stored+" 1\r\n")
		w.ok("write", args{"path": "mac", "content": word + " 1\nmore\n"})
		holds("mac", stored+" 1\r\nmore\r\n")

		everywhere := args{"path": "both", "old_text": word, "new_text": "x", "replace_all": true}
		if got := w.ok("edit", everywhere); !strings.Contains(got, "repeat this edit") {
			t.Errorf("an edit that left a place gave %q", got)
		}
		w.ok("edit", everywhere)
		holds("both", "x\nx\n")
	}
}

func TestAnEditShowsTheCharactersThatCannotBeSeen(t *testing.T) {
	w := newWorkspace(t, tree{"f": "const name\u200b = 1\n"})
	w.fails("edit", args{"path": "f", "old_text": "const name = 1", "new_text": "const name = 2"}, `const name\u200b = 1`)
	w.put("g", "const caf\u00e9 = 12\n")
	w.fails("edit", args{"path": "g", "old_text": "const caf\u00e9 = 1\n", "new_text": ""}, "const caf\u00e9 = 12")
}
