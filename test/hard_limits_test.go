//go:build hard

package test

import (
	"archive/zip"
	"bytes"
	"cmp"
	endian "encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

const (
	kibi = 1 << 10
	mebi = 1 << 20

	// A process that maps more private memory than this dies. One that takes more CPU time is not quick.
	memoryCap = 512 * mebi
	cpuCap    = 10 * time.Second
)

// limit is one input that is just past what the docs allow.
type limit struct {
	name  string
	setup func(w *world)
	args  []string // By default the arguments run a turn in which nothing asks.
	then  []string // then is a second command.
	stdin string
	first reply // first is the model's first reply, after which it says "done".
	code  int
	want  string // want must be in the output, or in what the model was sent.
	lacks string // lacks must not be in what the model was sent.
}

func xs(n int) string { return strings.Repeat("x", n) }

func counted(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i+1)
	}
	return b.String()
}

func withFile(name, content string) func(*world) { return func(w *world) { w.write(name, content) } }

func withConfig(toml string) func(*world) { return func(w *world) { w.configure(toml) } }

// unwatched has changes inferred from scans, whose limits the watcher does not share.
func unwatched(setup func(*world)) func(*world) {
	return func(w *world) { w.configure("watch = false"); setup(w) }
}

func watched(setup func(*world)) func(*world) {
	return func(w *world) { w.needWatcher(); setup(w) }
}

// withSparse makes files that take no room.
func withSparse(n int, format string, size int64) func(*world) {
	return func(w *world) {
		for i := range n {
			name := strings.ReplaceAll(format, "#", fmt.Sprint(i))
			w.write(name, "")
			w.must(os.Truncate(w.path(name), size))
		}
	}
}

// pngOf gives a PNG of one row, whose header claims a height.
func pngOf(width, height int) string {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 1)))
	data := b.Bytes()
	endian.BigEndian.PutUint32(data[20:], uint32(height))
	endian.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return string(data)
}

const oneEvent = `{"format":1,"events":1,"steps":[{}]}`

// withBundle makes b.zip, with a log of one piece repeated and some other files of one size.
func withBundle(index, piece string, times, files, size int) func(*world) {
	return func(w *world) {
		var b bytes.Buffer
		z := zip.NewWriter(&b)
		add := func(name, piece string, times int) {
			f, err := z.Create(name)
			w.must(err)
			for data := []byte(piece); times > 0; times-- {
				_, _ = f.Write(data)
			}
		}
		add("bundle.json", index, 1)
		add("events.jsonl", piece, times)
		for i := range files {
			_, err := z.CreateRaw(&zip.FileHeader{Name: fmt.Sprint("contents/", i), UncompressedSize64: uint64(size)})
			w.must(err)
		}
		w.must(z.Close())
		w.write("b.zip", b.String())
	}
}

