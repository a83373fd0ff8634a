package git_test

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/git/gittest"
)

// gitsKeys lists the keys that git finds in a config. If it refuses the text, they are those before the fault.
func gitsKeys(text string) (keys []string, accepted bool) {
	cmd := exec.Command("git", "config", "--file", "-", "--list", "--name-only", "-z")
	cmd.Env, cmd.Stdin = gittest.Env(), strings.NewReader(text)
	out, err := cmd.Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), err == nil
}

func keysOf(settings []git.Setting) (keys []string) {
	for _, s := range settings {
		keys = append(keys, s.Key)
	}
	return keys
}

func TestSettingsOfAFileAsPeopleSaveIt(t *testing.T) {
	const text = "\ufeff# mine\r\n[Core] bare\r\n\tHooksPath = \"a b\" ; why\r\n[remote \"O\\\"x\"]\r\nurl = a\\\r\nb\r\n[branch.Main]\nremote=\n"
	got, err := git.Settings([]byte(text))
	want := []git.Setting{
		{Key: "core.bare", Value: "true"}, {Key: "core.hookspath", Value: "a b"},
		{Key: `remote.O"x.url`, Value: "ab"}, {Key: "branch.main.remote"},
	}
	if keys, _ := gitsKeys(text); err != nil || !slices.Equal(got, want) || !slices.Equal(keys, keysOf(want)) {
		t.Errorf("got %q, %v; want %q, with git's keys %q", got, err, want, keys)
	}
}

func TestGitFindsNoKeyThatSettingsMisses(t *testing.T) {
	parts := []string{"[a]", "[b \"c\"]", "[d.E]", "k", "m = v", "n=\"q", "\n", "\n", "\n", "\n", "\r\n", "\r", " ", "\t", "\\", "\\\n", "\"", "#", ";", "=", "[", "]", "\x00", "\v", "\ufeff"}
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for accepted < 300 {
		text := "[s]\n"
		for range 2 + random.IntN(10) {
			text += parts[random.IntN(len(parts))]
		}
		settings, err := git.Settings([]byte(text))
		if err != nil {
			continue
		}
		accepted++
		ours := keysOf(settings)
		theirs, whole := gitsKeys(text)
		if len(theirs) > len(ours) || !slices.Equal(theirs, ours[:len(theirs)]) || whole && len(theirs) != len(ours) {
			t.Errorf("%q has the keys %q, and for git %q", text, ours, theirs)
		}
	}
}

func TestKeepSettings(t *testing.T) {
	onlyUser := func(s git.Setting) bool { return strings.HasPrefix(s.Key, "user.") }
	for text, want := range map[string]string{
		"# a\n[user]\n\tname = b\n[core] pager = c\\\nd\n[user]\nemail = e": "# a\n[user]\n\tname = b\n[core][user]\nemail = e",
		"[user]\nname = b\n!!\n":    "[user]\nname = b\n",
		"[user \"a\x00\"]\nb = c\n": "",
	} {
		if got := string(git.KeepSettings([]byte(text), onlyUser)); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
