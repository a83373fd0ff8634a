package local

import (
	"os/user"
	"slices"
	"strings"
	"testing"
)

func TestPlan(t *testing.T) {
	for name, c := range map[string]struct {
		paths map[kind][]string
		links []string
		want  []mount
	}{
		"what changes nothing is left out": {
			paths: map[kind][]string{
				temporary: {"/tmp"}, writable: {"/w", "/w/cache", "/w2"}, readOnly: {"/etc"}, shown: {"/usr"},
				hidden: {"/tmp/h", "/h", "/h/h"},
			},
			want: []mount{{Path: "/h", Kind: hidden}, {Path: "/tmp", Kind: temporary}, {Path: "/w", Kind: writable}, {Path: "/w2", Kind: writable}},
		},
		"the way to a guard is pinned": {
			paths: map[kind][]string{writable: {"/w"}, hidden: {"/w/a/b/h"}, readOnly: {"/w/a/r"}},
			links: []string{"/w/link", "/elsewhere"},
			want: []mount{
				{Path: "/w", Kind: writable}, {Path: "/w/a", Kind: pinned}, {Path: "/w/a/b", Kind: pinned},
				{Path: "/w/a/b/h", Kind: hidden}, {Path: "/w/a/r", Kind: readOnly}, {Path: "/w/link", Kind: pinned},
			},
		},
		"a hidden folder leads to a workspace": {
			paths: map[kind][]string{hidden: {"/h", "/h/x/w/h"}, writable: {"/h/x/w"}},
			want:  []mount{{Path: "/h", Kind: hidden, Parent: true}, {Path: "/h/x/w", Kind: writable}, {Path: "/h/x/w/h", Kind: hidden}},
		},
		"the stricter wins": {
			paths: map[kind][]string{writable: {"/w", "/w/r", "/h"}, readOnly: {"/w/r"}, shown: {"/h"}, hidden: {"/h"}},
			want:  []mount{{Path: "/h", Kind: hidden}, {Path: "/w", Kind: writable}, {Path: "/w/r", Kind: readOnly}},
		},
	} {
		if got := plan(layout{paths: c.paths, links: c.links}); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, c.want)
		}
	}
}

func TestTheAccountsHomeIsGuardedBesideHOME(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	got := newBounds("/w", []string{"HOME=/elsewhere"}, nil).credentials
	if !slices.Contains(got, "/elsewhere/.ssh") || !slices.Contains(got, strings.TrimSuffix(account.HomeDir, "/")+"/.ssh") {
		t.Errorf("got %q", got)
	}
}

func TestSeatbeltProfile(t *testing.T) {
	const w = `/h/PATH") (allow default) ("`
	args := seatbeltArgs(plan(layout{paths: map[kind][]string{
		hidden: {"/h", "/key"}, writable: {w}, readOnly: {w + "/.git/hooks"},
	}}))
	want := []string{
		"-D", "P0=/h", "-D", "P1=" + w, "-D", "P2=" + w + "/.git", "-D", "P3=" + w + "/.git/hooks", "-D", "P4=/key",
		"-p", seatbeltBase + `(deny file-read* file-write* (subpath (param "P0")))
(allow file-read-metadata (require-all (subpath (param "P0")) (vnode-type DIRECTORY)))
(allow file-read* file-write* (subpath (param "P1")))
(deny file-write-unlink (literal (param "P1")))
(deny file-write-unlink (literal (param "P2")))
(deny file-write* (subpath (param "P3")))
(deny file-read* file-write* (subpath (param "P4")))
`,
	}
	if !slices.Equal(args, want) {
		t.Errorf("got %q\nwant %q", args, want)
	}
	if profile := args[len(args)-1]; strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("unbalanced:\n%s", profile)
	}
}
