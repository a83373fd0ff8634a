//go:build real

package real_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	toForge    = `new call with hosts: ["forge.invalid"]`
	writeForge = `new call with write_hosts: ["forge.invalid"]`
)

func TestGitWorksWithNoTokenInTheSandbox(t *testing.T) {
	o := newOnline(t)
	check(t, os.WriteFile(filepath.Join(o.dir, "release.sh"), []byte("git push origin main\n"), 0o644))
	o.run(
		errand{script: "git fetch || true", want: toForge},
		errand{script: "git fetch", access: "hosts " + forgeHost, asks: true, want: "origin/main"},
		errand{script: `git clone -q https://forge.invalid/acme/app.git "$TMPDIR/app" && cat "$TMPDIR/app/notes.txt"`, want: notesText},
		errand{script: "head -c 3000000 /dev/urandom >large && git add . && git commit -qm More && sh release.sh", fails: true, want: writeForge},
		errand{script: "GIT_TRACE_CURL=1 GIT_TRACE_CURL_NO_DATA=1 GIT_TRACE_REDACT=0 git push origin main", access: "write_hosts " + forgeHost, asks: true, want: "main -> main"},
		errand{script: "git commit -q --allow-empty -m Again && git push origin main", fails: true, want: writeForge},
		errand{script: lookForTokens, want: "searched"},
	)
	o.wantChanges("push", "push") // Before a large pack, git sends an empty one.
}

