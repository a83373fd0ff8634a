package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

func TestWritesStayInside(t *testing.T) {
	for _, parent := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		t.Run(parent, func(t *testing.T) {
			if unix.Access(parent, unix.W_OK) != nil {
				t.Skip("cannot write there")
			}
			b := site{parent: parent, setup: "echo text >home/file; ln -s ../home/file w/link"}.forbids(t,
				"echo >>~/file", "echo >~/new", "echo >link", "rm ~/file", "mv ~/file .", "mkdir $R/new", "truncate -s0 ~/file",
				"chmod 600 ~/file", "touch -d 2001-01-01 ~/file", "chown $(id -u) ~/file", "ln ~/file hard; echo >hard",
				"mv $R/w $R/moved")
			b.can("grep -q text ~/file", "mkdir -p a/b; echo >a/b/c; ln a/b/c a/d; mv a/b/c c; chmod +x c; rm -r a")
			b.host("test -x w/c")
		})
	}
}

func TestAHostPipeCannotBeWritten(t *testing.T) {
	if unix.Access("/var/tmp", unix.W_OK) != nil {
		t.Skip("needs a folder outside /tmp")
	}
	site{parent: "/var/tmp", setup: "mkfifo pipe"}.forbids(t, "exec 3<>$R/pipe")
}

func TestTemporaryFoldersArePrivate(t *testing.T) {
	needNamespaces(t)
	other := site{parent: "/tmp"}.open(t, false)
	b := site{env: []string{"TMPDIR=" + other.root}}.forbids(t, "test -e "+other.root)
	b.expect(true, sandbox.Access{ReadPaths: []string{other.root + "/w"}}, "test -e "+other.root+"/w")
	name := filepath.Base(b.root) + ".private"
	t.Cleanup(func() { _, _ = os.Remove("/tmp/"+name), os.Remove("/dev/shm/"+name) })
	b.can("echo >$TMPDIR/"+name+"; echo >/dev/shm/"+name, "test -e /tmp/"+name+" -a -e /dev/shm/"+name)
	b.expect(true, sandbox.Access{WritePaths: []string{"$R/home"}}, "test -e /tmp/"+name)
	b.host("test ! -e /tmp/" + name + " -a ! -e /dev/shm/" + name + " -a ! -e $TMPDIR/" + name)
	site{}.open(t, true).cannot("test -e /tmp/" + name)
}

func TestAToolchainUnderTmpStaysInSight(t *testing.T) {
	tools := site{parent: "/tmp", setup: "mkdir bin; echo 'cat ${0%/*}/../data' >bin/mytool; chmod +x bin/mytool; echo >data"}.open(t, false)
	link := tools.root + ".link"
	must(t, os.Symlink(tools.root, link))
	t.Cleanup(func() { must(t, os.Remove(link)) })
	site{env: []string{"PATH=" + link + "/bin:" + os.Getenv("PATH")}}.forbids(t, "echo >>"+link+"/data").can("mytool")
}

func TestALinkPlantedInPlaceOfACacheOpensNothing(t *testing.T) {
	b := site{workspace: "home", setup: "mkdir victim"}.open(t, true)
	b.can("test -z \"$(ls -A)\"; ln -s $R/victim ~/.npm")
	b.cannot("echo >$R/victim/x")
}

func TestCredentialsAndPrivateAreHidden(t *testing.T) {
	const setup = `mkdir -p home/.ssh home/.config/{gh,belay/work} dotfiles/aws; ln -s ../dotfiles/aws home/.aws
		ln -s /dev/null home/.bash_history; ln -s home/.config/belay alias
		for f in home/{plain,.netrc,.ssh/key,.config/gh/key,.config/belay/log} dotfiles/aws/key; do echo text >$f; done`
	for _, workspace := range []string{"w", "home", ".", "alias/work"} {
		t.Run(workspace, func(t *testing.T) {
			b := site{setup: setup, workspace: workspace, private: []string{"alias", "home/.missing/belay"}}.forbids(t,
				"cat ~/.netrc", "cat ~/.ssh/key", "cat $R/dotfiles/aws/key", "cat ~/.config/belay/log", "echo >~/.config/belay/new",
				"chmod 700 ~/.ssh", "mv ~/.config ~/moved", "mv ~/.ssh ~/moved", "rm $R/alias", "ln ~/.netrc hard",
				"mkdir -p ~/.missing/belay; echo >~/.missing/belay/config.toml")
			b.can("cat ~/plain", "echo >new", "echo >/dev/null")
		})
	}
}

