package replica

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

// shallowDepth is how many of HEAD's commits are sent of a history that is too large.
const shallowDepth = 50

// seed is what a machine's repository is made from.
type seed struct {
	state   git.State
	others  map[string]string // These packed refs are no part of the state.
	copied  []string          // These files of the local git folder are sent as they are.
	pack    []byte
	shallow []string
}

// sendGit gives the machine a copy of the local repository in place of any that it
// has, if the workspace is the top of a repository. The config stays here, with the
// credentials in its remotes, and so do the hooks.
func (m *remote) sendGit(ctx context.Context) error {
	h := &m.git
	// If this is cut short, the next sync begins it again.
	h.replace = h.replace || h.linked
	if h.replace {
		if _, err := m.Exec(ctx, "rm -rf .git", nil, 0); err != nil {
			return err
		}
	}
	*h = history{Repo: h.Repo}
	if !h.find() {
		return nil
	}
	h.local, h.cutHere = h.Stamp(), h.Shallow()
	here, err := h.State()
	if err != nil {
		return nil // The machine does without a repository that cannot be read.
	}
	s, ok := wholeSeed(h.Place, here)
	if !ok {
		s, ok = h.shallowSeed(ctx, here)
	}
	if !ok {
		return ctx.Err()
	}
	h.replace = true
	if err := m.sendSeed(ctx, s); err != nil {
		return err
	}
	h.replace, h.linked = false, true
	h.base, h.shallow, h.known = s.state, s.shallow, h.seen
	h.unsent = map[string]bool{}
	for name := range here.Refs {
		if s.state.Refs[name] == "" {
			h.unsent[name] = true
		}
	}
	return nil
}

// wholeSeed copies a small repository's files, for which neither side needs git.
func wholeSeed(place git.Place, here git.State) (s seed, ok bool) {
	inState := func(name string) bool {
		return strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") || name == "refs/stash"
	}
	names := slices.DeleteFunc(regular(place.Common, "objects", "refs", "info/exclude"), inState)
	borrows := func(name string) bool {
		return name == "objects/info/alternates" || strings.HasSuffix(name, ".promisor")
	}
	folder := os.DirFS(place.Common)
	if slices.ContainsFunc(names, borrows) || !fits(folder, names) {
		return seed{}, false
	}
	s = seed{state: here, copied: names, shallow: place.Shallow()}
	if len(regular(place.Common, "packed-refs")) > 0 {
		packed, _ := fs.ReadFile(folder, "packed-refs")
		s.others = git.PackedRefs(packed)
		maps.DeleteFunc(s.others, func(name, _ string) bool { return inState(name) })
	}
	return s, true
}

// shallowSeed packs HEAD's latest commits and the tips of the other branches or,
// if those are too much, HEAD's commit alone. The stash and the index go in both cases.
func (h *history) shallowSeed(ctx context.Context, here git.State) (s seed, ok bool) {
	keeping := func(wanted func(ref string) bool) git.State {
		state := here
		state.Refs = maps.Clone(here.Refs)
		maps.DeleteFunc(state.Refs, func(name, _ string) bool { return strings.HasPrefix(name, "refs/") && !wanted(name) })
		return state
	}
	branches := keeping(func(ref string) bool { return strings.HasPrefix(ref, "refs/heads/") })
	s, err := h.packSeed(ctx, branches, shallowDepth, maxExtra)
	if err != nil {
		s, err = h.packSeed(ctx, keeping(func(ref string) bool { return ref == here.Branch() }), 1, maxPack)
	}
	return s, err == nil
}

func (h *history) packSeed(ctx context.Context, state git.State, depth, limit int) (seed, error) {
	all, err := git.State{}.MoveTo(state)
	if err != nil {
		return seed{}, err
	}
	depths := map[string]int{}
	for _, tip := range state.Tips() {
		depths[tip] = 1
	}
	if _, head, _ := h.Head(ctx); depths[head] > 0 {
		depths[head] = depth
	}
	boundary, err := h.Boundary(ctx, depths, state.Stashes())
	if err != nil {
		return seed{}, err
	}
	var pack bytes.Buffer
	err = h.Pack(ctx, &git.BoundedWriter{To: &pack, Room: limit}, all.Needs, nil, boundary)
	return seed{state: state, copied: regular(h.Common, "info/exclude"), pack: pack.Bytes(), shallow: boundary}, err
}

// sendSeed makes the machine's repository, and takes its stamp.
func (m *remote) sendSeed(ctx context.Context, s seed) error {
	to := m.Dir() + "/.git"
	if err := m.sendExtra(ctx, extra{to, os.DirFS(m.git.Common), s.copied}); err != nil {
		return err
	}
	files := s.files()
	files["config"] = []byte(git.PlainConfig(m.git.HexLength()) + m.git.Identity(ctx))
	p := parcel{to: m, dir: to}
	for _, dir := range []string{"objects", "refs", "refs/heads", "refs/tags"} { // Git wants them even if they are empty.
		if err := p.add(ctx, dir, checkpoint.Entry{Kind: checkpoint.Folder, Mode: 0o755}, time.Now(), nil); err != nil {
			return err
		}
	}
	if err := p.sendFiles(ctx, files); err != nil {
		return err
	}
	script := ":"
	if s.pack != nil {
		// A machine without git has no use for the objects.
		script = remoteGit + "if type -P git; then git index-pack --stdin; fi >/dev/null"
	}
	_, err := stamping{m}.Exec(ctx, script, s.pack, 0)
	return err
}

// files gives the files of a git folder that hold the seed's state.
func (s seed) files() map[string][]byte {
	files := map[string][]byte{marker: {}}
	refs := map[string]string{}
	maps.Copy(refs, s.others)
	for name, value := range s.state.Refs {
		if strings.HasPrefix(name, "refs/") {
			refs[name] = value
		} else {
			files[name] = []byte(value + "\n")
		}
	}
	if stashes := s.state.Stashes(); len(stashes) > 0 {
		files["refs/stash"] = lines(stashes[len(stashes)-1:])
		files["logs/refs/stash"] = s.state.Stash
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		files["packed-refs"] = fmt.Appendf(files["packed-refs"], "%s %s\n", refs[name], name)
	}
	if s.state.Index != nil {
		files["index"] = s.state.Index
	}
	if len(s.shallow) > 0 {
		files["shallow"] = lines(s.shallow)
	}
	return files
}

// regular lists the files at or below some names in a folder. It follows no link.
func regular(dir string, names ...string) (found []string) {
	for _, name := range names {
		_ = filepath.WalkDir(filepath.Join(dir, name), func(file string, d fs.DirEntry, err error) error {
			if rel, inside := sandbox.Below(dir, file); inside && err == nil && d.Type().IsRegular() {
				found = append(found, rel)
			}
			return nil
		})
	}
	return found
}
