package local_test

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestCommandsGetSettingsWithoutTokens(t *testing.T) {
	b := site{setup: `mkdir -p dotfiles ~/.gradle; ln -s $R/dotfiles/npmrc ~/.npmrc
		printf 'registry=https://r.test/\n//r.test/:_authToken=S3CRET\nignore-scripts=true\n' >~/.npmrc
		printf 'a=b\nrepoPassword=S3CRET\n' >~/.gradle/gradle.properties
		printf '[user]\nname = Me\n[http]\nextraHeader = Authorization: Basic S3CRET\n' >~/.gitconfig`,
	}.forbids(t, "grep S3CRET ~/.npmrc", "grep S3CRET $R/dotfiles/npmrc", "grep -Rs S3CRET ~ | grep .", "git config -l | grep S3CRET", "echo >>~/.npmrc")
	b.can("grep registry=https://r.test/ ~/.npmrc; grep ignore-scripts=true ~/.npmrc", "grep a=b $GRADLE_USER_HOME/gradle.properties", "git config user.name")
	b.expect(true, sandbox.Access{ReadPaths: []string{"$R/dotfiles/npmrc"}}, "grep S3CRET ~/.npmrc")
	b.cannot("grep S3CRET ~/.npmrc")
}

func TestSettingsFollowThePersonsEdits(t *testing.T) {
	b := site{setup: `printf '# Mine.\nfund=false\n' >~/.npmrc`}.open(t, true)
	b.can("grep Mine ~/.npmrc")
	for _, edit := range []string{"echo _auth=S3CRET >>~/.npmrc", "sed -i s/false/true/ ~/.npmrc", "echo audit=false >>~/.npmrc"} {
		b.host(edit + "; grep -v -e Mine -e _auth ~/.npmrc >want")
		b.can("cat ~/.npmrc | diff $R/want -")
	}
	b.host("rm ~/.npmrc")
	b.can("test ! -e ~/.npmrc")
}

// Policy makes file tools ask before they read what is on this list.
func TestSettingsAreCredentialsWhileTheyHoldASecret(t *testing.T) {
	b := site{setup: "mkdir ~/.gradle; echo token=S3CRET >~/.gradle/gradle.properties; echo a=b >~/.yarnrc"}.open(t, true)
	listed := sandbox.Credentials(b.env)
	if !slices.Contains(listed, b.root+"/home/.gradle/gradle.properties") || slices.Contains(listed, b.root+"/home/.yarnrc") {
		t.Errorf("the credentials are %q", listed)
	}
}

func TestAFileThatIsHiddenWholeGetsNoCopy(t *testing.T) {
	b := site{setup: `printf 'machine r.test login WHOLE\npassword x\n' >~/.netrc; ln -s .netrc ~/.yarnrc`}.open(t, true)
	b.cannot("grep -Rs WHOLE ~ | grep .")
}