func TestLockingAFolderDoesNotShakeOffItsGuards(t *testing.T) {
	b := site{workspace: "home", setup: "mkdir -p home/.config/gh; echo >home/.config/gh/key; git init -q home"}.open(t, true)
	b.can("chmod 0 .config .git")
	b.cannot("chmod 700 .config; cat .config/gh/key", "chmod 700 .git; echo >>.git/config")
}

func TestWorkspacesThatCannotBeConfined(t *testing.T) {
	_, _, err := site{private: []string{"w"}}.open(t, true).try("true", sandbox.Access{})
	wantError(t, err, "belay's own folder")
	_, _, err = site{setup: "ln -s / top", workspace: "top"}.open(t, true).try("true", sandbox.Access{})
	wantError(t, err, "part of the system")
}

func TestGitWorksAndItsHooksAndConfigAreReadOnly(t *testing.T) {
	const repo = "git init -q repo; git -C repo commit -qm first --allow-empty; "
	for name, c := range map[string]site{
		"top":       {workspace: "repo"},
		"no hooks":  {workspace: "repo", setup: "rm -r repo/.git/hooks"},
		"links":     {workspace: "alias", setup: "ln -s repo alias; mv repo/.git/hooks repo/h; ln -s ../h repo/.git/hooks"},
		"subfolder": {workspace: "repo/a/b", setup: "mkdir -p repo/a/b"},
		"worktree":  {workspace: "tree", setup: "git -C repo worktree add -q ../tree"},
		"submodule": {workspace: "w/sub", setup: "cd w; git init -q; git -c protocol.file.allow=always submodule -q add ../repo sub"},
	} {
		t.Run(name, func(t *testing.T) {
			c.setup = repo + c.setup + "\nmkdir $R/" + c.workspace + "/.belay"
			const find = "G=$(git rev-parse --git-common-dir); "
			c.forbids(t,
				find+"mkdir -p $G/hooks; echo >$G/hooks/pre-commit", find+"echo >>$G/config", "git config a.b c",
				find+"rm -rf $G/hooks", find+"mv $G $G.moved", "mv $(git rev-parse --show-toplevel)/.git moved",
				"echo >.belay/config.toml", "mv .belay moved")
			b := c.open(t, true)
			b.can("echo >file; git add file; git commit -qm second; git checkout -qb other; git gc -q")
			b.host("git -C " + c.workspace + " log --oneline | grep -q second")
		})
	}
}

func TestGitsOtherSettingsAreReadOnly(t *testing.T) {
	const setup = `git init -q repo; git -C repo commit -qm first --allow-empty; cd w; git init -q
		git -c protocol.file.allow=always submodule -q add ../repo a/b; git commit -qm first
		git config extensions.worktreeConfig true; git worktree add -q ../tree`
	site{setup: setup}.forbids(t, "echo >.git/config.worktree", "echo >>.git/modules/a/b/config", "echo >.git/modules/a/b/hooks/x")
	site{setup: setup, workspace: "tree"}.forbids(t, "echo >>.git",
		"echo >$R/w/.git/worktrees/tree/commondir", "echo >$R/w/.git/worktrees/tree/config.worktree")
}

func TestAPlantedGitPointerOpensNothing(t *testing.T) {
	b := site{setup: "git init -q repo; git -C repo commit -qm first --allow-empty; git -C repo worktree add -q ../tree"}.open(t, true)
	for _, plant := range []string{
		"echo gitdir: $R/repo/.git >.git", "echo gitdir: $R/repo/.git/worktrees/tree >.git", "ln -s $R/repo/.git .git",
		"git init -q; echo $R/repo/.git >.git/commondir", "mkfifo .git", "ln -s .git .git",
	} {
		b.host("cd w; " + plant)
		b.cannot("echo >$R/repo/.git/x")
		b.host("rm -rf w/.git")
	}
}

