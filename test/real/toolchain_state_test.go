//go:build real && linux

package real_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

const registryToken = "dummy-registry-token"

// toolCase is one tool as a person has set it up and used it. Its scripts know their registry as $REGISTRY.
type toolCase struct {
	name     string
	person   string      // This runs outside the sandbox first, while the registry is up.
	commands [][2]string // Each is a script for the model, and a part of its output.
	after    string      // This runs outside the sandbox at the end.
}

const npmrc = `printf 'registry=%s/\n%s/:_authToken=` + registryToken + `\nignore-scripts=true\nupdate-notifier=false\n' $REGISTRY ${REGISTRY#http:} >~/.npmrc
	echo '{"name":"p","version":"1.0.0","license":"MIT","dependencies":{"dep":"1.0.0"}}' >package.json
`

const usesDep = ` && test ! -e node_modules/dep/ran && node -p 'require("dep")'`

var toolCases = []toolCase{{
	name:   "npm",
	person: npmrc + `npm install --no-audit; rm -r node_modules`,
	commands: [][2]string{
		{"npm config get registry", "http://127.0.0.1:"},
		{"npm ci --offline --no-audit" + usesDep, "from dep"},
		{`node -p 'fs.readFileSync(os.homedir() + "/.npmrc", "hex").includes(Buffer.from("_authToken").toString("hex"))'`, "false"},
	},
	after: "true" + usesDep,
}, {
	name:   "yarn",
	person: npmrc + `printf 'registry "%s"\nignore-scripts true\ndisable-self-update-check true\n' $REGISTRY >~/.yarnrc; yarn install; rm -r node_modules`,
	commands: [][2]string{
		{"yarn config get registry", "http://127.0.0.1:"},
		{"yarn install --offline" + usesDep, "from dep"},
	},
	after: "true" + usesDep,
}, {
	name:     "pnpm",
	person:   npmrc + `pnpm install; rm -r node_modules`,
	commands: [][2]string{{"pnpm install --offline --frozen-lockfile && test ! -e .pnpm-store" + usesDep, "from dep"}},
	after:    "true" + usesDep,
}, {
	name: "uv and pip",
	person: `index=http://me:` + registryToken + `@${REGISTRY#http://}/simple; mkdir -p ~/.config/{pip,uv} ~/.local/share/uv/python
		printf '[global]\nindex-url = %s\n' $index >~/.config/pip/pip.conf
		printf 'python-preference = "only-managed"\npython-downloads = "never"\n[[index]]\nurl = "%s"\ndefault = true\n' $index >~/.config/uv/uv.toml
		managed=~/.local/share/uv/python/cpython-3.12.15-linux-$(uname -m)-gnu; python=$(command -v python3.12)
		mkdir -p $managed/bin; cp $python $managed/bin/; ln -s ${python%/bin/*}/lib $managed/
		uv venv; uv pip install dep; rm -r .venv`,
	commands: [][2]string{
		{"pip config list", "index-url='http://127.0.0.1:"},
		{"uv venv --offline && uv pip install --offline dep && .venv/bin/python -c 'import dep'", "from dep"},
	},
	after: "rm -r ~/.cache/uv; .venv/bin/python -c 'import dep'",
}, {
	name: "pre-commit",
	person: `git init -q ~/hooks; printf -- '- {id: greet, name: greet, entry: echo greeted, language: system, verbose: true}\n' >~/hooks/.pre-commit-hooks.yaml
		git -C ~/hooks add .; git -C ~/hooks commit -qm hooks
		printf 'repos:\n- {repo: %s, rev: "%s", hooks: [{id: greet}]}\n' ~/hooks $(git -C ~/hooks rev-parse HEAD) >.pre-commit-config.yaml
		git add .; pre-commit install --install-hooks; rm -rf ~/hooks; echo unstaged >>notes.txt`,
	commands: [][2]string{{"git commit -m Check", "greeted"}},
	after:    "grep unstaged notes.txt; git log | grep Check",
}, {
	name: "mise",
	person: `bin=~/.local/share/mise/installs/node/22.1.0/bin; mkdir -p $bin; printf '#!/bin/sh\necho pinned $GREETING\n' >$bin/node; chmod +x $bin/node
		printf '[tools]\nnode = "22.1.0"\n[env]\nGREETING = "hello"\n[settings]\noffline = true\n' >mise.toml; mise trust; mise reshim`,
	commands: [][2]string{
		{"mise exec -- node", "pinned hello"},
		{"~/.local/share/mise/shims/node", "pinned hello"},
	},
}, {
	name: "gradle",
	person: `mkdir -p ~/.gradle src/main/java; printf 'greeting=hello\nrepoPassword=` + registryToken + `\n' >~/.gradle/gradle.properties
		echo 'class A {}' >src/main/java/A.java; touch settings.gradle
		echo 'plugins { id "java" }; println "$greeting ${findProperty("repoPassword")}"' >build.gradle`,
	commands: [][2]string{{"gradle --offline jar && ls build/libs/*.jar", "hello null"}},
}}

