package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
	"github.com/belay/belay/internal/testkit/modeltest"
)

// keptFile finds the last file of long output that a request names.
func keptFile(r modeltest.Request) (path string) {
	for _, m := range r.Messages {
		if found := regexp.MustCompile(`output is in (/\S+\.txt) `).FindStringSubmatch(m.Content); found != nil {
			path = found[1]
		}
	}
	return path
}

// callResults gives what the calls in the last request returned.
func (w *world) callResults() (results []string) {
	for _, m := range w.lastRequest().Messages {
		if m.Role == "tool" {
			results = append(results, m.Content)
		}
	}
	return results
}

// keptOutputs gives the content of the files of long output under a folder.
func keptOutputs(w *world, dir string) (contents []string) {
	w.must(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(filepath.Dir(path)) == "output" {
			contents = append(contents, w.read(path))
		}
		return err
	}))
	return contents
}

func TestLongOutputIsKeptWhereTheModelCanUseIt(t *testing.T) {
	for _, c := range []struct{ name, sandbox string }{{"confined", "os"}, {"unconfined", "none"}, {"default home", "os"}, {"home behind a link", "os"}} {
		t.Run(c.name, func(t *testing.T) {
			if c.sandbox == "os" {
				needSandbox(t)
			}
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				file := keptFile(r)
				switch r.N {
				case 0:
					return calls(bash("cat log"))
				case 1, 3:
					return calls(use("grep", args{"pattern": "needle", "path": file}), use("read", args{"path": file, "offset": 30_000, "limit": 2}), bash("grep -c . "+file))
				case 5:
					return calls(read(keptFile(modeltest.Request{Messages: r.Messages[1:2]})))
				}
				return say("done")
			})
			switch c.name {
			case "default home":
				w.env["BELAY_HOME"] = ""
				w.home = filepath.Join(w.root, ".local/share/belay")
			case "home behind a link":
				w.must(os.Symlink(w.root, w.root+"/link"))
				w.env["BELAY_HOME"] = w.root + "/link/home"
			}
			w.write("log", strings.Repeat("before\n", 30_000)+"needle "+dummyKey+"\n"+strings.Repeat("after\n", 30_000))
			w.belay(0, "run", "--session", "s", "--approve", "ask", "--sandbox", c.sandbox, "go")
			w.belay(0, "run", "--session", "s", "again")
			results := w.callResults()
			w.has(results[0], "before", "bytes omitted", "The whole output is in", "after")
			w.lacks(results[0], "needle")
			for _, turn := range [][]string{results[1:4], results[4:]} {
				w.has(turn[0], "30001", "needle [secret:")
				w.has(turn[1], "needle [secret:")
				w.equal("the count", turn[2], "60001\n")
			}
			kept := keptOutputs(w, w.home)
			w.equal("the files", len(kept), 1)
			w.lacks(kept[0], dummyKey)
			w.equal("the workspace", w.sh("ls -A"), "log\n")

			w.belay(0, "run", "--session", "other", "--approve", "all", "--sandbox", c.sandbox, "The output is in "+keptFile(w.lastRequest())+" now")
			w.has(w.seen(), "tool_not_allowed")
			w.belay(0, "delete", "s")
			w.equal("the files that are left", len(keptOutputs(w, w.home)), 0)
		})
	}
}

func TestCommandsSeeNoMoreOfBelaysHomeThanTheirOwnOutput(t *testing.T) {
	needSandbox(t)
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		switch r.N {
		case 0:
			return calls(bash("seq 100000"))
		case 1:
			return calls(write("path", keptFile(r)), bash("sh try.sh"))
		case 3:
			return calls(bash("sh try.sh"))
		}
		return say("done")
	})
	w.write("try.sh", `tail -1 "$(cat path)"; echo x >> "$(cat path)" && echo wrote; head -c 6 "$BELAY_HOME/belay.db"; true`)
	w.belay(0, run("auto", "go")...)
	w.has(w.callResults()[2], "100000\n")
	w.lacks(w.callResults()[2], "wrote", "SQLite")
	w.lacks(w.belay(0, "diff", "s").stdout, "99999")

	w.belay(0, "run", "--session", "other", "go")
	w.lacks(w.seen(), "100000", "SQLite")
}

func TestLongOutputOfAJobAndOfAnMCPToolIsKept(t *testing.T) {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		switch last := r.Messages[len(r.Messages)-1].Content; r.N {
		case 0:
			return calls(use("bash", args{"command": "seq 100000", "background": true}))
		case 1:
			return calls(use("job", args{"id": regexp.MustCompile(`job-\w+`).FindString(last), "action": "read", "wait": 60}))
		case 2:
			return calls(bash("sed -n 50000p "+keptFile(r)), use("mcp__s__env", args{}))
		case 3:
			return calls(bash("grep -o ,12345, " + keptFile(r)))
		}
		return say("done")
	})
	w.mcpServers(args{"s": w.mcpServer(`LONG=$(seq -s , 20000) exec "$@"`)})
	w.belay(0, run("all", "go")...)
	w.equal("the job's line", w.callResults()[2], "50000\n")
	w.has(w.callResults()[3], "The whole output is in")
	w.equal("the tool's middle", w.callResults()[4], ",12345,\n")
}