func inputLimits() []limit {
	mcp := func(text string) func(*world) {
		return func(w *world) { w.write(filepath.Join(w.home, "mcp.json"), text) }
	}
	image, load := run("all", "--image", "a.png", "go"), []string{"import", "b.zip"}
	return []limit{
		{name: "session ID", args: []string{"run", "--session", xs(129), "go"}, code: 2, want: "128"},
		{name: "prompt", args: run("all"), stdin: xs(8*mebi + 1), code: 2, want: "8 MiB"},
		{name: "config", setup: withConfig("#" + xs(mebi)), code: 2, want: "1 MiB"},
		{name: "config of brackets", setup: withConfig("allow = " + strings.Repeat("[", mebi-10)), code: 2, want: "10000 keys"},
		{name: "config of tables", setup: withConfig(counted(10_001, "[models.\"openai/%d\"]\n")), code: 2, want: "10000 keys"},
		{name: "config of unknown keys", setup: withConfig(counted(10_000, xs(90)+"%d=1\n")), code: 2, want: "config.toml:1"},
		{name: "config of dots", setup: withConfig(strings.Repeat("a.", 500*kibi) + "a=1"), code: 2, want: "config.toml"},
		{name: "MCP servers", setup: mcp("{" + counted(201, `"s%d":{"command":"true"},`) + "}"), args: []string{"mcp"}, code: 2, want: "200 servers"},
		{name: "MCP file of brackets", setup: mcp(strings.Repeat("[", mebi-1)), args: []string{"mcp"}, code: 2, want: "50000 lists"},
		{name: "images", setup: withFile("a.png", pngOf(1, 1)), args: run("all", append(slices.Repeat([]string{"--image", "a.png"}, 21), "go")...), code: 2, want: "20"},
		{name: "image bytes", setup: withFile("a.png", pngOf(1, 1)+xs(64*mebi)), args: image, code: 2, want: "64 M"},
		{name: "image pixels", setup: withFile("a.png", pngOf(10_000, 5001)), args: image, code: 2, want: "50 million"},
		{name: "schema", setup: withFile("s.json", `{"title":"`+xs(256*kibi)+`"}`), args: run("all", "--output-schema", "s.json", "go"), code: 2, want: "256 KiB"},
		{name: "instructions", setup: withFile("AGENTS.md", xs(64*kibi)+"TAIL"), want: "64 KiB", lacks: "TAIL"},
		{name: "skill name", setup: withFile(".agents/skills/s/SKILL.md", "---\nname: "+xs(65)+"\n---\nbody"), want: "64 characters", lacks: xs(65)},
		{name: "skill description", setup: withFile(".agents/skills/s/SKILL.md", xs(1025)), want: xs(1023) + "…", lacks: xs(1024)},
		{name: "skill file", setup: withFile(".agents/skills/s/SKILL.md", xs(256*kibi+1)), want: "256 KiB"},
		{name: "skill of brackets", setup: withFile(".agents/skills/s/SKILL.md", "---\nname: "+strings.Repeat("[", 255*kibi)+"\n---\nbody"), want: "64 characters"},
		{name: "skill list", want: "left out", setup: func(w *world) {
			for i := range 300 {
				w.write(fmt.Sprintf(".agents/skills/%s%d/SKILL.md", xs(60), i), xs(1000))
			}
		}},
		{name: "bundle log", setup: withBundle(oneEvent, xs(mebi), 257, 0, 0), args: load, code: 1, want: "256 MiB"},
		{name: "bundle log of empty events", setup: withBundle(oneEvent, strings.Repeat(`{"type":"turn.parked"}`+"\n", 40_000), 250, 0, 0), args: load, code: 1, want: "do not belong together"},
		{name: "bundle of empty changes", setup: withBundle(`{"base":[`+strings.Repeat("{},", 20*mebi)+"{}]}", "", 0, 0, 0), args: load, code: 1, want: "500000 changes"},
		{name: "bundle changes", setup: withBundle(`{"steps":[{"changes":[`+strings.Repeat(`{"path":"a"},`, 499_999)+`{"path":"a"}]}]}`, "", 0, 0, 0), args: load, code: 1, want: "500000 changes"},
		{name: "bundle of valid changes", setup: withBundle(`{"base":[`+strings.Repeat(`{"path":"a"},`, 5_000_000)+`{"path":"a"}],"base":[]}`, "", 0, 0, 0), args: load, code: 1, want: "500000 changes"},
		{name: "bundle of empty steps", setup: withBundle(`{"steps":[`+strings.Repeat("{},", 20*mebi)+"{}]}", "", 0, 0, 0), args: load, code: 1, want: "500000 changes"},
		{name: "bundle events", setup: withBundle(`{"events":1000001,"steps":[{}]}`, `{"type":"turn.parked"}`+"\n", 1_000_001, 0, 0), args: load, code: 1, want: "1000000 events"},
		{name: "bundle files", setup: withBundle(oneEvent, "", 0, 200_001, 0), args: load, code: 1, want: "200000 files"},
		{name: "bundle bytes", setup: withBundle(oneEvent, "", 0, 65, 16*mebi), args: load, code: 1, want: "1024 MiB"},
		{name: "runner request", args: []string{"runner"}, stdin: `{"prompt":"` + xs(32*mebi) + `"}`, code: 1, want: "32 MiB"},
		{name: "editor message", args: []string{"acp"}, stdin: `{"jsonrpc":"2.0","id":1,"method":"` + xs(10*mebi) + "\"}\n", want: "10 MiB"},
	}
}

