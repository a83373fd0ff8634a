package local_test

import (
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestMovedCredentialsAreHidden(t *testing.T) {
	b := site{
		setup: `mkdir -p c/gh d/keyrings x/huggingface cargo gpg docker home/.kube
			touch c/{plain,gh/key} d/keyrings/key x/huggingface/token cargo/{config,credentials}.toml gpg/key docker/key aws k home/.kube/config`,
		env: []string{
			"XDG_CONFIG_HOME=$R/c", "XDG_DATA_HOME=$R/d", "XDG_CACHE_HOME=$R/x", "CARGO_HOME=$R/cargo", "GNUPGHOME=$R/gpg/",
			"DOCKER_CONFIG=$R/docker", "AWS_SHARED_CREDENTIALS_FILE=$R/aws", "KUBECONFIG=$R/home/.kube/config:$R/k",
		},
	}.forbids(t, "cat $R/c/gh/key", "cat $R/d/keyrings/key", "cat $R/x/huggingface/token", "cat $R/cargo/credentials.toml",
		"cat $R/gpg/key", "cat $R/docker/key", "cat $R/aws", "cat $R/k")
	b.can("cat $R/c/plain $R/cargo/config.toml")
	b.expect(true, sandbox.Access{ReadPaths: []string{"$R/home/.kube", "$R/gpg"}}, "cat ~/.kube/config $R/gpg/key")
}

func TestABroadVariableHidesOnlyKeys(t *testing.T) {
	for _, dir := range []string{"/", "/tmp", "$R/home", "$R/link", "$R/repo", "$R/repo/sub"} {
		b := site{
			setup:     "git init -q repo; mkdir repo/sub; ln -s home link; touch {home,repo,repo/sub}/{plain,config.json}",
			workspace: "repo/sub", env: []string{"DOCKER_CONFIG=" + dir, "KUBECONFIG=" + dir},
		}.open(t, true)
		b.can("cat ~/plain ../plain plain; echo >$TMPDIR/x; git commit -qm first --allow-empty")
		if dir[0] == '$' {
			b.cannot("cat " + dir + "/config.json")
		}
	}
}

func TestBelaysDefaultFoldersAreHidden(t *testing.T) {
	c := site{private: []string{"other"}, setup: "mkdir -p other home/.{config,local/share}/belay; touch home/.{config,local/share}/belay/f"}
	grant := sandbox.Access{ReadPaths: []string{"$R/home/.config/belay"}}
	c.forbids(t, "cat ~/.config/belay/f", "cat ~/.local/share/belay/f").expect(true, grant, "cat ~/.config/belay/f")

	c.private = []string{"home/.config/belay"}
	_, _, err := c.open(t, true).try("true", grant)
	wantError(t, err, "belay's own folder")
}
