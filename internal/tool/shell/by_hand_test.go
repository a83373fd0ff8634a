package shell_test

import (
	"runtime"
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
)

func TestWhatAStoppedServerPrintsAfterItsShellHasGoneIsKept(t *testing.T) {
	s := newSession(t)
	id := s.background(`sh -c 'trap "sleep 0.4; echo bye; exit" TERM; : >ready; while :; do sleep 0.01; done' 2>/dev/null; true`)
	s.bash(await("ready"), "")
	s.want("job", args{"id": id, "action": "stop"}, `bye\n\[`+id+` was stopped\]`)
}

func TestAJobsReadNeverEndsInsideACharacter(t *testing.T) {
	s := newSession(t)
	id := s.background(`printf 'a\346\227'; ` + await("go") + `; printf '\245'`)
	read := args{"id": id, "action": "read", "wait": 0.01}
	for s.want("job", read, `(a\n)?\[[^\n]*\]`).Text[0] != 'a' {
	}
	s.bash(": >go", "")
	read["wait"] = 60
	s.want("job", read, `日\n\[.*exit code 0\]`)
}

func TestTheModelIsToldThatThePersonsProcessesAreHidden(t *testing.T) {
	if runtime.GOOS != "linux" || !local.HasNamespaces() {
		t.Skip("commands see all processes here")
	}
	newSession(t).bash("pgrep no-such-name", `.*only this session's processes.*`)
}
