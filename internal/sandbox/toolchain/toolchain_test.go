package toolchain

import (
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func backdate(t *testing.T, path string, by time.Duration) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-by)))
}

// open gives the caches of root/w, for a person whose home is root/home.
func open(t *testing.T, root string) *Project {
	t.Helper()
	must(t, os.MkdirAll(root+"/w", 0o755))
	p, err := Open(Options{
		Store: root + "/store", Project: root + "/w", Workspace: root + "/w", Env: []string{"HOME=" + root + "/home"},
		Installed: func(string) bool { return false },
	})
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func prepare(p *Project, script, variable string) string {
	return sandbox.Getenv(p.Prepare(Command{Script: script, CanWrite: func(string) bool { return false }}), variable)
}

func TestSweep(t *testing.T) {
	root := t.TempDir()
	store := root + "/store"
	write(t, root+"/outside/file", "mine")
	dirs := map[string]string{}
	for name, idle := range map[string]time.Duration{"recent": 0, "older": day, "gone": 0, "unused": 40 * day, "in use": 40 * day} {
		project := filepath.Join(root, name)
		if name != "gone" {
			must(t, os.Mkdir(project, 0o755))
		}
		dir, lease, err := takeLease(store, project)
		must(t, err)
		if t.Cleanup(func() { _ = lease.Close() }); name != "in use" {
			must(t, lease.Close())
		}
		write(t, dir+"/own/module/a.go", strings.Repeat("x", 1<<20))
		write(t, dir+"/kept/python", "")
		must(t, os.Symlink(root+"/outside", dir+"/own/link"))
		must(t, os.Chmod(dir+"/own/module", 0o555))
		t.Cleanup(func() { _ = os.Chmod(dir+"/own/module", 0o755) })
		backdate(t, lease.Name(), idle)
		dirs[name] = dir
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	sweep(cancelled, store, 3<<19)
	sweep(t.Context(), store, 3<<19)
	for name, want := range map[string]bool{"recent": true, "older": false, "gone": false, "unused": false, "in use": true} {
		if got := exists(dirs[name] + "/own/module/a.go"); got != want {
			t.Errorf("%s: its caches are there: %v", name, got)
		}
		if got := exists(dirs[name] + "/kept/python"); got != (name != "gone") {
			t.Errorf("%s: what its workspace links to is there: %v", name, got)
		}
	}
	if trash, _ := os.ReadDir(store + "/" + trashDir); len(trash) > 0 || !exists(root+"/outside/file") {
		t.Errorf("the trash holds %v, or a link was followed", trash)
	}
	if sweep(t.Context(), store, 0); !exists(dirs["recent"] + "/own") {
		t.Error("it swept twice in a day")
	}
}

func TestContentsAreSharedOnlyWithCommandsThatMayNeedThem(t *testing.T) {
	const object = "/_cacache/content-v2/sha512/aa/bb/cc"
	root := t.TempDir()
	write(t, root+"/home/.npm"+object, "x")
	p := open(t, root)
	own := prepare(p, "ls npm.txt", "npm_config_cache")
	if exists(own + object) {
		t.Error("a command that has nothing to do with npm waited for its cache")
	}
	write(t, root+"/w/package-lock.json", "{}")
	backdate(t, root+"/w/package-lock.json", time.Minute)
	if prepare(p, "make", ""); !exists(own + object) {
		t.Error("a project with a lock file did not get npm's cache")
	}

	must(t, os.Remove(root+"/home/.npm"+object))
	if prepare(open(t, root), "npm ci", ""); exists(own + object) {
		t.Error("a link to what the person has cleaned out is still in npm's way")
	}
}

func TestLockFilesNameWhatIsSharedOfALargeCache(t *testing.T) {
	root := t.TempDir()
	sum := sha512.Sum512(nil)
	object := fmt.Sprintf("_cacache/content-v2/sha512/%x/%x/%x", sum[:1], sum[1:2], sum[2:])
	write(t, root+"/home/.npm/"+object, "")
	write(t, root+"/home/go/pkg/mod/a.test/!b@v1.0.0/b.go", "")
	write(t, root+"/home/go/x@v1/secret", "")
	write(t, root+"/w/web/package-lock.json", `{"integrity": "sha512-`+base64.StdEncoding.EncodeToString(sum[:])+`"}`)
	write(t, root+"/w/go.sum", "a.test/B v1.0.0 h1:x\r\na.test/missing v1.0.0 h1:x\n../../x v1 h1:x\n")
	write(t, root+"/home/.cache/uv/archive-v0/id/dep/a.py", "")
	write(t, root+"/home/.cache/uv/wheels-v6/pypi/dep/1.0-any.lock", "")
	must(t, os.Symlink("../../../archive-v0/id", root+"/home/.cache/uv/wheels-v6/pypi/dep/1.0-any"))
	write(t, root+"/w/uv.lock", "[[package]]\r\nname = \"dep\"\r\nversion = \"1.0\"\r\n")
	var got []string
	p := open(t, root)
	for _, c := range p.places {
		for _, it := range p.pinnedItems(c) {
			got = append(got, it.path)
		}
	}
	if want := "a.test/!b@v1.0.0 " + object + " archive-v0/id/dep/a.py wheels-v6/pypi/dep/1.0-any"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if _, complete := find(os.DirFS(root+"/home/.npm"), []rule{link("_cacache/content-v2/*/*/*/*")}, 3); complete {
		t.Error("the search went past its limit")
	}
}

func TestALinkInAStandInLeadsBelayNowhere(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/home/.cache/pre-commit/db.db", "x")
	must(t, os.Mkdir(root+"/outside", 0o755))
	p := open(t, root)
	must(t, os.Symlink(root+"/outside", p.dir+"/own/cache"))
	prepare(p, "true", "")
	if entries, _ := os.ReadDir(root + "/outside"); len(entries) > 0 {
		t.Errorf("belay wrote %v outside", entries)
	}
}

func TestEveryGlobFindsWhatItMatches(t *testing.T) {
	root := t.TempDir()
	shared := []string{
		"go/pkg/mod/a.test/b/v2@v2.0.0", "go/pkg/mod/c.test@v1.0.0", "go/pkg/mod/cache/download/a.test/b/@v/v1.0.0.zip",
		"go/pkg/mod/cache/download/sumdb/s/tile/8/0/x001/002.p/3", "go/pkg/mod/cache/download/sumdb/s/lookup/a.test/b@v1.0.0",
		".cargo/registry/index/r/.cache/se/rd/serde", ".cargo/git/db/a/refs/heads/main", ".cargo/git/db/a/HEAD", ".cargo/config.toml",
		".gradle/wrapper/dists/gradle-9.0-bin/h/gradle-9.0", ".gradle/wrapper/dists/gradle-9.0-bin/h/gradle-9.0-bin.zip.ok",
	}
	private := []string{"go/pkg/mod/cache/download/a.test/b/@v/list", "go/pkg/mod/cache/lock", ".cargo/credentials.toml", ".gradle/wrapper/dists/gradle-9.0-bin/h/gradle-9.0-bin.zip.lck"}
	for _, name := range append(private, shared...) {
		write(t, root+"/home/"+name, "")
	}
	p := open(t, root)
	p.Prepare(Command{Script: "go; cargo", Online: true, CanWrite: func(string) bool { return false }})
	for i, name := range append(private, shared...) {
		if got := exists(p.dir + "/own/" + strings.TrimPrefix(name, ".")); got != (i >= len(private)) {
			t.Errorf("%s is shared: %v", name, got)
		}
	}
}

func TestGoCacheReadsThroughAndWritesItsOwn(t *testing.T) {
	t.Setenv("GOCACHE", "")
	own, persons := t.TempDir(), t.TempDir()
	serve := func(own, requests string) (responses []goResponse) {
		var out bytes.Buffer
		must(t, ServeGoCache(strings.NewReader(requests), &out, own, persons))
		for decoder := json.NewDecoder(&out); decoder.More(); {
			responses = append(responses, goResponse{})
			must(t, decoder.Decode(&responses[len(responses)-1]))
		}
		return responses[1:]
	}
	put := func(id string) string {
		return `{"Command":"put","ActionID":"` + id + `","OutputID":"` + id + `","BodySize":2}` + "\n\n\"aGk=\"\n"
	}
	get := func(id string) string { return `{"Command":"get","ActionID":"` + id + `"}` + "\n\n" }
	serve(persons, put("AAAA"))
	got := serve(own, put("BBBB")+get("AAAA")+get("BBBB")+get("CCCC"))
	if !sandbox.Holds(persons, got[1].DiskPath) || !sandbox.Holds(own, got[2].DiskPath) || !got[3].Miss {
		t.Fatalf("the answers are %+v", got)
	}
	if text, _ := os.ReadFile(got[2].DiskPath); string(text) != "hi" {
		t.Errorf("it stored %q", text)
	}
	if got := serve(os.DevNull, put("BBBB")+get("AAAA")); got[0].Err == "" || got[1].Miss {
		t.Errorf("where nothing can be stored, the answers are %+v", got)
	}
	backdate(t, got[1].DiskPath, 9*day)
	backdate(t, got[2].DiskPath, 9*day)
	if serve(own, `{"Command":"close"}`+"\n"); !exists(got[1].DiskPath) || exists(got[2].DiskPath) {
		t.Error("trimming must drop the project's old files, and none of the person's")
	}
}
