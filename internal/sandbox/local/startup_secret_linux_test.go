package local_test

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

func TestCommandsCannotReadSecretsInStartupFiles(t *testing.T) {
	b := site{setup: `printf 'export A=b\nexport STRIPE_KEY=S3CRET\n' >~/.bashrc; echo A=c >~/.profile; printf 'tries=3\npassword=S3CRET\n' >~/.wgetrc`}.
		forbids(t, "grep S3CRET ~/.bashrc", "grep S3CRET ~/.wgetrc")
	b.can("grep A=c ~/.profile", "grep tries ~/.wgetrc")
	b.expect(local.HasNamespaces(), sandbox.Access{}, "grep A=b ~/.bashrc")
	if listed := sandbox.Credentials(b.env); !slices.Contains(listed, b.root+"/home/.bashrc") || slices.Contains(listed, b.root+"/home/.profile") {
		t.Errorf("the credentials are %q", listed)
	}
}
