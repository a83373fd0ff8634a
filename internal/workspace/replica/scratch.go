package replica

import (
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Scratch implements [sandbox.Scratch]: it is the machine's /tmp, but for a folder there that holds the workspace.
func (r *Replica) Scratch(real string) bool {
	rel, inTmp := sandbox.Below("/tmp", real)
	top, _, _ := strings.Cut(rel, "/")
	return inTmp && !sandbox.Holds("/tmp/"+top, r.opts.Dir)
}
