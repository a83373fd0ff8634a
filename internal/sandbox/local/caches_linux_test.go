package local_test

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// session opens another sandbox on the same site.
func (b box) session(workspace string) box {
	b.t.Helper()
	var err error
	b.Sandbox, err = local.New(local.Options{Dir: b.root + "/" + workspace, Env: b.env, Confine: true})
	must(b.t, err)
	b.t.Cleanup(func() { must(b.t, b.Close()) })
	return b
}

func (b box) hasOverlays() bool {
	_, ok, _ := b.try(`test -z "$XDG_CACHE_HOME"`, sandbox.Access{})
	return ok
}

// withAndWithoutOverlays runs a test again on a site where no overlay can be mounted, because no slot can be made.
func withAndWithoutOverlays(t *testing.T, c site, test func(t *testing.T, b box)) {
	t.Run("as the system allows", func(t *testing.T) { test(t, c.open(t, true)) })
	t.Run("without overlays", func(t *testing.T) {
		first := c.open(t, true)
		first.can("true")
		must(t, first.Close())
		first.host(`cd ~/.local/share/belay-caches/*/layers; rm -rf 0; ln -s missing 0`)
		b := first.session("w")
		if b.hasOverlays() {
			t.Fatal("it has overlays all the same")
		}
		test(t, b)
	})
}

const (
	npmCache  = `${npm_config_cache:-~/.npm}`
	goCache   = `${GOCACHE:-~/.cache/go-build}`
	xdgCache  = `${XDG_CACHE_HOME:-~/.cache}`
	npmObject = "/_cacache/content-v2/sha512/aa/bb/cc"
)

var cachedSite = site{setup: `mkdir -p other ~/.cache/go-build/aa ~/.npm/_cacache/content-v2/sha512/aa/bb ~/.cargo/bin ~/go/bin
	echo mine >~/.cache/go-build/aa/x-d; echo mine >~/.npm` + npmObject}

func TestACommandCannotAlterThePersonsCaches(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(_ *testing.T, b box) {
		b.can(": npm; grep mine " + npmCache + npmObject)
		for _, file := range []string{"~/.cache/go-build/aa/x-d", "~/.npm" + npmObject, npmCache + npmObject} {
			b.can("ln -f "+file+" hard && echo poison >hard || true", "echo poison >"+file+" || true", "rm -f "+file+" || true")
		}
		b.can("mkdir -p " + goCache + "; echo >" + goCache + "/new; echo >" + npmCache + "/new")
		b.cannot("echo >~/.cargo/bin/x", "echo >~/go/bin/x", "echo >~/.cargo/config.toml", "echo >~/x")
		b.host("grep mine ~/.cache/go-build/aa/x-d; grep mine ~/.npm" + npmObject + "; test ! -e ~/.npm/new; test ! -e ~/.cache/go-build/new")
	})
}

func TestAProjectsCachesLastAndAreItsOwn(t *testing.T) {
	c := cachedSite
	c.setup += "; git init -q w; git -C w commit -qm first --allow-empty; git -C w worktree add -q ../tree"
	withAndWithoutOverlays(t, c, func(t *testing.T, b box) {
		b.can("echo ours >" + xdgCache + "/note")
		b.session("tree").can("grep ours " + xdgCache + "/note") // This runs beside the first session.

		other := b.session("other")
		other.cannot("cat "+xdgCache+"/note", "grep -r ours ~/.local/share/belay-caches")
		b.host("grep -rl --exclude-dir='*.work' ours ~/.local/share/belay-caches >$R/found")
		other.cannot(`cat "$(cat $R/found)"`, `echo theirs >"$(cat $R/found)"`)

		must(t, b.Close())
		b.session("w").can("grep ours " + xdgCache + "/note")
	})
}

func TestAnOverlayShowsWhatThePersonAddsLater(t *testing.T) {
	b := cachedSite.open(t, true)
	if !b.hasOverlays() {
		t.Skip("no overlay can be mounted here")
	}
	b.cannot("cat ~/.npm/later")
	b.host("echo >~/.npm/later; mkdir ~/.cache/huggingface; echo >~/.cache/huggingface/token")
	b.can("cat ~/.npm/later")
	b.cannot("cat ~/.cache/huggingface/token")
}

func TestFileToolsReadWhatCommandsPutInACache(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(t *testing.T, b box) {
		path, _, err := b.try("mkdir "+xdgCache+"/dep; cd "+xdgCache+"/dep; echo source >a.go; printf $PWD/a.go", sandbox.Access{})
		must(t, err)
		f, err := b.Open(path)
		must(t, err)
		defer f.Close()
		if text, _ := io.ReadAll(f); string(text) != "source\n" {
			t.Errorf("%s holds %q", path, text)
		}
	})
}