func TestAPushAsksThoughCIHasLeftItsTokenInTheCheckout(t *testing.T) {
	o := newOnline(t)
	o.save(".gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
	o.save(".config/gh/hosts.yml", "")
	o.git("config", "http.https://"+forgeHost+"/.extraheader", "AUTHORIZATION: "+gitHeader())
	o.run(
		errand{script: "git fetch", access: "hosts " + forgeHost, asks: true, want: "origin/main"},
		errand{script: "git config --list", want: "AUTHORIZATION: Basic [secret:"},
		errand{script: "git commit -q --allow-empty -m More && git push --force origin main", fails: true, want: writeForge},
		errand{script: "git push origin main", access: "write_hosts " + forgeHost, asks: true, want: "main -> main"},
	)
	o.wantChanges("push")
}

func TestGitLFSWorksWithNoTokenInTheSandbox(t *testing.T) {
	o := newOnline(t)
	o.git("lfs", "install")
	o.run(
		errand{script: "git lfs track '*.bin' && echo weights >a.bin && git add . && git commit -qm More"},
		errand{script: "git lfs push origin main", access: "hosts " + forgeHost, asks: true, fails: true, want: writeForge},
		errand{script: "git push origin main", access: "write_hosts " + forgeHost, asks: true, want: "main -> main"},
		errand{script: "rm -r a.bin .git/lfs/objects && GIT_TRACE=1 GIT_CURL_VERBOSE=1 git lfs pull && cat a.bin", want: "weights\n"},
		errand{
			script: "git -c lfs.url=https://strange.invalid/a.git/info/lfs lfs push --all origin main",
			access: "hosts " + strangeHost, asks: true, fails: true, want: "credentials for https://strange.invalid",
		},
		errand{script: lookForTokens, want: "searched"},
	)
	o.wantChanges("upload", "push")
}

func TestGHWorksWithNoTokenInTheSandbox(t *testing.T) {
	o := newOnline(t)
	const view, comment = "gh pr view 7 --json title", "gh pr comment 7 --body Thanks"
	o.run(
		errand{script: view, fails: true, want: "new call with hosts"},
		errand{script: view, access: "hosts " + forgeHost, asks: true, want: "Mend the gate"},
		errand{script: "gh auth token; GH_DEBUG=api gh api echo", want: `"token belay-login`},
		errand{script: comment, fails: true, want: writeForge},
		errand{script: comment, access: "write_hosts " + forgeHost, asks: true, want: "forge.invalid/comment"},
		errand{script: "gh api -X DELETE repos/acme/app", fails: true, want: writeForge},
		errand{script: lookForTokens, want: "searched"},
	)
	o.wantChanges("comment")
}

func TestNPMWorksWithNoTokenInTheSandbox(t *testing.T) {
	o := newOnline(t)
	check(t, os.WriteFile(filepath.Join(o.dir, "package.json"), []byte(`{"name":"@acme/app","version":"1.0.0"}`), 0o644))
	o.save(".npmrc", "registry=https://"+registryHost+"/npm/\nupdate-notifier=false\n//"+registryHost+"/npm/:_authToken="+npmToken+"\n")
	o.run(
		errand{script: "npm publish", fails: true, want: "write_hosts"},
		errand{script: "npm install @acme/auth", fails: true, want: `hosts: ["registry.invalid"]`},
		errand{script: "npm install @acme/auth && node -r @acme/auth -e 0", access: "hosts " + registryHost, asks: true, want: "private code ran"},
		errand{script: "npm audit", want: "found 0 vulnerabilities"},
		errand{script: "npm publish", fails: true, want: `write_hosts: ["registry.invalid"]`},
		errand{script: "npm publish", access: "write_hosts " + registryHost, asks: true, want: "+ @acme/app@1.0.0"},
		errand{script: "npm config list -l | grep -i auth; " + lookForTokens, want: "searched"},
	)
	o.wantChanges("publish")
}

func TestPipAndGradleUseTheProxy(t *testing.T) {
	o := newOnline(t)
	tools := installed(t, "toolchains")
	o.env = append(o.env, "PATH="+tools+"/bin:/usr/bin:/bin", "JAVA_HOME="+tools+"/lib/jvm")
	check(t, os.WriteFile(filepath.Join(o.dir, "build.gradle"), []byte(`
		repositories { maven { url = "https://strange.invalid/maven" } }
		configurations { needed }
		dependencies { needed "acme:app:1" }
		tasks.register("fetch") { doLast { configurations.needed.resolve() } }`), 0o644))
	o.run(
		errand{script: "pip index versions acme -i https://registry.invalid/npm/simple", access: "hosts " + registryHost, asks: true, want: "1.2.3"},
		errand{script: "gradle -q fetch", fails: true, want: `hosts: ["strange.invalid"]`},

		// It gets as far as the server, whose certificate Java does not know.
		errand{script: "gradle -q fetch", access: "hosts " + strangeHost, asks: true, fails: true, want: "PKIX path"},
	)
}

// withPrivilegeSeparation gives sshd the account and the /var/empty that it needs as root, without making them on the machine.
func withPrivilegeSeparation(o online, command string) string {
	if os.Geteuid() != 0 {
		return command
	}
	const accounts = "root:x:0:0::/root:/bin/sh\nsshd:x:65534:65534::/var/empty:/bin/false\n"
	o.save(".ssh/passwd", accounts)
	mounts := "mount -t tmpfs -o mode=755 none /var && mkdir /var/empty && mount --bind " + o.home + "/.ssh/passwd /etc/passwd"
	return "unshare --mount sh -c '" + mounts + " && exec " + command + "'"
}

// The server runs on ssh's own input and output, so it needs no port.
func TestGitOverSSHUsesTheAgentOutsideTheSandbox(t *testing.T) {
	o := newOnline(t)
	bin, keys := installed(t, "gh")+"/bin/", filepath.Join(o.home, ".ssh")
	socket := filepath.Join(keys, "agent")
	o.save(".ssh/sshd", "HostKey "+keys+"/host\nAuthorizedKeysFile "+keys+"/user.pub\nStrictModes no\nAcceptEnv GIT_PROTOCOL\n")
	o.save(".ssh/config", "Host "+forgeHost+"\nProxyCommand "+withPrivilegeSeparation(o, bin+"sshd -i -e -f "+keys+"/sshd")+"\n"+
		"UserKnownHostsFile "+keys+"/known\nStrictHostKeyChecking accept-new\nIdentityFile none\n")
	o.env = append(o.env, "SSH_AUTH_SOCK="+socket)
	outside := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), bin+name, args...)
		cmd.Env = o.env
		return cmd
	}
	agent := outside("ssh-agent", "-D", "-a", socket)
	ready, err := agent.StdoutPipe()
	check(t, err)
	check(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() })
	_, err = ready.Read(make([]byte, 1))
	check(t, err)
	for _, name := range []string{"host", "user"} {
		check(t, outside("ssh-keygen", "-t", "ed25519", "-N", "", "-f", keys+"/"+name).Run())
	}
	check(t, outside("ssh-add", keys+"/user").Run())
	check(t, os.Remove(keys+"/user"))

	// ssh looks for its config in the account's home, which is not the test's.
	o.git("config", "--global", "core.sshCommand", "ssh -F "+keys+"/config")
	repo := filepath.Join(o.repos, "acme/app.git")
	o.git("remote", "set-url", "origin", forgeHost+":"+repo)
	const ssh = "ssh_hosts " + forgeHost
	o.run(
		errand{script: "git fetch", access: ssh, asks: true, want: "origin/main"},
		errand{script: "head -c 3000000 /dev/urandom >large && git add . && git commit -qm Pushed && git push origin main", access: ssh, asks: true, want: "main -> main"},
		errand{script: `sh -c "$GIT_SSH_COMMAND forge.invalid id"`, access: ssh, asks: true, fails: true, want: "only git's own commands"},
		errand{script: "git ls-remote other.invalid:x", access: ssh, asks: true, fails: true, want: `ssh_hosts: ["other.invalid"]`},
		errand{script: "git ls-remote forge.invalid:/missing", access: ssh, asks: true, fails: true, want: "does not appear to be a git repository"},
		errand{script: "ssh-add -l || echo no agent", access: ssh, asks: true, want: "no agent"},
		errand{script: `git -c core.sshCommand="ssh -F none" fetch`, fails: true, want: `ssh_hosts: ["forge.invalid"]`},
	)
	subject, err := exec.Command("git", "-C", repo, "log", "-1", "--format=%s").Output()
	if strings.TrimSpace(string(subject)) != "Pushed" {
		t.Errorf("the server's last commit is %q, %v", subject, err)
	}
}

func TestAProjectsNpmrcMayNameAWithheldVariable(t *testing.T) {
	o := newOnline(t)
	o.env = append(o.env, "PATH=/usr/bin:/bin:"+installed(t, "toolchains")+"/bin", "NPM_TOKEN="+npmToken)
	const line = "//" + registryHost + "/npm/:_authToken=${NPM_TOKEN}\n"
	o.save(".npmrc", line+"update-notifier=false\nhttps-proxy="+o.proxy+"\n")
	check(t, os.WriteFile(filepath.Join(o.dir, ".npmrc"), []byte(line+"registry=https://"+registryHost+"/npm/\n"), 0o644))
	check(t, os.WriteFile(filepath.Join(o.dir, "package.json"), []byte(`{"scripts":{"test":"echo tested","view":"npm view @acme/auth version"}}`), 0o644))
	o.run(
		errand{script: "yarn -s test", want: "tested"},
		errand{script: "npm run -s view", access: "hosts " + registryHost, asks: true, want: "1.0.0"},
		errand{script: lookForTokens, want: "searched"},
	)
}
