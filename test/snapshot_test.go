package test

import (
	"fmt"
	"testing"
)

func TestALongSessionGoesOnFromItsSnapshot(t *testing.T) {
	var many []call
	for i := range 100 {
		many = append(many, read(fmt.Sprint("absent", i)))
	}
	w := newWorld(t, calls(many...), say("begun"), say("first"), say("second"))
	w.belay(0, run("all", "begin")...)
	w.belay(0, run("all", "one")...) // Only a log that has been reopened gets a snapshot.
	before := w.seen()

	// A replay would stop at this event.
	w.sql("UPDATE events SET crc = crc + 1 WHERE seq = 10")
	w.belay(0, run("all", "two")...)
	w.equal("the conversation", w.seen(), before+"assistant: first\nuser: two\n")

	w.sql("DELETE FROM snapshots")
	w.has(w.belay(1, run("all", "three")...).stderr, "checksum")
}
