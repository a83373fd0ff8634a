package test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// byHand gives what the model should read of a command, going by a run of bash in the same place.
func (w *world) byHand(script string) string {
	cmd := exec.Command(w.wrap[0], append(w.wrap[1:], "bash", "-c", "--", script)...)
	cmd.Dir = w.dir
	for name, value := range w.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return fmt.Sprintf("%sexit code %d", out, exit.ExitCode())
	}
	w.must(err)
	return string(out)
}

func TestACommandGivesTheResultThatItGivesByHand(t *testing.T) {
	scripts := []string{
		`echo "${CI-none} $TERM ${NO_COLOR-none} ${FORCE_COLOR-none} $LANG ${LC_ALL-none} ${GOMAXPROCS-none} $HOME $USER $PATH"`,
		`env | grep -c '^_B_\|^_b_'; echo "$0 $# $LINENO $PWD"` + "\necho $LINENO",
		`test -p /dev/stdin || test -f /dev/stdin || test -S /dev/stdin || echo nothing to search; cat /dev/stdin; read -r line; echo $?`,
		`echo a > /dev/stdout; echo b > /dev/stderr; echo c | tee /dev/stderr; echo d >> /dev/fd/1; echo e >&2; echo f`,
		`yes | head -1; echo ${PIPESTATUS[@]}; sh -c 'kill -TERM $$' 2>&- & wait $! 2>&-; echo $?; trap -p`,
		`umask; ulimit -Sn; ulimit -Hn; ulimit -s; ulimit -c; ulimit -v; nice; id -u; id -g; uname -n`,
		"cat <<'END'\n$HOME `x` \\ ! '\"\nEND\ncat <<END\n$USER\nEND",
		`! false && echo 'hi!' "hi!x" !$; [ a != b ]`,
		`sleep 0.01 & echo started`,
		`echo late > >(sort); exit 3`,
		`set -e; false || echo handled; false; echo not reached`,
		`trap 'echo error' ERR; trap 'echo exit' EXIT; false`,
		`no-such-program; echo $?; /; echo $?; exit 300`,
		`-x; echo $?`,
		`set -x; echo traced`,
		`set -xeuo pipefail; echo traced`,
		`set -u; echo $missing; echo not reached`,
		"shopt -s expand_aliases extglob\nalias say=echo\nsay @(a|b) # a comment",
		`printf '%s\n' 日本語 | wc -c; echo trailing \`,
	}
	for _, sandbox := range []string{"os", "none"} {
		t.Run(sandbox, func(t *testing.T) {
			if sandbox == "os" {
				needSandbox(t)
			}
			var all []call
			for _, script := range scripts {
				all = append(all, bash(script))
			}
			w := newWorld(t, calls(all...), say("done"))
			w.env["TERM"], w.env["LANG"] = "xterm-256color", "C.UTF-8"
			w.wrap = []string{"sh", "-c", `umask 027; ulimit -Sn 777; exec "$@"`, "sh"}
			w.belay(0, run("all", "--sandbox", sandbox, "go")...)
			for i, got := range w.callResults() {
				// On a busy machine a child can outlast the wait for it, and the model is then told.
				if want := w.byHand(scripts[i]); got != want && !strings.Contains(got, "left running") {
					t.Errorf("%s\n got %q\nwant %q", scripts[i], got, want)
				}
			}
		})
	}
}

func TestACommandInheritsNoIgnoredSignalAndNoDescriptor(t *testing.T) {
	w := newWorld(t, calls(bash(`trap -p; yes | head -1; echo ${PIPESTATUS[0]}; test -e /dev/fd/7 || echo closed`)), say("done"))
	w.wrap = []string{"sh", "-c", `trap '' HUP INT QUIT PIPE TERM USR1; exec "$@" 7</dev/null`, "sh"}
	w.belay(0, run("all", "go")...)
	w.equal("the result", w.callResults()[0], "y\n141\nclosed\n")
}

func TestACommandDoesNotFindItsOwnShell(t *testing.T) {
	if _, err := exec.LookPath("pgrep"); err != nil {
		t.Skip(err)
	}
	w := newWorld(t, calls(
		bash(`pgrep -f a-name-of-no-process || echo none`),
		bash(`sh find.sh a-name-of-no-process; echo a-name-of-no-process`),
		bash(`: `+strings.Repeat("é", 200_000)+`; pgrep -f a-name-of-no-process || echo none`),
	), say("done"))
	w.write("find.sh", `pgrep -f "; echo $1" || echo none`)
	w.belay(0, run("all", "--context-window", "1000000", "go")...)
	w.equal("the results", strings.Join(w.callResults(), ""), "none\nnone\na-name-of-no-process\nnone\n")
}

func TestTheModelIsToldWhereACommandDiffersFromOneByHand(t *testing.T) {
	told := map[string]string{
		`echo $PAGER`:    "belay sets PAGER=cat ",
		`env | sort`:     "GIT_EDITOR=true GIT_SEQUENCE_EDITOR=true",
		`sh editor.sh`:   "belay sets EDITOR=false ",
		`echo >/dev/tty`: "no terminal",
		`cd /`:           "fresh shell",
		`ulimit -u`:      "limit on processes",
		`export A=1`:     "fresh shell",
		`sleep 100 &`:    "left running",
		`sh curl.sh`:     "curl -sS",

		`sh -c 'true; kill -KILL $$'`:         "exit code 137 (SIGKILL)",
		`cd / && sh -c 'true; kill -KILL $$'`: "Killed",
	}
	var scripts []string
	var all []call
	for script := range told {
		scripts, all = append(scripts, script), append(all, bash(script))
	}
	w := newWorld(t, calls(all...), say("done"))
	w.write("curl.sh", `echo '  % Total    % Received % Xferd  Average Speed'; seq 2000; printf '\r100 8893\n'`)
	w.write("editor.sh", `echo "expected EDITOR to be unset"; exit 1`)
	w.belay(0, run("all", "go")...)
	for i, got := range w.callResults() {
		w.has(got, told[scripts[i]])
	}
}