func TestToolsRunOfflineAsThePersonSetThemUp(t *testing.T) {
	tools := installed(t, "toolchains")
	contain := filepath.Join(t.TempDir(), "contain")
	if out, err := exec.Command("go", "build", "-o", contain, "../contain").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, c := range toolCases {
		t.Run(c.name+" with namespaces", func(t *testing.T) { c.run(t, tools, "") })
		t.Run(c.name+" without", func(t *testing.T) { c.run(t, tools, contain) })
	}
}

func (c toolCase) run(t *testing.T, tools, launcher string) {
	registry := newRegistry(t)
	w := newWorkspace(t)
	w.env = append(w.env, "PATH="+tools+"/bin:/usr/bin:/bin", "REGISTRY="+registry.URL)
	w.env = append(w.env, "FAKEROOTKEY=1") // Without it, root's Yarn takes /usr/local/share for its home.
	w.outside(`git config --global user.name Test; git config --global user.email test@example.com; ` + c.person)
	registry.Close()
	const listHome = `find ~ -name belay-caches -prune -o -type f -print0 | sort -z | xargs -0 cksum`
	before := w.outside(listHome)

	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == len(c.commands) {
			return modeltest.Reply{Text: "Done."}
		}
		input, _ := json.Marshal(map[string]any{"command": c.commands[r.N][0], "timeout": 200})
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "bash", Input: string(input)}}}
	})
	output := w.outside(fmt.Sprintf("%s %s run --json --sandbox os --model openai/m --base-url %s Build.", launcher, binary, model.URL))
	for i, got := range (result{t: t, stdout: []byte(output)}).all("call.finished") {
		script, want := c.commands[i][0], c.commands[i][1]
		wasRefused := strings.Contains(got.Output, "[Sandbox:")
		if got.Status != "ok" || !strings.Contains(got.Output, want) || wasRefused {
			t.Errorf("%s: %s, want %q and no refusal in:\n%s", script, got.Status, want, got.Output)
		}
	}
	if after := w.outside(listHome); after != before {
		t.Errorf("the person's home was:\n%s\nand is:\n%s", before, after)
	}
	w.outside(c.after)
}

// outside runs a script in the workspace with no sandbox, and gives its standard output.
func (w workspace) outside(script string) string {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(w.t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, &stderr
	output, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return string(output)
}

// newRegistry serves the package "dep" to npm's and to Python's installers. The one for npm has an install script.
func newRegistry(t *testing.T) *httptest.Server {
	var tarball, wheel bytes.Buffer
	compressed := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(compressed)
	for name, text := range map[string]string{
		"package/package.json": `{"name":"dep","version":"1.0.0","scripts":{"postinstall":"touch ran"}}`,
		"package/index.js":     `module.exports = "from dep"`,
	} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
		_, _ = archive.Write([]byte(text))
	}
	_, _ = archive.Close(), compressed.Close()
	zipped := zip.NewWriter(&wheel)
	for name, text := range map[string]string{
		"dep.py":                     `print("from dep")`,
		"dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
		"dep-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"dep-1.0.dist-info/RECORD":   "dep.py,,\n",
	} {
		f, _ := zipped.Create(name)
		_, _ = f.Write([]byte(text))
	}
	_ = zipped.Close()
	sum := sha512.Sum512(tarball.Bytes())

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=3600")
		switch r.URL.Path {
		case "/dep":
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0","hasInstallScript":true,
				"dist":{"tarball":"http://%s/dep/-/dep-1.0.0.tgz","shasum":"%x","integrity":"sha512-%s"}}}}`,
				r.Host, sha1.Sum(tarball.Bytes()), base64.StdEncoding.EncodeToString(sum[:]))
		case "/dep/-/dep-1.0.0.tgz":
			_, _ = w.Write(tarball.Bytes())
		case "/simple/dep/":
			_, _ = fmt.Fprint(w, `<html><a href="/dep-1.0-py3-none-any.whl">dep-1.0-py3-none-any.whl</a></html>`)
		case "/dep-1.0-py3-none-any.whl":
			_, _ = w.Write(wheel.Bytes())
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}
