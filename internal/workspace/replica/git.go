package replica

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

const (
	// maxPack bounds the objects that come back in one sync, and one commit of a history that is sent shallow.
	maxPack = 256 << 20

	// maxMoved bounds the refs that move in one sync.
	maxMoved = 10_000

	// marker is a file in the machine's .git. A repository without it was made there
	// anew, so the branches that it lacks were not deleted and must stay here.
	marker = "belay-copy"
)

// history is what is known of the repository at the top of each side's workspace.
type history struct {
	git.Repo // This is the local repository.

	linked  bool            // The machine's repository is a copy of the local repository.
	base    git.State       // The machine's repository held this after the last sync.
	shallow []string        // The machine's history is cut off at these commits.
	unsent  map[string]bool // These local refs were left out of a shallow copy.
	cutHere []string        // The local history was cut off at these commits when it was sent.

	// A stamp stays the same for as long as a repository's state does.
	seen  string // The machine's repository had this stamp when its files were last listed.
	known string // The machine's repository had this stamp when base was right.
	local string // The local repository had this stamp when the machine was last made to match.

	arrival  *arrival // arrival has been fetched and is yet to be applied.
	recheck  bool     // The sides may differ, even if the local stamp has not changed.
	replace  bool     // The machine's repository is to be made again.
	stranded bool     // stranded is set once belay has reported that the machine's repository cannot come back.
}

// find finds the local repository afresh, and reports whether the workspace is its top. A .git file
// can name any folder, so only a git folder that names this workspace in return is believed.
func (h *history) find() bool {
	h.Repo = git.Find(h.Dir, h.Env)
	return h.Confirmed && h.Top == h.Dir
}

// stampScript prints one line with the stamp of the machine's repository. The line is empty if it has none.
func stampScript() string {
	names := strings.Join(append(git.StateFiles(), marker), " ")
	return `if [ -d .git ]; then (cd .git && find ` + names + ` -type f -printf '%p %s %T@ %C@ %i\n' || :) 2>/dev/null | md5sum; else echo; fi`
}

// stamping is a machine whose scripts also take the stamp of its repository, which spares a round trip.
type stamping struct{ *remote }

func (s stamping) Exec(ctx context.Context, script string, input []byte, limit int64) ([]byte, error) {
	const maxStamp = 64
	out, err := s.Machine.Exec(ctx, stampScript()+"\n"+script, input, limit+maxStamp)
	if err != nil {
		return nil, err
	}
	stamp, rest, found := bytes.Cut(out, []byte("\n"))
	if !found || len(stamp) > maxStamp {
		return nil, errors.New("the sandbox did not say whether its repository has changed")
	}
	s.git.seen = string(stamp)
	return rest, nil
}

// remoteGit begins a script that runs git on the machine's repository, without the hooks that the agent gave it.
const remoteGit = `git() { command git --git-dir=.git --no-replace-objects -c core.hooksPath=/dev/null "$@"; }
`

func lines(items []string) []byte { return []byte(git.Lines("", items)) }