func turnLimits() []limit {
	ask := run("ask", "go")
	change, grow := calls(write("new.txt", "a")), calls(bash("echo >> big"))
	return []limit{
		{name: "reply", first: say(strings.Repeat(xs(kibi-1)+" ", 8*kibi+1)), code: 1, want: "output_limit"},
		{name: "event", first: say(xs(16 * mebi)), code: 1, want: "16 MiB"},
		{name: "read lines", setup: withFile("a", counted(2001, "<%d>\n")), first: calls(read("a")), want: "<2000>", lacks: "<2001>"},
		{name: "read bytes", setup: withFile("a", counted(52, xs(1000)+"<%d>\n")), first: calls(read("a")), want: "offset", lacks: "<52>"},
		{name: "read line", setup: withFile("a", xs(2001)), first: calls(read("a")), want: xs(2000), lacks: xs(2001)},
		{name: "read pixels", setup: withFile("a.png", pngOf(10_000, 5001)), first: calls(read("a.png")), want: "50 million"},
		{name: "write", setup: withFile("a", xs(8*mebi+1)), first: calls(write("a", "b")), want: "8 MB"},
		{name: "edit", setup: withFile("a", xs(8*mebi-1)+"a"), first: calls(use("edit", args{"path": "a", "old_text": "a", "new_text": "bb"})), want: "8 MB"},
		{name: "edit everywhere", setup: withFile("a", xs(8*mebi)), first: calls(use("edit", args{"path": "a", "old_text": "x", "new_text": "yy", "replace_all": true})), want: "8 MB"},
		{name: "glob", setup: withSparse(501, "f#", 0), first: calls(use("glob", args{"pattern": "*"})), want: "500"},
		{name: "grep lines", setup: withFile("a", counted(201, "<%d>\n")), first: calls(use("grep", args{"pattern": "<"})), want: "<200>", lacks: "<201>"},
		{name: "grep line", setup: withFile("a", xs(401)), first: calls(use("grep", args{"pattern": "x"})), want: xs(300), lacks: xs(401)},
		{name: "bash timeout", first: calls(use("bash", args{"command": "true", "timeout": 3601})), want: "3600"},
		{name: "bash output", first: calls(bash(`head -c 32769 /dev/zero | tr '\0' x`)), want: "The whole output is in", lacks: xs(16*kibi + 1)},
		{name: "script", first: calls(bash("echo " + xs(256*kibi))), args: ask, code: 3, want: "too long"},
		{name: "script nesting", first: calls(bash(strings.Repeat("$(", 100*kibi))), args: ask, code: 3, want: "too deep"},
		{name: "preview", first: calls(write("a", counted(3000, xs(86)+"%d\n"))), args: run("ask", "go"), code: 3, want: "bytes omitted"},
		{name: "hook output", setup: withConfig("[[hooks]]\non = 'before_call'\ncommand = 'head -c 8388609 /dev/zero'"), first: change, want: "8 MiB"},
		{name: "scanned file", setup: unwatched(withSparse(1, "big", 16*mebi+1)), first: grow, then: []string{"undo", "s", "--yes"}, want: "lost       big"},
		{name: "scanned entries", setup: unwatched(withSparse(100_001, "f#", 0)), first: grow, want: "100000"},
		{name: "scanned bytes", setup: unwatched(withSparse(65, "f#", 16*mebi)), first: grow, want: "1024 MiB"},
		{name: "watched file", setup: watched(withSparse(1, "big", 600*mebi)), first: grow, then: []string{"undo", "s"}, want: "restored   big"},
		{name: "watched entries", setup: watched(withSparse(100_001, "f#", 0)), first: grow, then: []string{"undo", "s"}, want: "removed    big"},
		{name: "skill's other file", first: calls(use("skill", args{"name": "s", "path": "a"})), want: "8 MiB", setup: func(w *world) {
			w.write(".agents/skills/s/SKILL.md", "text")
			w.write(".agents/skills/s/a", xs(8*mebi+1))
		}},
	}
}

// shellServer is an MCP server that answers tools/list with what a command prints.
func shellServer(list string) func(*world) {
	return func(w *world) {
		w.write("server.sh", `while read -r line; do
	id=${line#*'"id":'}; head="{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},"
	case $line in
	*'"initialize"'*) echo "$head"'"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}';;
	*tools/list*) echo -n "$head"'"result":{"tools":['; cat tools; echo ']}}';;
	*'"id"'*) echo "$head"'"error":{"code":-32601,"message":"unknown"}}';;
	esac
done`)
		w.write("tools", list)
		w.write(filepath.Join(w.home, "mcp.json"), `{"s":{"command":"bash","args":["server.sh"]}}`)
	}
}