func TestFileToolsCannotReachAnotherProjectsCaches(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(t *testing.T, b box) {
		b.can("echo ours >" + xdgCache + "/note")
		b.host("grep -rl --exclude-dir='*.work' ours ~/.local/share/belay-caches >$R/found")
		found, err := os.ReadFile(b.root + "/found")
		must(t, err)
		note := strings.TrimSpace(string(found))
		for _, workspace := range []string{"other", "home"} {
			other := b.session(workspace)
			if _, err := other.Open(note); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("a read from %s gave %v", workspace, err)
			}
			if err := other.WriteFile(note, []byte("theirs")); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("a write from %s gave %v", workspace, err)
			}
		}
	})
}

func TestACredentialThatAnOverlayMasksStopsNoCommand(t *testing.T) {
	b := site{setup: "mkdir -p ~/.cache/huggingface"}.open(t, true)
	b.can("rm -rf " + xdgCache + "/huggingface")
	b.host("echo >~/.cache/huggingface/token")
	b.can("true")
	b.cannot("cat ~/.cache/huggingface/token")
}

func TestAnApprovalReachesThePersonsOwnCache(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(_ *testing.T, b box) {
		grant := sandbox.Access{WritePaths: []string{"$R/home/.npm", "$R/home/.cache/go-build"}}
		b.expect(true, grant, "echo >"+npmCache+"/new; echo >"+goCache+"/new")
		b.host("test -e ~/.npm/new; test -e ~/.cache/go-build/new")
	})
}

func TestCachesThatVariablesMove(t *testing.T) {
	c := site{
		setup: `mkdir -p 'a,b:c' mod npm ~/.config/go; echo GOMODCACHE=$R/mod >~/.config/go/env; echo cache=$R/npm >~/.npmrc`,
		env:   []string{"PIP_CACHE_DIR=$R/a,b:c", "UV_CACHE_DIR=$R/home", "XDG_RUNTIME_DIR=$R/run"},
	}
	withAndWithoutOverlays(t, c, func(_ *testing.T, b box) {
		b.expect(true, sandbox.Access{Network: true},
			`for d in "$PIP_CACHE_DIR" $UV_CACHE_DIR $XDG_RUNTIME_DIR ${GOMODCACHE:-$R/mod} ${npm_config_cache:-$R/npm}; do mkdir -p "$d"; echo >"$d/x"; done`)
		b.cannot("echo >~/x")
		b.host("test -z \"$(find 'a,b:c' mod npm ~/x -type f)\"")
	})
}

func TestAHomeAsWorkspaceKeepsTheCachesInBelaysFolder(t *testing.T) {
	b := site{workspace: "home", setup: "mkdir pip home/belay", private: []string{"home/belay"}, env: []string{"PIP_CACHE_DIR=$R/pip"}}.open(t, true)
	b.can("mkdir -p $PIP_CACHE_DIR; echo >$PIP_CACHE_DIR/x")
	b.host(`test ! -e pip/x; test ! -e ~/.local; find ~/belay -name x | grep .`)
}

func TestShimsCanBeWrittenAnew(t *testing.T) {
	withAndWithoutOverlays(t, site{setup: "mkdir -p ~/.pyenv/{shims,versions/3}"}, func(_ *testing.T, b box) {
		b.can("cd ${PYENV_ROOT:-~/.pyenv}; ls versions/3; mkdir -p shims; echo >shims/python")
		b.cannot("mkdir ${PYENV_ROOT:-~/.pyenv}/versions/4")
		b.host("test ! -e ~/.pyenv/shims/python")
	})
}

func TestVersionManagersWriteTheirStateToTheProject(t *testing.T) {
	c := site{setup: `mkdir -p ~/.gradle/init.d ~/.local/state/mise/trusted-configs ~/.cache/{pre-commit,ms-playwright/chromium-1} ~/.local/share/{mise/installs,uv/python/cpython-3/bin}
		touch ~/.gradle/init.d/a.gradle ~/.local/state/mise/trusted-configs/a ~/.cache/pre-commit/db.db ~/.local/share/uv/python/cpython-3/bin/python`}
	withAndWithoutOverlays(t, c, func(_ *testing.T, b box) {
		b.can(`cd $GRADLE_USER_HOME; cat init.d/a.gradle; mkdir native daemon`,
			`cd ${XDG_STATE_HOME:-~/.local/state}/mise; cat trusted-configs/a; mkdir tracked-configs`,
			`cd `+xdgCache+`; ls ms-playwright/chromium-1; test -f pre-commit/db.db; echo row >>pre-commit/db.db`,
			`cat $UV_PYTHON_INSTALL_DIR/cpython-3/bin/python; touch $UV_PYTHON_INSTALL_DIR/new; ln -s $UV_PYTHON_INSTALL_DIR/new python`)
		b.cannot("mkdir ~/.local/share/mise/installs/node")
		b.host(`test ! -e ~/.gradle/native; test ! -s ~/.cache/pre-commit/db.db; test ! -e ~/.local/share/uv/python/new; cat w/python`)
	})
}

