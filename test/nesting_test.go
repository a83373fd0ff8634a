package test

import (
	"strings"
	"testing"
)

// Several parsers recurse with no limit, and a stack that overflows ends the whole process.
func TestTextThatIsNestedWithoutEndFailsOnlyItsCall(t *testing.T) {
	brackets := strings.Repeat("[", 3<<20)
	w := newWorld(t,
		calls(bash("exit 0\n"+strings.Repeat("$(", 500<<10))),
		calls(call{Tool: "read", Input: brackets}),
		say("done"))
	w.belay(0, run("all", "--context-window", "10000000", "go")...)
	w.has(w.seen(), "not a JSON object")
}
