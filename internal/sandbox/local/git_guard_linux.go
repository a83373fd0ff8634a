package local

import (
	"errors"

	"github.com/belay/belay/internal/guard/gitguard"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/supervise"
)

// checkGit has the guard of repositories rule on a confined command's write.
func checkGit(p *process, w sandbox.Write) error {
	err := p.link.git.Before(gitCommand{p}, w)
	if standIn, ok := errors.AsType[gitguard.StandIn](err); ok {
		return supervise.Instead{Path: standIn.Path}
	}
	return err
}