func mcpLimits() []limit {
	tool := func(description, title string) string {
		return `{"name":"t","description":"` + description + `","inputSchema":{"type":"object","title":"` + title + `"}}`
	}
	return []limit{
		{name: "MCP tools", setup: shellServer(counted(2000, `{"name":"t%d","inputSchema":{"type":"object"}},`) + tool("", "")), want: "2000 tools"},
		{name: "MCP schema", setup: shellServer(tool("", xs(128*kibi))), want: "128 KiB", lacks: xs(100)},
		{name: "MCP description", setup: shellServer(tool(xs(8001), "")), want: xs(7900), lacks: xs(8001)},
		{name: "MCP message", setup: shellServer(tool(xs(32*mebi), "")), want: "32 MiB"},
	}
}

func (w *world) capMemory(bytes int) {
	w.wrap = []string{"prlimit", fmt.Sprint("--data=", bytes)}
	w.env["GOMAXPROCS"] = "2" // each thread's stack counts
}

func TestHardLimits(t *testing.T) {
	for _, l := range slices.Concat(inputLimits(), turnLimits(), mcpLimits()) {
		t.Run(l.name, func(t *testing.T) {
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				if len(r.Messages) <= 2 && (l.first.Text != "" || l.first.Calls != nil) {
					return l.first
				}
				return say("done")
			})
			if w.capMemory(memoryCap); l.setup != nil {
				l.setup(w)
			}
			if l.args == nil {
				l.args = run("all", "go")
			}
			p := w.command(l.args...).stdin(l.stdin).start()
			used := p.meter()
			out, sent := p.wait(l.code), ""
			if l.then != nil {
				out = w.start(l.then...).wait(0, 1)
			} else if len(w.model.Requests()) > 0 {
				for _, m := range w.lastRequest().Messages {
					sent += m.Content
				}
				sent += string(w.lastRequest().Body)
			}
			if !strings.Contains(out.stderr+out.stdout+sent, l.want) {
				t.Errorf("%.100q is missing\nstderr: %.600s\nstdout: %.300s", l.want, out.stderr, out.stdout)
			}
			w.lacks(sent, cmp.Or(l.lacks, "\x00"))
			c := used()
			if t.Log(c); c.cpu > cpuCap {
				t.Errorf("it took over %v", cpuCap)
			}
		})
	}
}

// This control shows that the cap does end a process that needs more.
func TestHardLimitsCapHolds(t *testing.T) {
	w := scriptedWorld(t, func(modeltest.Request) reply { return say("done") })
	w.capMemory(64 * mebi)
	w.has(w.command(run("all")...).stdin(xs(8*mebi)).start().wait(2).stderr, "fatal error", "memory")
}

func TestHardLimitsOfServer(t *testing.T) {
	w := scriptedWorld(t, func(modeltest.Request) reply { return hang("wait") })
	w.capMemory(memoryCap)
	s := w.serveAPI("all", "--max-turns", "1", "--grace", "1ms")
	used := s.meter()
	s.create(args{})
	s.prompt("go")
	for range 100 {
		s.prompt("later")
	}
	s.do(201, "POST /v1/sessions", args{"id": "other"})
	for _, l := range []struct {
		route  string
		body   any
		status int
		want   string
	}{
		{"POST /v1/sessions/s/prompts", args{"text": "one more"}, 429, "100 prompts"},
		{"POST /v1/sessions/other/prompts", args{"text": "a second turn"}, 429, "overloaded"},
		{"POST /v1/sessions/other/prompts", args{"text": xs(8*mebi + 1)}, 400, "8 MiB"},
		{"POST /v1/sessions", xs(32*mebi + 1), 413, "33554432 bytes"},
		{"POST /v1/imports", xs(32*mebi + 1), 413, "33554432 bytes"},
		{"POST /run", xs(32*mebi + 1), 413, "33554432 bytes"},
		{"POST /v1/sessions", strings.Repeat("[", 129) + strings.Repeat("]", 129), 400, "128"},
		{"POST /v1/sessions", args{"id": xs(129)}, 400, "128"},
		{"GET /v1/sessions?limit=1001", nil, 400, "1000"},
	} {
		w.has(s.do(l.status, l.route, l.body, "Content-Type", "application/json"), l.want)
	}
	s.terminate()
	s.wait(0)
	t.Log(used())
}
