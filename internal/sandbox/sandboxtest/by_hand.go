package sandboxtest

import (
	"bytes"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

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
