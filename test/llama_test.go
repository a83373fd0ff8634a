package test

import (
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// fakeLlama puts a llama-server on the PATH that notes how it was started, and then runs a script.
func (w *world) fakeLlama(script string) {
	path := filepath.Join(w.root, "bin", "llama-server")
	w.write(path+".sh", `env > env; printf '%s\n' "$@" > args.new; mv args.new args; `+script)
	// A program that this process wrote could still be open in a child that it is forking.
	w.must(exec.Command("sh", "-c", `printf '#!/bin/sh\n. "$0.sh"\n' > "$0" && chmod +x "$0"`, path).Run())
	w.env["PATH"] = filepath.Dir(path) + ":" + w.env["PATH"]
	w.write("it's a.gguf", "GGUF")
}

// answerForLlama serves a mock at the port and with the key that the fake was given.
func (w *world) answerForLlama(script func(modeltest.Request) reply) (args []string, key string) {
	w.await("llama-server to start", func() bool { return w.read("args") != "" })
	args = strings.Split(strings.TrimSuffix(w.read("args"), "\n"), "\n")
	_, key, _ = strings.Cut("\n"+w.read("env"), "\nLLAMA_API_KEY=")
	key, _, _ = strings.Cut(key, "\n")
	mock, err := url.Parse(strings.TrimSuffix(modeltest.NewLlama(w, modeltest.LlamaProps{Slots: 1, Window: 50000, Key: key}, script).URL, "/v1"))
	w.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:"+args[slices.Index(args, "--port")+1])
	w.must(err)
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(mock)}
	go func() { _ = server.Serve(listener) }()
	w.Cleanup(func() { server.Close() })
	return args, key
}

func TestLlamaServerIsStartedPrivately(t *testing.T) {
	w := newWorld(t)
	w.fakeLlama("exec sleep 600")
	own := []string{"--lora", "a b", "--lora", "$(touch ran)'", "", "-c", "1", "-c", "2"}
	command := run("all", "--model", "llama/it's a.gguf", "Go.")
	for _, arg := range own {
		command = append(command, "--llama-arg="+arg)
	}
	p := w.start(command...)
	args, key := w.answerForLlama(func(modeltest.Request) reply { return say("Done.") })
	out := p.wait(0)
	w.has(out.stdout, "Done.")
	w.has(out.stderr, "loading the model", "reading the prompt")
	want := slices.Concat([]string{"--model", w.path("it's a.gguf"), "--host", "127.0.0.1", "--parallel", "1"}, own)
	w.equal("arguments", strings.Join(args[2:], "|"), strings.Join(want, "|"))
	w.equal("a long key", len(key) > 20, true)
	w.lacks(w.read("env"), dummyKey)
	w.lacks(w.belay(0, "log", "s", "--json").stdout+out.stderr, key)
	w.equal("processes left", len(w.processes()), 0)
}

func TestLlamaServerThatExitsIsQuoted(t *testing.T) {
	w := newWorld(t)
	w.fakeLlama(`echo x >> starts; echo "0.01 I chatter"; echo "0.02 E no such repository for $LLAMA_API_KEY" >&2; exit 7`)
	out := w.belay(1, run("all", "--model", "llama/hf:owner/repo:Q4_K_M", "--llama-arg=-np", "--llama-arg=3", "Go.")...)
	w.has(out.stderr, "exited with code 7: no such repository for [redacted]")
	w.lacks(out.stderr, "chatter")
	w.has(w.read("args"), "--hf-repo\nowner/repo:Q4_K_M\n--host\n127.0.0.1\n-np\n3\n")
	w.equal("starts", w.read("starts"), "x\n")
}

func TestLlamaServerDiesWithBelay(t *testing.T) {
	w := newWorld(t)
	w.fakeLlama("trap '' TERM HUP; sleep 601 & exec sleep 602")
	p := w.start(run("all", "--model", "llama/~/work/it's a.gguf", "Go.")...)
	w.await("the server", func() bool {
		return slices.Contains(w.processes(), "sleep 602 ") || runtime.GOOS != "linux" && w.read("args") != ""
	})
	p.kill()
	w.awaitNoProcesses()
}

func TestLlamaLaunchThatCannotWorkIsRefused(t *testing.T) {
	w := newWorld(t)
	w.write("m.gguf", "GGUF")
	w.env["PATH"] = w.root
	for want, args := range map[string][]string{
		"no model file at " + w.path("gone.gguf"): {"--model", "llama/gone.gguf"},
		"llama/hf:OWNER/REPO":                     {"--model", "llama/hf:repo"},
		"cannot pass --host":                      {"--model", "llama/m.gguf", "--llama-arg=--host", "--llama-arg=localhost"},
		"cannot pass --api-key":                   {"--model", "llama/m.gguf", "--llama-arg=--api_key"},
		"install llama.cpp":                       {"--model", "llama/" + w.path("m.gguf")},
	} {
		w.has(w.belay(2, run("all", append(args, "Go.")...)...).stderr, want)
	}
}

func TestLlamaSlotIsFreedByAKill(t *testing.T) {
	w := newWorld(t)
	server := modeltest.NewLlama(t, modeltest.LlamaProps{Slots: 1, Window: 50000}, func(r modeltest.Request) reply {
		return []reply{hang("Stalling."), say("Done.")}[r.N]
	})
	w.env["OPENAI_BASE_URL"] = server.URL
	holder := w.start("run", "--json", "Go.").shows("Stalling.")
	waiter := w.start("run", "--json", "Go.").shows("waiting for a slot")
	w.equal("requests", len(server.Requests()), 1)
	holder.kill()
	w.has(waiter.wait(0).stdout, "Done.")
}

func TestLlamaServerThatCrashesIsStartedAgain(t *testing.T) {
	w := newWorld(t)
	w.fakeLlama(`until [ -e crash ]; do sleep 0.01; done; rm crash args; echo "E out of memory"; exit 1`)
	p := w.start(run("all", "--json", "--model", "llama/it's a.gguf", "Go.")...)
	w.answerForLlama(func(modeltest.Request) reply {
		w.write("crash", "")
		eventually(func() bool { return !strings.Contains(strings.Join(w.processes(), ""), "bin/llama-server") })
		return reply{Fault: modeltest.Drop}
	})
	p.shows("exited with code 1: out of memory")
	w.answerForLlama(func(modeltest.Request) reply { return say("Done.") })
	w.has(p.wait(0).stdout, "Done.")
}
