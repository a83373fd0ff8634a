package policy_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/tool"
)

const (
	ask  = policy.ModeAsk
	auto = policy.ModeAuto
	all  = policy.ModeAll
)

func TestMalformedRules(t *testing.T) {
	for text, hint := range map[string]string{
		"": "write TOOL", "git push": "bash(PREFIX)", "mcp__[": "write TOOL", "Bash(ls)": "write bash(ls)", "bash(ls": `end with ")"`,
		"bash()": "every command", "bash(*)": "every command", "bash(git * main)": "no wildcard", "bash(ls | wc)": "one command",
		"bash(ls; rm)": "one command", "bash(A=1 ls)": "assignment", "bash(ls > f)": "redirect", "bash(echo $x)": "variable",
		"read()": "give a glob", "read([a)": "malformed", "read($HOME/x)": "~/", "read(~bob/x)": "~/", "read(*/../x)": "wildcard",
		"read(!a)": "negated", `read("a")`: "without quotes", "grep(src)": "read(src)", "deploy(test)": "no argument",
		"host_port": "host_port(8080)", "host_port(0)": "1 to 65535", "publish_port(http)": "1 to 65535", "fetch(x)": "no argument",
	} {
		if _, err := policy.ParseRule(policy.Deny, text, ""); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%q: %v, want a hint of %q", text, err, hint)
		}
	}
}

func TestFilesAndTools(t *testing.T) {
	w := newWorld(t)
	needs := func(r policy.Request, need tool.Need) policy.Request {
		r.Need = need
		return r
	}
	generic := policy.Request{Tool: "mcp__github__merge", Input: json.RawMessage(`{"id": 1}`)}
	for _, tt := range []struct {
		request policy.Request
		want    string // in ask, auto and all; then all with no sandbox
	}{
		{w.read("src/tokenizer.go"), "allow allow allow allow"},
		{w.read(".env.example"), "allow allow allow allow"},
		{w.read("id_rsa.pub"), "allow allow allow allow"},
		{w.read("innocent"), "ask ask allow allow"},
		{w.read("deploy/id_ed25519"), "ask ask allow allow"},
		{w.read("outlink/notes.txt"), "ask allow allow allow"},
		{w.read("../ws2/file"), "ask allow allow allow"},
		{w.read("../ws2/.env"), "ask ask allow allow"},
		{w.read("/proc/self/environ"), "deny deny deny allow"},
		{w.read("/proc/self/mem"), "deny deny deny allow"},
		{w.read("/proc/thread-self/cmdline"), "deny deny deny allow"},
		{w.read("/proc/kcore"), "ask ask allow allow"},
		{w.write("/tmp/belay-repro.py"), "ask allow allow allow"},
		{w.read("/tmp/belay-out.log"), "allow allow allow allow"},
		{w.write(".env"), "ask ask allow allow"},
		{w.write(".env.local"), "ask allow allow allow"},
		{w.read("~/.aws/credentials"), "ask ask deny allow"},
		{w.read("privatelink/token"), "deny deny deny deny"},
		{w.write("src/new.go"), "ask allow allow allow"},
		{w.write(".git/refs/heads/config"), "ask allow allow allow"},
		{w.write(".github/config"), "ask allow allow allow"},
		{w.write("../outside/new"), "ask ask deny allow"},
		{w.write(".Belay/config.toml"), "deny deny deny allow"},
		{w.write(".git/worktrees/a/config.worktree"), "deny deny deny allow"},
		{generic, "ask ask allow allow"},
		{policy.Request{Tool: "lookup", ReadOnly: true}, "allow allow allow allow"},
		{needs(generic, tool.Never), "allow allow allow allow"},
		{needs(w.read("privatelink/token"), tool.Never), "deny deny deny deny"},
		{needs(w.read("README.md"), tool.Always), "ask ask allow allow"},
		{needs(bash("ls"), tool.Always), "ask ask allow allow"},
		{bash("# nothing"), "allow allow allow allow"},
	} {
		want := strings.Fields(tt.want)
		for i, w := range []world{w.in(ask), w.in(auto), w.in(all), w.in(all).unconfined()} {
			w.expect(tt.request, want[i])
		}
	}
	w.in(ask, "allow mcp__github__*").expect(generic, "allow")
	w.in(ask, "allow mcp__github__*").expect(needs(generic, tool.Always), "ask")
	w.in(ask, "ask mcp__*").expect(needs(generic, tool.Never), "ask")
	w.in(all, "deny mcp__*", "allow *").expect(needs(generic, tool.Never), "deny")
}

