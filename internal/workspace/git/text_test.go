package git_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/git/gittest"
)

func TestRevertStash(t *testing.T) {
	const log, stash = ".git/logs/refs/stash", `stash() { echo $1 >a; git stash -qm $1; }; `
	f := gittest.New(t, stash+"git init -q; commit a; stash one; stash two; stash three; stash four")
	before := f.Read(log)
	f.Run(stash + "git stash drop -q stash@{1}; git stash drop -q stash@{2}; stash agent")
	after := f.Read(log)
	f.Run(stash + "git stash drop -q stash@{1}; stash mine")
	merged, top := git.RevertStash(f.Read(log), before, after)
	f.Write(log, merged)
	f.Write(".git/refs/stash", []byte(top+"\n"))
	f.Want("git stash list --format=%gs 2>&1 | cut -d' ' -f3 | xargs; git show stash@{3}:a 2>&1", "mine three two one\none")

	merged, top = git.RevertStash(before, nil, before)
	if merged != nil || top != "" {
		t.Errorf("an emptied stash is %q, %q", merged, top)
	}
	merged, _ = git.RevertStash(nil, before, nil)
	equal(t, "a stash that was cleared", merged, before)
}

func TestRevertConfig(t *testing.T) {
	const start = "# mine\n[core]\n\tbare = false ; why\n[remote \"o\"]\n\turl = u\n\tfetch = a\n[alias] x = \"one \\\n two\"\n"
	for name, c := range map[string]struct{ agent, person, conflicts string }{
		"a new section":          {"git config branch.B.remote o", "git config user.name me", ""},
		"a shared section":       {"git config user.email a", "git config user.name me", ""},
		"a changed value":        {"git config core.bare true", "git config user.name me", ""},
		"a removed section":      {"git config --remove-section remote.o", "git config user.name me", ""},
		"a removed key":          {"git config --unset remote.o.url", "git config user.name me", ""},
		"a renamed section":      {"git config --rename-section remote.o remote.O", "git config user.name me", ""},
		"values added by both":   {"git config --add remote.o.fetch b", "git config --add remote.o.fetch c", ""},
		"a value of two lines":   {"git config alias.x y", "git config user.name me", ""},
		"a value set by both":    {"git config remote.o.url a", "git config remote.o.url b", "remote.o.url"},
		"a value set after loss": {"git config --unset remote.o.fetch", "git config remote.o.fetch b", "remote.o.fetch"},
	} {
		t.Run(name, func(t *testing.T) {
			f := gittest.New(t, "")
			edit := func(text []byte, script string) []byte {
				f.Write("config", text)
				f.Run("export GIT_CONFIG=config; " + script)
				return f.Read("config")
			}
			want := edit([]byte(start), c.person)
			wantList := f.Run("git config -f config --list")
			after := edit([]byte(start), c.agent)
			merged, conflicts := git.RevertConfig(edit(after, c.person), []byte(start), after)
			equal(t, "conflicts", strings.Join(conflicts, " "), c.conflicts)
			f.Write("config", merged)
			f.Want("git config -f config --list", wantList)
			if !strings.Contains(c.agent, "alias") { // Git itself moves that key to a line of its own.
				equal(t, "the text", string(merged), string(want))
			}
			again, _ := git.RevertConfig(merged, []byte(start), after)
			equal(t, "a second revert", string(again), string(merged))
		})
	}
}

func TestPackedRefs(t *testing.T) {
	f := gittest.New(t, "git init -q; commit a; git tag -am m one; git tag -am m two; git pack-refs --all")
	refs := git.PackedRefs(f.Read(".git/packed-refs"))
	equal(t, "the number of refs", len(refs), 3)
	equal(t, "a tag", refs["refs/tags/one"], f.Run("git rev-parse one"))
	without := git.WithoutPackedRefs(f.Read(".git/packed-refs"), []string{"refs/tags/one"})
	f.Run("git tag -d one")
	equal(t, "the file", string(without), string(f.Read(".git/packed-refs")))
}

func TestValidRefAgreesWithGit(t *testing.T) {
	f := gittest.New(t, "")
	for _, name := range []string{"a", "a/b", "é", "@", "-", "a.b", "a./b", "", "a/", "/a", ".a", "a/.b", "a.", "a..b", "a.lock", "a.lock/b", "a b", "a~", "a^", "a:", "a?", "a*", "a[", `a\`, "a@{", "a\x7f", "a\n"} {
		want := f.Run("git check-ref-format 'refs/"+name+"' && echo valid || :") == "valid"
		equal(t, name, git.ValidRef("refs/"+name), want)
	}
	equal(t, "a name outside refs", git.ValidRef("hooks/a"), false)
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte("[a]\nb=1\nb=2\n#c\n[e] f"), []byte("[a \"x\\\"\"] b = \"1\\\n\" ;c\n"), []byte("\ufeff[a]\r\nb=1"))
	f.Fuzz(func(t *testing.T, now, before, after []byte) {
		git.RevertConfig(now, before, after)
		if merged, conflicts := git.RevertConfig(now, before, before); string(merged) != string(now) || conflicts != nil {
			t.Errorf("reverting no change gave %q, %q", merged, conflicts)
		}
	})
}

func FuzzStash(f *testing.F) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 40)
	f.Add([]byte(a+" "+b+" x\n"), []byte(b+" "+a+" y\n"+a+" "+a+" z\n"), []byte(a+" "+b+" x"))
	f.Fuzz(func(t *testing.T, now, before, after []byte) {
		merged, top := git.RevertStash(now, before, after)
		if _, again := git.RevertStash(merged, nil, nil); again != top {
			t.Errorf("the top of %q is %q, not %q", merged, again, top)
		}
	})
}

func FuzzPackedRefs(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add([]byte("# pack-refs with: peeled sorted \n"+id+" refs/tags/a\n^"+id+"\n"+id+" refs/tags/b\n"), "refs/tags/a")
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		want := git.PackedRefs(data)
		delete(want, name)
		equal(t, "the refs", git.PackedRefs(git.WithoutPackedRefs(data, []string{name})), want)
	})
}

func FuzzState(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add([]byte("ref: refs/heads/a\n"), []byte(id+" refs/heads/a\n"), "refs/tags/b", []byte(id))
	f.Fuzz(func(t *testing.T, head, packed []byte, name string, data []byte) {
		state, _ := git.ParseState(map[string]git.File{"HEAD": {Data: head}, "packed-refs": {Data: packed}, name: {Data: data}})
		for name := range state.Refs {
			if !git.ValidRef(name) && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != "" {
				t.Errorf("the state holds %q", name)
			}
		}
	})
}
