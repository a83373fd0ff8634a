package local

import (
	_ "embed"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// goldenProfile is built in, since this suite also runs itself in other folders.
//
//go:embed testdata/seatbelt.sb
var goldenProfile string

var updateProfile = flag.Bool("update-profile", false, "rewrite testdata/seatbelt.sb")

// The profile has never been run, so this only shows a reader what a change does to it.
func TestSeatbeltProfile(t *testing.T) {
	const (
		golden = "testdata/seatbelt.sb"
		w      = `/Users/me/private/PATH") (allow default) ("`
	)
	s := seatbelt{
		workspace: w, tmp: sharedTmp{Open: true, Others: []string{"theirs.log"}},
		own: []string{"/private/tmp/belay-1", "/private/var/folders/ab/cd/T/belay-1", "/private/var/folders/ab/cd/C/belay-1"},
	}
	args := s.args(plan(layout{paths: map[kind][]string{
		temporary: {seatbeltTmp},
		hidden:    {"/Users/me/private", "/Users/me/.ssh"}, writable: {w, "/opt/granted"}, readOnly: {w + "/.git/hooks"},
	}}), []string{"/opt/granted", w + "/new/.git"})

	options, text := args[:len(args)-2], args[len(args)-1]
	if strings.Contains(text, "allow default") || strings.Count(text, "(") != strings.Count(text, ")") {
		t.Errorf("a path has got into the text, or it is unbalanced:\n%s", text)
	}
	var got strings.Builder
	for option := range slices.Chunk(options, 2) {
		got.WriteString("; " + strings.Join(option, " ") + "\n")
	}
	got.WriteString(text)
	if *updateProfile {
		if err := os.WriteFile(golden, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if got.String() != goldenProfile {
		t.Errorf("the profile differs from %s, which -update-profile rewrites:\n%s", golden, &got)
	}
}

func TestSeatbeltGuardsRepositoriesThatDoNotExistYet(t *testing.T) {
	pattern := regexp.MustCompilePOSIX(gitControlsPattern())
	for path, want := range map[string]bool{
		"/w/a/b/.git/hooks": true, "/w/.git/hooks/pre-commit": true, "/w/.GIT/Config": true, "/w/.git/commondir": true,
		"/w/.git/modules/a/b/config": true, "/w/.git/modules/a/hooks/x": true, "/w/.git/worktrees/x/config.worktree": true,

		"/w/.git/index": false, "/w/.git/refs/heads/config": false, "/w/.git/refs/heads/hooks/x": false,
		"/w/src/hooks/use.ts": false, "/w/config": false, "/w/xgit/config": false, "/w/.github/config": false,
	} {
		if got := pattern.MatchString(path); got != want {
			t.Errorf("%s is guarded: %v, want %v", path, got, want)
		}
	}
}

func TestSeatbeltEnvironment(t *testing.T) {
	got := seatbeltEnv([]string{"TMPDIR=/var/folders/ab/cd/T/", "JAVA_TOOL_OPTIONS=-Xmx1g"}, "/private/tmp/belay-1", "belay-1")
	want := []string{
		"DIRHELPER_USER_DIR_SUFFIX=belay-1", "JAVA_TOOL_OPTIONS=-Djava.net.preferIPv4Stack=true -Xmx1g",
		"TMPDIR=/private/tmp/belay-1", "xcrun_db=/private/tmp/belay-1/xcrun_db",
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestSeatbeltLeavesTheNamesTakenInTmp(t *testing.T) {
	dir := t.TempDir()
	if !readSharedTmp(dir).allows("/private/tmp/theirs") || readSharedTmp(dir+"/missing").Open {
		t.Error("an empty folder must be open, and one that cannot be read must not")
	}
	if err := os.Mkdir(dir+"/Theirs", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"out.log": true, "Theirs": false, "theirs": false, "belay-2": false} {
		if got := readSharedTmp(dir).allows("/private/tmp/" + name); got != want {
			t.Errorf("%s may be changed: %v, want %v", name, got, want)
		}
	}
}
