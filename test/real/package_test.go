//go:build real

package real_test

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

const (
	module     = "github.com/belay/belay"
	releaseTag = "v0.1.0"
	release    = module + "@" + releaseTag
)

// A place is a folder to run programs in, and their whole environment.
type place struct {
	dir string
	env []string
}

// checkout is this tree, with the caller's environment.
var checkout = place{dir: "../.."}

func (p place) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

// run returns the stdout of a program that must succeed.
func (p place) run(t *testing.T, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (p place) with(env ...string) place { return place{p.dir, slices.Concat(p.env, env)} }

// publish commits this tree, as git would take it now, to a tagged repository. It returns that
// repository, and an empty folder of a user for whom the module's URL leads there.
func publish(t *testing.T) (repo, user place) {
	t.Helper()
	goEnv := func(name string) string { return checkout.run(t, "go", "env", name) }
	user = place{t.TempDir(), cleanEnv(t)}.with(
		"PATH="+goEnv("GOROOT")+"/bin:"+os.Getenv("PATH"),
		// With these, whatever `make build` compiled is not compiled again.
		"GOCACHE="+goEnv("GOCACHE"), "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
		// The caller's module cache serves as the proxy. Used directly, it would keep our made-up tag for good.
		"GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download", "GOPRIVATE="+module, "GOSUMDB=off")
	checkout.run(t, "go", "mod", "graph") // fetches the go.mod files that a build does not need
	repo = place{t.TempDir(), user.env}.with("GOMODCACHE=" + goEnv("GOMODCACHE"))

	files := checkout.run(t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	names := slices.DeleteFunc(strings.Split(files, "\x00"), func(name string) bool {
		_, err := os.Lstat(filepath.Join(checkout.dir, name))
		return name == "" || err != nil
	})
	tarball := filepath.Join(t.TempDir(), "tree.tar")
	checkout.run(t, append([]string{"tar", "-cf", tarball}, names...)...)
	repo.run(t, "tar", "-xf", tarball, "--no-same-owner")
	repo.run(t, "git", "init")
	repo.run(t, "git", "remote", "add", "origin", "https://"+module)
	repo.run(t, "git", "add", ".")
	repo.run(t, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Release")
	repo.run(t, "git", "tag", releaseTag)
	user.run(t, "git", "config", "--global", "url.file://"+repo.dir+".insteadOf", "https://"+module)
	return repo, user.with("GIT_ALLOW_PROTOCOL=file")
}

// wantTurn has a program, given a model's URL and a prompt, run a command in a new home and workspace.
func wantTurn(t *testing.T, program ...string) {
	t.Helper()
	mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == 0 {
			return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: `{"command":"echo $((6*7)) | tee answer.txt"}`}}}
		}
		return modeltest.Reply{Text: "It printed " + r.Messages[len(r.Messages)-1].Content}
	})
	work := place{t.TempDir(), cleanEnv(t)}
	if got := work.run(t, append(program, mock.URL, "Work it out.")...); !strings.HasPrefix(got, "It printed 42") {
		t.Errorf("the answer is %q, want the command's output in it", got)
	}
	if got, err := os.ReadFile(filepath.Join(work.dir, "answer.txt")); string(got) != "42\n" {
		t.Errorf("answer.txt holds %q (%v), want what the command wrote", got, err)
	}
}

func wantRelease(t *testing.T, belay string) {
	t.Helper()
	if got := (place{t.TempDir(), cleanEnv(t)}).run(t, belay, "--version"); got != "belay version "+releaseTag {
		t.Errorf("--version printed %q, want %s", got, releaseTag)
	}
	wantTurn(t, belay, "run", "--approve", "all", "--model", "openai/mock", "--base-url")
}