func TestRules(t *testing.T) {
	w := newWorld(t)
	for _, tt := range []struct {
		mode    policy.Mode
		rules   string
		request policy.Request
		want    string
	}{
		{ask, "allow bash(go test *)", bash("go test ./... | tail"), "allow"},
		{ask, "allow bash(go test:*)", bash("timeout 60 go test"), "allow"},
		{ask, "allow bash(go test)", bash("go testx"), "ask"},
		{ask, "allow bash(go test)", bash("./go test"), "ask"},
		{ask, "allow bash(go test)", bash("go test; make"), "ask"},
		{ask, "allow bash(go test)", bash("go test > out"), "ask"},
		{ask, "allow bash(go test)", bash("PATH=. go test"), "ask"},
		{ask, "allow bash(cat)", bash("cat .env"), "ask"},
		{ask, "allow bash(timeout)", bash("timeout 5 make"), "ask"},
		{ask, "allow bash(sudo make)", bash("sudo make"), "allow"},
		{ask, "allow bash(git commit)", bash(`git -C src commit -m "a && b"`), "allow"},
		{ask, "allow bash(git)", bash("git -c core.editor=vi commit"), "ask"},
		{ask, "allow bash(rm)", bash("rm -rf build"), "allow"},
		{ask, "allow bash(rm)", bash("rm -rf ../outside"), "ask"},
		{ask, "allow bash", bash("$anything"), "allow"},
		{ask, "allow bash, deny bash(rm)", bash("$anything"), "ask"},
		{auto, "allow bash(git), ask bash(git log)", bash("git log"), "ask"},
		{all, "ask bash(git log)", bash("git log"), "allow"},
		{policy.ModeNone, "allow bash(make)", bash("make"), "allow"},
		{all, "deny bash", bash("# nothing"), "deny"},
		{all, "deny bash(git push)", bash("/usr/bin/git -C src --no-pager push"), "deny"},
		{all, "deny bash(git push)", bash("git commit -m push"), "allow"},
		{all, "deny bash(git push)", bash("git $verb"), "deny"},
		{all, "deny bash(git push)", bash(`git add "$file"`), "allow"},
		{all, "deny bash(git push)", bash("echo push | xargs git"), "deny"},
		{all, "deny bash(git push --force)", bash("git push origin --force"), "deny"},
		{all, "deny bash(git push --force)", bash("git push origin"), "allow"},
		{all, "deny bash(rm -rf)", bash("rm -f x -r"), "deny"},
		{all, "deny bash(kubectl delete)", bash("kubectl -n prod delete pod"), "deny"},
		{auto, "deny bash(curl)", bash("strace -f curl x"), "deny"},
		{auto, "deny bash(export)", bash("export a=1"), "deny"},

		{ask, "allow write(src)", w.write("src/a/b.go"), "allow"},
		{ask, "allow edit(src/*.go)", w.write("src/a/b.go"), "ask"},
		{ask, "allow write(*.txt)", w.write("a/b.txt"), "allow"},
		{ask, "allow write(*.txt)", w.write("../outside/notes.txt"), "ask"},
		{ask, "allow write(./outlink)", w.write("outlink/notes.txt"), "ask"},
		{ask, "allow write(src)", bash("echo x > src/a; mkdir src/b; cp README.md src"), "allow"},
		{ask, "allow write(src)", bash("touch src/a b"), "ask"},
		{ask, "allow write(src)", bash("rm -r src"), "ask"},
		{ask, "allow read(../outside)", bash("cat outlink/notes.txt"), "allow"},
		{ask, "allow read(../outside)", w.write("../outside/notes.txt"), "ask"},
		{all, "allow read(~/.aws)", w.read("~/.aws/credentials"), "allow"},
		{all, "allow write(" + w.root + "/outside/)", w.write("../outside/new"), "allow"},
		{all, "allow read(~)", w.read("~/.belay-home/token"), "deny"},
		{all, "deny read(*.go)", w.write("src/MAIN.GO"), "deny"},
		{all, "deny read(*.txt)", w.read("../outside/notes.txt"), "deny"},
		{all, "deny read(ws)", w.read("README.md"), "allow"},
		{all, "deny read(./inlink)", w.read("src/main.go"), "deny"},
		{all, "deny read(src/main.go)", bash("cd src && cat m*"), "deny"},
		{all, "deny write(src)", bash("cat src/main.go"), "allow"},
		{all, "deny write(src/main.go)", bash("rm -rf src"), "deny"},
		{all, "deny write(src/README.md)", bash("cp README.md src"), "deny"},
		{auto, "deny read(./src)", bash("grep -r x"), "ask"},
		{auto, "deny write(src)", bash(`echo > "$f"`), "ask"},
		{auto, "ask write(*.md)", bash("sed -i s/a/b/ README.md"), "ask"},

		{all, "deny write(*.lock)", bash(`f=go.lock; echo x > "$f"`), "deny"},
		{all, "deny write(*.lock)", bash(`for f in *.lock; do rm "$f"; done`), "deny"},
		{all, "deny write(*.lock)", bash(`a=go; b="$a.lock"; touch "${b}"`), "deny"},
		{all, "deny write(*.lock)", bash(`f=a; for i in 1 2; do touch "$f"; f=go.lock; done`), "deny"},
		{all, "deny write(*.lock)", bash(`f=a; read f; touch "$f"`), "deny"},
		{all, "deny write(*.lock)", bash(`f=/a/go.lock; cp "$f" src`), "deny"},
		{all, "deny write(*.lock)", bash("ls | xargs rm"), "deny"},
		{all, "deny write(*.lock)", bash(`touch "$(cat list.txt)"`), "deny"},
		{all, "deny write(*.lock)", bash("perl -pi -e s/a/b/ go.lock"), "deny"},
		{all, "deny write(*.lock)", bash("perl -i.save -pe s/a/b/ go.lock"), "deny"},
		{all, "deny write(*.lock)", bash("git checkout HEAD -- go.lock"), "deny"},
		{all, "deny write(*.lock)", bash("git checkout HEAD go.lock"), "deny"},
		{all, "deny write(*.lock)", bash(`f=out.txt; echo x > "$f"`), "allow"},
		{all, "deny write(*.lock)", bash(`for f in src/*.go; do sed -i s/a/b/ "$f"; done`), "allow"},
		{all, "deny write(*.lock)", bash(`d=$(mktemp -d); touch "$d/a"; rm -rf "$d"`), "allow"},
		{all, "deny write(*.lock)", bash(`echo x > "$name.txt"`), "allow"},
		{all, "deny write(*.lock)", bash(`cd "$d" && touch notes`), "allow"},
		{all, "deny write(*.lock)", bash("perl -ne print go.lock"), "allow"},
		{all, "deny write(*.go)", bash("rm -rf src"), "deny"},
		{all, "deny read(.env)", bash("grep -r x ."), "deny"},
		{all, "deny read(.env)", bash("rg -uu x"), "deny"},
		{all, "deny read(.env)", bash("grep -r x src"), "allow"},
		{all, "deny read(.env)", bash("rg x"), "allow"},
		{all, "deny read(.env)", bash("grep -r --include='*.go' x ."), "allow"},
		{auto, "deny read(main.go)", bash("rg x"), "ask"},
		{ask, "allow read(.env)", bash("grep -r x ."), "allow"},
		{all, "deny bash(git push)", bash("npx -c 'git push'"), "deny"},
		{all, "deny bash(git push)", bash("npm exec -c 'git push'"), "deny"},
		{all, "deny bash(git push)", bash("uv run --with git bash -c 'git push'"), "deny"},
		{all, "deny bash(git push)", bash("git -C $d status"), "deny"},
		{all, "deny bash(git push)", bash("git --attr-source x push"), "deny"},
		{all, "deny bash(git push)", bash(`git --no-pager diff "$base"`), "allow"},
		{all, "deny bash(git push)", bash("git --no-pager log $x"), "allow"},
		{all, "deny bash(git push)", bash(`git -C "$d" status`), "allow"},
		{all, "deny bash(git push -f)", bash("git push --force"), "deny"},
		{all, "deny bash(pip install)", bash("python3 -m pip install x"), "deny"},
		{all, "deny bash(pip install)", bash("python -Impip -q install x"), "deny"},
		{all, "deny bash(pip install)", bash("pip3 install x"), "deny"},
		{all, "deny bash(pip install)", bash("uv pip install x"), "deny"},
		{ask, "allow bash(pip install)", bash("python3 -m pip install x"), "ask"},
		{all, "deny bash(rm -rf)", bash("rm -Rf x"), "deny"},
		{all, "deny bash(rm -rf)", bash("rm --recursive --force x"), "deny"},
		{all, "deny bash(rm -rf)", bash("rm -f x"), "allow"},
	} {
		t.Run(tt.rules, func(t *testing.T) {
			w.t = t
			w.in(tt.mode, strings.Split(tt.rules, ", ")...).expect(tt.request, tt.want)
		})
	}
	w.t = t
	w.in(ask, "allow write(**)").unconfined().expect(w.write(".git/config"), "ask")
	if v := w.in(all, "deny bash(rm)").Judge(bash("rm x")); !strings.Contains(v.Reason, "bash(rm) (config.toml:3)") {
		t.Errorf("the reason does not name the rule: %s", v.Reason)
	}
}

