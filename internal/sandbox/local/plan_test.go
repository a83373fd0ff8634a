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
	got := newBounds("/w", []string{"HOME=/elsewhere"}, nil).credentials.paths
	if !slices.Contains(got, "/elsewhere/.ssh") || !slices.Contains(got, strings.TrimSuffix(account.HomeDir, "/")+"/.ssh") {
		t.Errorf("got %q", got)
	}
}