func TestPackagedAsAModule(t *testing.T) {
	_, user := publish(t)

	t.Run("download", func(t *testing.T) {
		// The go command refuses to make a zip that breaks any of its rules.
		var got struct{ Zip, GoMod string }
		decode(t, []byte(user.run(t, "go", "mod", "download", "-json", release)), &got)
		var mod struct{ Replace, Exclude []any }
		decode(t, []byte(user.run(t, "go", "mod", "edit", "-json", got.GoMod)), &mod)
		if len(mod.Replace)+len(mod.Exclude) > 0 {
			t.Errorf("go.mod has %+v, which go install refuses and importers ignore", mod)
		}

		archive, err := zip.OpenReader(got.Zip)
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		// A folder that is embedded still compiles with some of its files left out.
		embedded := strings.Fields(checkout.run(t, "go", "list", "-f", "{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}", "./..."))
		if len(embedded) == 0 {
			t.Error("go list names no embedded file")
		}
		for _, name := range embedded {
			if _, err := fs.Stat(archive, release+strings.TrimPrefix(name, module)); err != nil {
				t.Errorf("an embedded file is not in the module's zip: %v", err)
			}
		}
	})

	t.Run("install", func(t *testing.T) {
		user.with("GOBIN="+user.dir).run(t, "go", "install", module+"/cmd/belay@"+releaseTag)
		wantRelease(t, filepath.Join(user.dir, "belay"))
	})

	t.Run("import", func(t *testing.T) {
		project := place{t.TempDir(), user.env}
		if err := os.CopyFS(project.dir, os.DirFS("testdata/importer")); err != nil {
			t.Fatal(err)
		}
		project.run(t, "go", "mod", "init", "example.com/importer")
		project.run(t, "go", "get", release)
		project.run(t, "go", "build")
		wantTurn(t, filepath.Join(project.dir, "importer"))
	})
}

func TestPackagedAsAnArchive(t *testing.T) {
	goreleaser := filepath.Join(installed(t, "goreleaser"), "bin", "goreleaser")
	repo, user := publish(t)

	// Each other platform would take minutes to compile.
	here := runtime.GOOS + "_" + runtime.GOARCH
	config := filepath.Join(t.TempDir(), "goreleaser.yaml")
	all, targets := repo.run(t, "cat", ".goreleaser.yaml"), regexp.MustCompile(`targets: \[.*`+here+`.*\]`)
	if !targets.MatchString(all) {
		t.Fatalf(".goreleaser.yaml has no target %s", here)
	}
	if err := os.WriteFile(config, []byte(targets.ReplaceAllString(all, "targets: ["+here+"]")), 0o644); err != nil {
		t.Fatal(err)
	}
	// The notices cover every platform's modules, and fetch those that this one does not need.
	checkout.run(t, "scripts/notices", filepath.Join(t.TempDir(), "notices"))
	repo.run(t, goreleaser, "release", "--config", config)

	archive := filepath.Join(repo.dir, "bin/release", "belay_"+releaseTag[1:]+"_"+here+".tar.gz")
	user.run(t, "tar", "-xzf", archive)
	belay := filepath.Join(user.dir, "belay")
	wantRelease(t, belay)
	if runtime.GOOS == "linux" {
		wantStaticAndStripped(t, belay)
	}

	notices := user.run(t, "cat", "NOTICES.txt")
	want := []string{"Mozilla Public License Version 2.0"}
	for _, dep := range regexp.MustCompile(`\tdep\t(\S+)\t(\S+)`).FindAllStringSubmatch(user.run(t, "go", "version", "-m", belay), -1) {
		want = append(want, dep[1]+"@"+dep[2]+"/")
	}
	if len(want) == 1 {
		t.Error("the binary names no module")
	}
	for _, text := range want {
		if !strings.Contains(notices, text) {
			t.Errorf("NOTICES.txt lacks %s", text)
		}
	}

	wantRefusal := func(text string, n int) {
		t.Helper()
		out, err := repo.command("scripts/check-release", "bin/release").CombinedOutput()
		if err == nil || strings.Count(string(out), text) != n {
			t.Errorf("check-release gave %v, want it to fail with %d of %q:\n%s", err, n, text, out)
		}
	}
	wantRefusal("the archive is missing", 3)
	wantRefusal(": ok", 1)
	if err := os.Truncate(archive, 1000); err != nil {
		t.Fatal(err)
	}
	wantRefusal("does not match checksums.txt", 1)
}

func wantStaticAndStripped(t *testing.T, path string) {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for _, name := range []string{".interp", ".dynamic", ".symtab", ".debug_info"} {
		if f.Section(name) != nil {
			t.Errorf("the binary has the section %s, want it static and stripped", name)
		}
	}
}