func TestOutputThatAHookWithholdsIsNotKept(t *testing.T) {
	w := newWorld(t, calls(bash("seq 100000")), say("done"))
	w.configure(hook("after_call", `cat >/dev/null; echo '{"output": "hidden"}'`))
	w.belay(0, run("all", "go")...)
	w.equal("the result", w.callResults()[0], "hidden")
	w.equal("the files", len(keptOutputs(w, w.home)), 0)
}

func TestOutputReachesTheModelAsATerminalShowsIt(t *testing.T) {
	const bar = `for i in $(seq 3000); do printf '\r\033[2K\033[32m%s %d/3000\033[0m' $1 $i; done; echo`
	w := newWorld(t, calls(
		bash(`bar() { `+bar+`; }; bar fetch; echo 'error: no space' >&2; bar build`),
		bash(`echo before; head -c 100000 /dev/urandom; printf '\0after\n'`),
		bash(`printf 日本 | head -c 4`),
		bash(`printf 'caf\351\n'`),
		bash(`printf 'a\r\nb\r\n'`),
		bash(`grep --color=always key notes`),
	), say("done"))
	w.write("notes", dummyKey+"\n")
	w.belay(0, run("all", "go")...)
	results := w.callResults()
	w.equal("the bars", results[0], "fetch 3000/3000\nerror: no space\nbuild 3000/3000\n")
	w.has(results[1], "before\n", "bytes of binary data]\nafter\n", "Binary output is not shown")
	w.has(results[2], "日<E6>\n", "cut inside a character")
	w.has(results[3], "caf<E9>\n", "another encoding")
	w.equal("CRLF", results[4], "a\nb\n")
	w.has(results[5], "[secret:")
	w.lacks(w.seen(), "\x00", "\uFFFD", "\x1b", "for-tests")
}

func TestAHostedAgentReadsAKeptOutput(t *testing.T) {
	needSandbox(t)
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		switch r.N {
		case 0:
			return calls(use("mcp__belay__mcp__s__env", args{}))
		case 1:
			return calls(bash("grep -o ,12345, " + keptFile(r)))
		}
		return say("done")
	})
	w.configure(fmt.Sprintf(`[agents.inner]
command = [%q, "acp", "--sandbox", "none", "--approve", "all", "--model", "openai/test", "--base-url", %q]
env = { BELAY_HOME = %q, OPENAI_API_KEY = "${OPENAI_API_KEY}" }
state = [%[3]q]
hosts = []`, binary, w.model.URL, filepath.Join(w.root, "inner")))
	w.mcpServers(args{"s": w.mcpServer(`LONG=$(seq -s , 20000) exec "$@"`)})
	w.belay(0, "mcp")
	w.belay(0, run("all", "--agent", "inner", "go")...)
	w.has(keptFile(w.lastRequest()), w.home)
	w.equal("the middle", w.callResults()[1], ",12345,\n")
}

func TestASubagentAndItsParentReadEachOthersKeptOutput(t *testing.T) {
	var parents, childs string
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		switch r.N {
		case 0:
			return calls(bash("seq 100000"))
		case 1:
			parents = keptFile(r)
			return calls(use("task", args{"prompt": "look", "read_only": true}))
		case 2:
			return calls(bash("sed s/^/line-/ " + parents))
		case 3:
			childs = keptFile(r)
		case 4:
			return calls(use("read", args{"path": childs, "offset": 54321, "limit": 1}))
		}
		return say("done")
	})
	w.belay(0, run("auto", "go")...)
	w.has(w.callResults()[2], "line-54321")
}

func TestAnMCPToolsTerminalOutputIsRenderedAndThenMasked(t *testing.T) {
	w := newWorld(t, calls(use("mcp__s__run", args{}), use("mcp__s__cat", args{})), say("done"))
	texts := map[string]string{"run": "1%\r\x1b[K9%\n" + strings.Replace(dummyKey, "key", "\x1b[31mkey\x1b[m", 1), "cat": "a\r\nb\rc"}
	server := &mcptest.Remote{Tools: mcptest.Tool("run") + "," + mcptest.Tool("cat"), Call: func(_ http.ResponseWriter, _ *http.Request, name, _ string) string {
		result, _ := json.Marshal(args{"content": []args{{"type": "text", "text": texts[name]}}})
		return string(result)
	}}
	w.mcpServers(args{"s": args{"url": w.listenMCP(server)}})
	w.belay(0, "mcp")
	w.belay(0, run("all", "go")...)
	w.has(w.callResults()[0], "9%\n[secret:")
	w.lacks(w.callResults()[0], "1%", "\x1b", "for-tests")
	w.equal("text that was not written for a terminal", w.callResults()[1], texts["cat"])
}
