package sandboxtest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

func exits(b box) {
	for script, want := range map[string]sandbox.Exit{
		"cat": {}, "exit 3": {Code: 3}, "exit 143": {Code: 143},
		"kill -KILL $$": {Code: 137, Signal: "SIGKILL"}, "kill 0": {Code: 143, Signal: "SIGTERM"},
	} {
		b.want(b.wait(b.start(sandbox.Command{Script: script, Output: io.Discard})), want)
	}
	// A sandbox may learn that a command has left nothing behind only after its Wait has returned.
	for tick, end := time.Tick(time.Millisecond), time.Now().Add(time.Minute); b.s.Busy(); <-tick {
		if time.Now().After(end) {
			b.Fatal("it stays busy")
		}
	}
}

func passesEnvironment(b box) {
	const odd = "it's \"$HOME\"\n\\é"
	b.want(b.sh(`printf '%s|' "$ODD" "$PATH"; pwd -P`, "ODD="+odd, "PATH=/nowhere"), odd+"|/nowhere|"+b.s.Dir()+"\n")
	b.want(b.sh("# "+strings.Repeat("é", 30_000)+"\necho ${#LONG}", "LONG="+strings.Repeat("x", 60_000)), "60000\n")
	b.want(b.sh(`case $(ps -A -ww -o args=) in *"$KEY"*) echo seen;; *ps*) echo unseen;; esac`, "KEY=not-on-a-command-line"), "unseen\n")
}

func separatesStreams(b box) {
	const script = "echo 1; echo 2 >&2; echo 3 >/dev/stdout; printf 4 >/dev/stderr"
	b.want(b.sh(script), "1\n2\n3\n4")
	var out, errs bytes.Buffer
	b.wait(b.start(sandbox.Command{Script: script, Output: &out, Errors: &errs}))
	b.want(out.String()+"|"+errs.String(), "1\n3\n|2\n4")
}

// talk starts a command whose output can be read as it comes.
func (b box) talk(script string, input io.Reader) (sandbox.Process, *bufio.Reader) {
	r, w := io.Pipe()
	b.Cleanup(func() { _ = r.Close() })
	return b.start(sandbox.Command{Script: script, Input: input, Output: w, Errors: io.Discard}), bufio.NewReader(r)
}

func (b box) hear(r *bufio.Reader, want string) {
	b.Helper()
	line, err := r.ReadString('\n')
	b.must(err)
	b.want(line, want+"\n")
}

func converses(b box) {
	input, say := io.Pipe()
	p, out := b.talk("cat; echo end", input)
	for _, line := range []string{"one", "two", strings.Repeat("long", 100_000)} {
		go func() { _, _ = io.WriteString(say, line+"\n") }()
		b.hear(out, line)
	}
	b.want(b.s.Busy(), true)
	b.must(say.Close())
	b.hear(out, "end")
	b.want(b.wait(p), sandbox.Exit{})
}

// carriesBulk sends more than any buffer on the way holds, and leaves it unread while other commands run.
func carriesBulk(b box) {
	data := noise(11 << 20)
	p, out := b.talk("cat >copy; echo stored; cat copy copy >&2 & cat copy; wait", bytes.NewReader(data))
	b.hear(out, "stored")
	b.want(b.sh("cmp copy copy && echo same"), "same\n")
	got := make([]byte, len(data))
	_, err := io.ReadFull(out, got)
	b.must(err)
	b.want(bytes.Equal(got, data), true)
	b.want(b.wait(p), sandbox.Exit{})
}

// ownSleep gives a long command that no other suite runs, since ps may show theirs too.
func ownSleep() string { return fmt.Sprintf("sleep 600.%09d", rand.IntN(1e9)) }

// alive counts the processes that were started as a command.
func (b box) alive(command string) string {
	return b.sh("ps -A -o args= | grep -c '^" + command + "$'; true")
}

func stops(b box) {
	spared, stopped := ownSleep(), ownSleep()
	other, _ := b.talk(spared, nil)
	p, out := b.talk("trap '' TERM; "+stopped+" & "+stopped+" & echo ready; wait", nil)
	b.hear(out, "ready")
	p.Stop()
	b.want(b.wait(p).Signal, "SIGKILL")
	b.want(b.alive(stopped)+b.alive(spared), "0\n1\n")
	other.Stop()
	b.want(b.wait(other).Code, 143)

	early, _ := b.talk("sleep 603", nil)
	early.Stop()
	b.want(b.wait(early).Code, 143)
}

func lingers(b box) {
	b.sh("mkfifo go done")
	var out bytes.Buffer
	left := ownSleep()
	p := b.start(sandbox.Command{Script: "(cat go; head -c 4000000 /dev/zero; echo >done; exec " + left + ") & echo left", Output: &out})
	b.want(b.wait(p), sandbox.Exit{Lingering: true})
	b.want(b.s.Busy(), true)
	b.sh("echo >go; cat done") // What the child prints now is dropped, and does not hold it up.
	p.Stop()
	b.want(out.String()+b.alive(left), "left\n0\n")
}

func closes(b box) {
	p, out := b.talk("echo ready; sleep 605", nil)
	b.hear(out, "ready")
	b.must(b.s.Close())
	exit, err := p.Wait()
	b.want(err != nil || exit.Code > 128, true)
	_, err = b.s.Start(b.Context(), sandbox.Command{Script: "true", Output: io.Discard})
	b.want(err != nil, true)
}

func unlists(b box) {
	const script = `case $(ps -A -ww -o args=) in *word-of-an-unlisted-script*) echo listed;; *ps*) echo unlisted;; esac; env | grep -c word-of; exit 3`
	for _, padding := range []string{"", "# " + strings.Repeat("é", 100_000) + "\n"} {
		var out bytes.Buffer
		b.want(b.wait(b.start(sandbox.Command{Script: padding + script, Unlisted: true, Output: &out})), sandbox.Exit{Code: 3})
		b.want(out.String(), "unlisted\n0\n")
	}
}

func deliversLateOutput(b box) {
	var out bytes.Buffer
	exit := b.wait(b.start(sandbox.Command{Script: "echo late > >(sleep 0.1; cat)", Linger: time.Minute, Output: &out}))
	b.want(exit, sandbox.Exit{})
	b.want(out.String(), "late\n")
}