func TestAccess(t *testing.T) {
	w := newWorld(t)
	for rule, access := range map[string]sandbox.Access{
		"network":           {Network: true},
		"host_port(5432)":   {HostPorts: []int{5432}},
		"publish_port(80)":  {PublishPorts: []int{80}},
		"read(~/.aws)":      {ReadPaths: []string{w.real("~/.aws")}},
		"write(../outside)": {WritePaths: []string{w.real("../outside")}},
	} {
		r := bash("make")
		r.Access = access
		grants := w.in(auto, "allow bash", "allow bash(make)", "allow host_port(1)").expect(r, "ask").Grants
		w.in(all).expect(r, "deny")
		w.in(all, "allow "+rule).expect(r, "allow")
		w.in(auto, "allow "+rule).expect(r, "allow")
		w.in(auto, "deny "+rule).expect(r, "deny")
		w.in(all).unconfined().expect(r, "allow")
		r.Command, r.Grants = "make install", grants
		w.in(auto).expect(r, "ask")
	}
	r := bash("make")
	r.Access.WritePaths = w.Private
	w.in(auto, "allow write(~)").expect(r, "deny")
}

func TestGrants(t *testing.T) {
	w := newWorld(t)
	call := func(input string) policy.Request {
		return policy.Request{Tool: "deploy", Input: json.RawMessage(input)}
	}
	online := bash("npm install")
	online.Access.Network = true
	type requests = []policy.Request
	for _, tt := range []struct {
		request        policy.Request
		grants         string // these forms are stored in logs, and must not change
		covers, spares requests
	}{
		{bash("rm -rf build"), "exact(rm -rf build) in .", requests{bash(`ls && rm  -rf "build"`)}, requests{
			bash("rm -rf b*"), bash("rm -rf build src"), bash("cd / && rm -rf build"), bash("cd src && rm -rf build"),
			bash(`cd "$d" && rm -rf build`), bash("PATH=. rm -rf build"), bash("sudo rm -rf build"), bash("rm '-rf build'"),
			bash("find . -execdir rm -rf build ';'"), bash("for i in 1 2; do rm -rf build; cd src; done"),
		}},
		{bash("cd src && rm '*.go'"), "exact(rm '*.go') in ./src", nil, requests{bash("cd src && rm *.go")}},
		{bash("go test ./..."), "bash(go test)", requests{bash("go test -race ./src")}, requests{bash("go run ."), bash("go test -exec sh"), bash("GOFLAGS=x go test")}},
		{bash("python a.py"), "exact(python a.py) in .", nil, requests{bash("python b.py")}},
		{bash("cat data.json | psql"), "exact(cat data.json | psql) in .", nil, requests{bash("echo drop | psql"), bash("psql <<< drop")}},
		{bash("make > log"), "write(./log)\nexact(make) in .", requests{w.write("log")}, requests{bash("make > other")}},
		{w.write("a[1]*.go"), `write(./a\[1\]\*.go)`, nil, requests{w.write("a1x.go"), w.write("src/a[1]*.go")}},
		{w.read("~"), "read(" + w.real("~") + ")", nil, requests{w.read("~/.ssh/id_rsa")}},
		{call(`{"to": "test"}`), `deploy with {"to":"test"}`, requests{call(`{ "to":"test" }`)}, requests{call(`{"to":"live"}`)}},
		{online, "exact(npm install) in .\nnetwork for exact(npm install)", nil, nil},
		{bash("make; $unknown"), "", nil, nil},
		{bash(`rm -rf "$dir"`), "", nil, nil},
		{bash("python <<END\nprint(1)\nEND"), "", nil, nil},
	} {
		grants := w.expect(tt.request, "ask").Grants
		if got := strings.Join(grants, "\n"); got != tt.grants {
			t.Errorf("%s%s: grants %q, want %q", tt.request.Command, tt.request.Path, got, tt.grants)
		}
		for want, others := range map[string]requests{"allow": tt.covers, "ask": tt.spares} {
			for _, r := range others {
				r.Grants = slices.Clone(grants)
				w.expect(r, want)
			}
		}
	}
	r := bash("make")
	r.Grants = w.Judge(r).Grants
	w.in(ask, "ask bash(make)").expect(r, "allow")
	w.in(ask, "deny bash(make)").expect(r, "deny")
	w.in(policy.ModeNone).expect(r, "deny")
}