// writeModule puts example.com/NAME at v1.0.0 in a folder that can serve as GOPROXY.
func writeModule(t *testing.T, proxy, name string) {
	dir, goMod := filepath.Join(proxy, "example.com", name, "@v"), "module example.com/"+name+"\n"
	must(t, os.MkdirAll(dir, 0o755))
	var archive strings.Builder
	w := zip.NewWriter(&archive)
	for file, text := range map[string]string{"go.mod": goMod, "a.go": "package " + name + "\nconst A = 1\n"} {
		f, err := w.Create("example.com/" + name + "@v1.0.0/" + file)
		must(t, err)
		_, err = f.Write([]byte(text))
		must(t, err)
	}
	must(t, w.Close())
	for file, text := range map[string]string{"list": "v1.0.0\n", "v1.0.0.mod": goMod, "v1.0.0.info": `{"Version":"v1.0.0"}`, "v1.0.0.zip": archive.String()} {
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
}

func TestGoBuildsAreWarmFromTheStart(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	c := site{
		setup: `printf 'module w\ngo 1.22\n' >w/go.mod; printf 'package w\nimport "example.com/old"\nconst A = old.A\n' >w/w.go`,
		env:   []string{"GOPROXY=file://$R/proxy", "GONOSUMDB=example.com", "GOTOOLCHAIN=local", "CGO_ENABLED=0"},
	}
	withAndWithoutOverlays(t, c, func(t *testing.T, b box) {
		writeModule(t, b.root+"/proxy", "old")
		writeModule(t, b.root+"/proxy", "new")
		b.host("cd w; go get example.com/old; go build; rm -r ../proxy/example.com/old; find ~/go ~/.cache -type f | sort | xargs cksum >../before")
		must(t, b.Close())
		b = b.session("w")
		const compilesNothing = `go build -v >log 2>&1 || { cat log; exit 1; }; cat log; test ! -s log`
		b.can(compilesNothing)
		refused := func(r sandbox.Refusal) { t.Errorf("the model is told: %s", r.What) }
		p, err := b.Start(t.Context(), sandbox.Command{Script: "rm -f log; go list", Output: io.Discard, Refused: refused})
		must(t, err)
		_, err = p.Wait()
		must(t, err)

		b.expect(true, sandbox.Access{Network: true}, "go get example.com/new")
		b.can(`printf 'package w\nimport "example.com/new"\nconst B = new.A\n' >b.go; go build -v 2>&1 | grep example.com/new`)
		must(t, b.Close())
		b.session("w").can(compilesNothing)
		b.host("find ~/go ~/.cache -type f | sort | xargs cksum | diff before -")
	})
}

func TestAProgramIsInstalledForThePersonOrNotAtAll(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(t *testing.T, b box) {
		const install = "echo >${GOBIN:-${GOPATH:-~/go}/bin}/tool"
		b.cannot(install, "echo >${GOPATH:-~/go}/bin/tool")
		b.expect(true, sandbox.Access{WritePaths: []string{"$R/home/go/bin"}}, install)
		b.can("test -e ${GOPATH:-~/go}/bin/tool")
		b.host("test -e ~/go/bin/tool")
	})
	withAndWithoutOverlays(t, site{setup: "mkdir -p ~/go/pkg"}, func(t *testing.T, b box) {
		b.cannot("mkdir -p ${GOBIN:-${GOPATH:-~/go}/bin}")
	})
}

func TestNoApprovalIsOfferedForOtherProjectsCaches(t *testing.T) {
	withAndWithoutOverlays(t, cachedSite, func(t *testing.T, b box) {
		b.can("true")
		b.host("mkdir ~/.local/share/belay-caches/other; echo >~/.local/share/belay-caches/other/file")
		for _, script := range []string{"cat ~/.local/share/belay-caches/other/file", "echo >~/.local/share/belay-caches/new"} {
			if got := b.told(script); strings.Contains(got, "_paths") {
				t.Errorf("%s: told %q", script, got)
			}
		}
	})
}
