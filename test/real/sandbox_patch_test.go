//go:build real

package real_test

import "testing"

func TestARemotePatchAddsUpdatesMovesAndDeletes(t *testing.T) {
	f := newDaemonFar(t)
	f.put("a.txt", "one\r\n")
	f.put("gone.txt", "bye\n")
	f.turn(calling("apply_patch", map[string]any{"input": `*** Begin Patch
*** Update File: a.txt
*** Move to: in/b.txt
@@
 one
+two
*** Delete File: gone.txt
*** Add File: a.txt
+new
*** End Patch`}))
	f.holds("in/b.txt", "one\r\ntwo\r\n", "gone.txt", absent, "a.txt", "new\n")
}
