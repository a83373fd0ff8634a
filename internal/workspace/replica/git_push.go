package replica

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// inbox is the folder of the machine's .git in which a change is put before it is made.
const inbox = ".git/belay-incoming"

// pushGit makes the machine's repository like the local repository. What has changed there must have been pulled.
func (m *remote) pushGit(ctx context.Context) error {
	h := &m.git
	present := h.find()
	if h.replace || h.linked && !present {
		return m.sendGit(ctx)
	}
	if !present {
		return nil
	}
	stamp := h.Stamp()
	if stamp != "" && stamp == h.local && !h.recheck {
		return nil
	}
	if !h.linked {
		if h.known != "" {
			return nil // The machine has a repository of its own.
		}
		return m.sendGit(ctx)
	}
	here, err := h.State()
	if err != nil {
		return nil // The person may be mending the repository, and the next sync reads it again.
	}
	if !slices.Equal(h.Shallow(), h.cutHere) {
		return m.sendGit(ctx)
	}
	delete(h.unsent, here.Branch())
	maps.DeleteFunc(here.Refs, func(name, _ string) bool { return h.unsent[name] && h.base.Refs[name] == "" })
	move, err := h.base.MoveTo(here)
	if err != nil {
		return err
	}
	if len(move.Files()) > 0 {
		if done, err := m.sendMove(ctx, move); !done {
			return err
		}
	}
	h.local, h.recheck = stamp, false
	return nil
}

// sendMove makes a move on the machine, unless its repository has changed since it was last listed.
// If the move cannot be made as such, the whole repository is sent again.
func (m *remote) sendMove(ctx context.Context, move git.Move) (done bool, _ error) {
	h := &m.git
	files, err := h.filesFor(ctx, move)
	if err != nil {
		return false, m.sendGit(ctx)
	}
	p := parcel{to: m, dir: m.Dir() + "/" + inbox}
	if err := p.sendFiles(ctx, files); err != nil {
		return false, err
	}
	// This is asked first, since a command may change the repository just after the move.
	busy := m.Busy()
	out, err := m.Exec(ctx, moveScript(h.known, move, files), nil, 1<<10)
	if err != nil {
		h.recheck, m.quiet = true, -1
		return false, err
	}
	switch outcome, stamp, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n"); outcome {
	case "done":
		h.base, h.seen, h.known = move.To, stamp, stamp
		if busy {
			h.known = "unknown"
		}
		return true, nil
	case "later":
		m.quiet = -1
		return false, nil
	}
	return false, m.sendGit(ctx)
}

// filesFor gives what moveScript needs in the inbox.
func (h *history) filesFor(ctx context.Context, move git.Move) (map[string][]byte, error) {
	files := map[string][]byte{}
	if len(move.Needs) > 0 {
		var pack bytes.Buffer
		if err := h.Pack(ctx, &git.BoundedWriter{To: &pack, Room: maxExtra}, move.Needs, move.From.Tips(), h.shallow); err != nil {
			return nil, err
		}
		files["pack"] = pack.Bytes()
	}
	for _, name := range move.Refs {
		switch value, isRef := move.To.Refs[name], strings.HasPrefix(name, "refs/"); {
		case isRef && value == "":
			files["deletions"] = fmt.Appendf(files["deletions"], "delete %s\n", name)
		case isRef:
			files["updates"] = fmt.Appendf(files["updates"], "update %s %s\n", name, value)
		case value != "":
			files[name] = []byte(value + "\n")
		}
	}
	if stashes := move.To.Stashes(); move.Stash && len(stashes) == 0 {
		files["deletions"] = append(files["deletions"], "delete refs/stash\n"...)
	} else if move.Stash {
		files["updates"] = fmt.Appendf(files["updates"], "update refs/stash %s\n", stashes[len(stashes)-1])
		files["stash"] = move.To.Stash
	}
	index, err := move.Index()
	if index != nil {
		files["index"] = index
	}
	return files, err
}

// moveScript prints "done" and the new stamp, "later" if the repository is in use or has changed, or "failed".
func moveScript(stamp string, move git.Move, files map[string][]byte) string {
	steps := []string{":"}
	given := func(name, step string) {
		if files[name] != nil {
			steps = append(steps, strings.ReplaceAll(step, "@", inbox+"/"+name))
		}
	}
	given("pack", "git index-pack --stdin --fix-thin <@")
	given("deletions", "git update-ref --no-deref --stdin <@")
	given("updates", "git update-ref --no-deref -m 'belay: as the user has it' --stdin <@")
	given("stash", "mkdir -p .git/logs/refs && mv @ .git/logs/refs/stash")
	given("index", "mv @ .git/index")
	for _, name := range move.Refs {
		if !strings.HasPrefix(name, "refs/") && files[name] == nil {
			steps = append(steps, "rm -f .git/"+name)
		}
		given(name, "mv @ .git/"+name)
	}
	return remoteGit + fmt.Sprintf(`stamp() { %s; }
trap 'rm -rf %s' EXIT
if [ "$(stamp)" != %s ] || ! (set -C; : >.git/index.lock) 2>/dev/null; then echo later; exit; fi
if { %s; } >/dev/null 2>&1; then echo done; stamp; else echo failed; fi
rm -f .git/index.lock`, stampScript(), inbox, sandbox.Quote(stamp), strings.Join(steps, " && "))
}
