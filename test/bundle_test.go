package test

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// parkedInCI exports a parked session. The world that it returns is a laptop with a clone of the project.
func parkedInCI(t *testing.T) (w *world, bundle string) {
	w = scriptedWorld(t, func(r modeltest.Request) reply {
		return []reply{calls(bash("echo fixed >> a; echo KEY=hush > .env; cp .env copy; mkdir d; ln -s ../a d/link; rm gone")), calls(write("b", "last")), say("done")}[min(r.N, 2)]
	})
	w.sh("git init -q . && for f in a gone other; do echo old > $f; done && git add . && git commit -qm first && git clone -q . ../laptop && echo junk > ci.log")
	w.belay(3, run("ask", "--allow", "write(elsewhere)", "--base-url", w.model.URL+"/", "--sandbox", "none", "go")...)
	w.belay(0, "approve", w.approval(), "--session-wide")
	w.belay(3, "resume", "s")
	w.write("diary", "hush")
	bundle = filepath.Join(w.root, "s.belay")
	w.has(w.belay(0, "export", "s", "-o", bundle).stderr, "left out: .env, copy\n")
	w.dir, w.home = filepath.Join(w.root, "laptop"), filepath.Join(w.root, "home2")
	w.env["BELAY_HOME"] = w.home
	return w, bundle
}

// rezip changes the files of a bundle.
func (w *world) rezip(bundle string, change func(name, content string) string) string {
	r, err := zip.OpenReader(bundle)
	w.must(err)
	defer r.Close()
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, f := range r.File {
		in, err := f.Open()
		w.must(err)
		content, err := io.ReadAll(in)
		w.must(err)
		out, err := z.Create(f.Name)
		w.must(err)
		_, err = io.WriteString(out, change(f.Name, string(content)))
		w.must(err)
	}
	w.must(z.Close())
	return b.String()
}

func TestABadBundleChangesNothing(t *testing.T) {
	w, bundle := parkedInCI(t)
	replacing := func(old, with string) string {
		return w.rezip(bundle, func(_, content string) string { return strings.ReplaceAll(content, old, with) })
	}
	whole, bad := w.read(bundle), filepath.Join(w.root, "bad.belay")
	w.rezip(bundle, func(name, content string) string {
		if name != "events.jsonl" {
			w.lacks(content, "hush", ".env")
		}
		return content
	})
	w.must(os.Symlink(w.root, w.path("out")))
	for _, c := range []struct{ content, want string }{
		{whole[:len(whole)/2], "cut short"},
		{replacing("old\nfixed", "old\nfixes"), "content of a"},
		{replacing(`"path":"d/link"`, `"path":"../link"`), `may not change "../link"`},
		{replacing(`"path":"d/link"`, `"path":".GIT/hooks/x"`), "may not change"},
		{replacing(`"path":"d/link"`, `"path":".belay/config.toml"`), "may not change"},
		{replacing(`"path":"d/link"`, `"path":"out/link"`), "out/link"},
		{replacing(`"format":2`, `"format":3`), "newer version"},
		{replacing(`"git":{`, `"git":{"moves":[{"name":"refs/../config"},{"name":"HEAD","after":"ref: refs/heads/x"}],`), "only HEAD, branches and tags"},
		{replacing(`"seq":3,`, `"seq":4,`), "follows"},
		{replacing(`"type":"turn.started"`, `"type":"turn.finished"`), "cannot follow"},
	} {
		w.write(bad, c.content)
		w.has(w.belay(1, "import", bad).stderr, "bad.belay", c.want)
		w.equal("the workspace after "+c.want, w.sh("git status --short; ls .. | grep link || true"), "?? out\n")
	}
	w.write("a", "uncommitted")
	w.has(w.belay(1, "import", bundle).stderr, "not the base", ": a")
	w.sh("git checkout -q a; echo more >> other; git commit -qam another; echo uncommitted >> other")
	w.has(w.belay(1, "import", bundle).stderr, "not the base", "checkout of commit", "not committed", ": other")
	w.equal("the workspace", w.sh("git status --short"), " M other\n?? out\n")
	w.equal("sessions", w.sessions(), "")
}
