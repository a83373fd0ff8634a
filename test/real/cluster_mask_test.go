//go:build real

package real_test

import (
	"syscall"
	"testing"
)

func TestClusterNodesMakeTheSameMasks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, startPostgres(t))
	maskOnANewNode := func(session string) string {
		node := c.add(1)[0]
		defer node.signal(syscall.SIGKILL)
		trail := node.begin(session, object{}, steps("echo DB_PASSWORD=hunter$((1 + 1)) | tee .env"))
		node.until(trail, "turn.finished")
		return trail.last("call.finished").Output
	}
	first := maskOnANewNode("a")
	c.has(first, "DB_PASSWORD=[secret:")
	c.equal("the mask on another node", maskOnANewNode("b"), first)
}