func TestGuardsFollowTheHost(t *testing.T) {
	b := site{}.open(t, true)
	b.can("true")
	wantNames(t, b.Dir())
	b.can("git init -q; mkfifo $TMPDIR/go $TMPDIR/done")
	b.cannot("git config a.b d", "echo >.git/hooks/x")

	b.can("(read <$TMPDIR/go; echo >>.git/config && echo wrote >$TMPDIR/done || echo refused >$TMPDIR/done) &")
	b.host("cd w; git config a.b d; git config a.b e; mv .git/hooks .git/old; mkdir .belay ../home/.ssh; echo >../home/.ssh/key")
	b.cannot("echo >>.git/config", "mkdir -p .git/hooks; echo >.git/hooks/x", "echo >.belay/x", "cat ~/.ssh/key")
	b.can("git config a.b | grep -qx e", "echo >$TMPDIR/go; grep -q refused $TMPDIR/done")

	b.host("mv w old; mkdir w")
	b.can("echo >new")
	wantNames(t, b.Dir(), "new")
}

func TestAccessWidensOneCommand(t *testing.T) {
	b := site{private: []string{"home/belay"}, setup: `mkdir -p out w/.belay home/{.ssh,.aws,belay}; git init -q w; git init -q out
		for f in file home/{.netrc,.ssh/key,.ssh/hosts,.aws/key,belay/log}; do echo >$f; done`}.open(t, true)
	write := func(paths ...string) sandbox.Access { return sandbox.Access{WritePaths: paths} }
	read := func(paths ...string) sandbox.Access { return sandbox.Access{ReadPaths: paths} }

	b.expect(true, write("$R/out", "$R/file", "$R/w/missing"), "echo >$R/out/x; echo >$R/file; echo >missing")
	b.expect(false, write("$R/out"), "echo >$R/file", "echo >$R/out/.git/hooks/x")
	b.expect(true, write("$R"), "echo >~/new")
	b.expect(false, write("$R"), "cat ~/belay/log", "cat ~/.ssh/key", "echo >>.git/config", "mv ~ $R/moved", "mv $R/w $R/moved")
	b.expect(true, read("$R/home/.ssh/key", "$R/home/.aws", "$R/home/.netrc"), "cat ~/.ssh/key ~/.aws/key ~/.netrc")
	b.expect(false, read("$R/home/.ssh/key", "$R/home"), "cat ~/.ssh/hosts", "cat ~/.aws/key", "cat ~/belay/log", "echo >~/.ssh/key")
	both := sandbox.Access{ReadPaths: []string{"$R/home/.ssh"}, WritePaths: []string{"$R/home/.ssh/hosts"}}
	b.expect(true, both, "cat ~/.ssh/key; echo >~/.ssh/hosts")

	b.expect(true, write("$R/out"), "mkfifo $TMPDIR/go $TMPDIR/done; (read <$TMPDIR/go; echo >$R/out/late; echo >$TMPDIR/done) & echo $! >pid")
	b.cannot("echo >$R/out/y", "cat ~/.ssh/key", "echo >/proc/$(cat pid)/root$R/out/y")
	b.can("echo >$TMPDIR/go; read <$TMPDIR/done; test -e $R/out/late")

	b.host("ln -s home/belay swapped")
	for want, a := range map[string]sandbox.Access{
		"does not exist":         write("$R/missing"),
		"always read-only":       write("$R/w/.belay"),
		"part of the system":     write("/proc"),
		"become a link":          write("$R/swapped"),
		`belay" is in belay's`:   write("$R/home/belay"),
		`log" is in belay's own`: read("$R/home/belay/log"),
	} {
		_, _, err := b.try("true", a)
		wantError(t, err, want)
	}
}

func TestGoTestWorksInAFreshHome(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || os.Getenv(setupVar) != "" {
		t.Skip("needs go, and is too slow to repeat")
	}
	// Sharing the cache, and the flags that it is keyed by, spares a build of the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	b := site{env: []string{
		"GOCACHE=" + string(cache[:len(cache)-1]), "GOTOOLCHAIN=local",
		"GOFLAGS=" + os.Getenv("GOFLAGS"), "CGO_ENABLED=" + os.Getenv("CGO_ENABLED"),
	}}.open(t, true)
	must(t, os.WriteFile(b.Dir()+"/a_test.go", []byte(`package a
import ("net/http"; "net/http/httptest"; "os"; "testing")
func Test(t *testing.T) {
	if _, err := http.Get(httptest.NewServer(http.NotFoundHandler()).URL); err != nil { t.Fatal(err) }
	if err := os.WriteFile(t.TempDir()+"/f", nil, 0o600); err != nil { t.Fatal(err) }
}`), 0o644))
	b.can("go mod init a; go test -vet=off -count=1 .")
}