func TestQuotedOperatorsAreOneCommand(t *testing.T) {
	w := newWorld(t)
	for _, command := range []string{`awk 'NR>3 && NR<9' f`, `git commit -m "a && b"`, "git commit -m \"$(cat <<'EOF'\na && b\nEOF\n)\""} {
		if findings := w.Judge(bash(command)).Findings; len(findings) != 1 {
			t.Errorf("%q: %+v", command, findings)
		}
	}
}

func TestPrivateFolders(t *testing.T) {
	w := newWorld(t).in(all)
	w.Private = []string{w.root + "/ws/inlink"}
	w.expect(w.read("src/main.go"), "deny")
	w.expect(w.read("README.md"), "allow")
	w.expect(bash("grep -r x ."), "allow") // the sandbox hides it
	w.unconfined().expect(bash("grep -r x ."), "deny")

	dir := w.root + "/.belay/workspaces/one"
	must(t, os.MkdirAll(dir, 0o755))
	box, err := local.New(local.Options{Dir: dir})
	must(t, err)
	defer box.Close()
	w.Files, w.Private = box, []string{w.root + "/.belay"}
	w.expect(w.write("main.go"), "allow")
	w.expect(w.write(".belay/config.toml"), "deny")
	w.expect(bash("cat ../two/main.go"), "deny")
}

func TestGuard(t *testing.T) {
	w := newWorld(t)
	for _, tt := range []struct {
		world           world
		root            string
		guarded, opened string
	}{
		{w.in(auto), ".", ".env server.key", "README.md .env.example"},
		{w.in(auto, "deny read(*.go)", "ask read(*.md)", "allow read(.env)"), ".", "src/main.go README.md", ".env data.json"},
		{w.in(auto, "ask read(src)", "ask read"), "src", "src/.env", "src/main.go"},
		{w.in(auto), "~", "~/.aws/credentials ~/.belay-home/token", "~/notes"},
		{w.in(auto), "/", "/proc/self/mem /proc/kcore /dev/shm/x", "/etc/hosts"},
		{w.in(auto), "~/.aws", "", "~/.aws/credentials"},
		{w.in(all), "~", "~/.aws/credentials", "~/project/.env"},
	} {
		guard := tt.world.Guard(w.read(tt.root))
		for want, paths := range map[bool]string{true: tt.guarded, false: tt.opened} {
			for path := range strings.FieldsSeq(paths) {
				real := w.real(path)
				t.Run(path, func(t *testing.T) {
					if t.Parallel(); guard(real) != want {
						t.Errorf("under %s: guarded is %t", tt.root, !want)
					}
				})
			}
		}
	}
}

func TestGuardOfNames(t *testing.T) {
	w := newWorld(t).in(auto, "deny read(*.go)")
	r := w.read("..")
	r.Tool = "glob"
	guard := w.Guard(r)
	for path, want := range map[string]bool{".env": false, "src/main.go": true, "~/.ssh/id_rsa": true, "~/.belay-home/token": true} {
		if guard(w.real(path)) != want {
			t.Errorf("%s: guarded is %t", path, !want)
		}
	}
}

// These are not in the table, whose read-only commands are run: go keeps counters in the home.
func TestReportsDoNotAsk(t *testing.T) {
	w := newWorld(t)
	for _, command := range []string{"go version", "node --version", "python3 --version", "ps aux"} {
		w.expect(bash(command), "allow")
		w.expect(bash("./"+command), "ask")
	}
}

// endless makes every folder list its first entries for ever.
type endless struct{ sandbox.Files }

type endlessFolder struct {
	fs.File
	entries []fs.DirEntry
}

func (e endless) Open(path string) (fs.File, error) {
	f, err := e.Files.Open(path)
	entries, _ := os.ReadDir(path)
	return endlessFolder{f, entries}, err
}

func (f endlessFolder) ReadDir(int) ([]fs.DirEntry, error) { return f.entries, nil }

func TestAFolderTooLargeToSearchIsDoubted(t *testing.T) {
	w := newWorld(t).in(auto, "deny read(.env)")
	w.Files = endless{w.Files}
	w.expect(bash("grep -r x src"), "ask")
}

func TestCredentialsThatVariablesMove(t *testing.T) {
	w := newWorld(t).in(all)
	w.Env = append(w.Env, "XDG_CONFIG_HOME="+w.root+"/outside", "KUBECONFIG="+w.real("data.json"))
	w.expect(w.read("../outside/gh/hosts.yml"), "deny")
	w.expect(w.read("data.json"), "deny")
	w.expect(w.read("../outside/notes.txt"), "allow")
}
