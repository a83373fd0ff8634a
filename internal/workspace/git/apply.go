package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Apply makes in this repository a move that a copy of it has made. pack holds the
// objects that are missing here, and may be nil. Each ref and each entry of the
// index moves only if it is still as it was in the copy. The others are returned,
// named as by [Move.Files]. After an error nothing has moved.
func (r Repo) Apply(ctx context.Context, m Move, pack io.Reader) (refused []string, err error) {
	if r.Top == "" {
		return nil, ErrNoRepository
	}
	if err := r.receive(ctx, m, pack); err != nil {
		return nil, err
	}
	a := applier{Place: r.Place, move: m, ignoresCase: configValue(r.config(), "core.ignorecase") == "true"}
	if a.own, err = os.OpenRoot(r.Own); err != nil {
		return nil, err
	}
	defer a.own.Close()
	if a.common, err = os.OpenRoot(r.Common); err != nil {
		return nil, err
	}
	defer a.common.Close()

	// While this lock is held, the person's git can neither commit nor check out.
	index, err := lockFile(a.own, "index")
	if err != nil {
		return nil, err
	}
	defer index.release()
	if a.now, err = r.State(); err != nil {
		return nil, err
	}
	refused = a.moveRefs()
	if m.Stash && a.moveStash() != nil {
		refused = append(refused, stashRef)
	}
	if m.is != nil && a.moveIndex(index) != nil {
		refused = append(refused, "index")
	}
	return refused, nil
}

// receive adds the objects that a move needs, and checks that only tags name anything but commits.
func (r Repo) receive(ctx context.Context, m Move, pack io.Reader) error {
	if len(m.Needs) > 0 {
		if err := r.Unpack(ctx, pack, m.Needs); err != nil {
			return err
		}
	}
	var commits []string
	if m.Stash {
		commits = m.To.Stashes()
	}
	for _, name := range m.Refs {
		if id := m.To.Refs[name]; ValidID(id) && name != mergeMessage && !below(name, "refs/tags") {
			commits = append(commits, id)
		}
	}
	if len(commits) == 0 {
		return nil
	}
	types, err := r.Types(ctx, commits)
	if err != nil {
		return err
	}
	for _, id := range commits {
		if types[id] != "commit" {
			return fmt.Errorf("%s is not a commit", id)
		}
	}
	return nil
}

var errMoved = errors.New("it has been changed here too")

// applier makes a move in a repository's files. Its roots keep it from following a link out of them.
type applier struct {
	Place
	own, common *os.Root
	move        Move
	ignoresCase bool
	now         State // now is kept up to date as refs move.
}

func (a *applier) rootOf(name string) *os.Root {
	if Shared(name) {
		return a.common
	}
	return a.own
}

// moveRefs removes refs first, since a new one may need their names for folders,
// and moves HEAD and the files beside it last, since they depend on the branches.
func (a *applier) moveRefs() (refused []string) {
	rank := func(name string) int {
		switch {
		case !below(name, "refs"):
			return 2
		case a.move.To.Refs[name] != "":
			return 1
		}
		return 0
	}
	names := slices.SortedStableFunc(slices.Values(a.move.Refs), func(x, y string) int { return rank(x) - rank(y) })
	inUse := a.branchesInUse()
	for _, name := range names {
		if a.now.Refs[name] == a.move.To.Refs[name] {
			continue
		}
		branch := a.move.To.Branch()
		strays := name == "HEAD" && (inUse[branch] || slices.Contains(refused, branch))
		if inUse[name] || strays || a.orphansHead(name) || a.moveRef(name) != nil {
			refused = append(refused, name)
		}
	}
	return refused
}

// orphansHead reports whether the move deletes a branch that the person has checked out meanwhile.
func (a *applier) orphansHead(name string) bool {
	return a.move.To.Refs[name] == "" && name == a.now.Branch() && name != a.move.From.Branch()
}

// branchesInUse gives the branches that other work trees have checked out, whose files would not follow a move.
func (a *applier) branchesInUse() map[string]bool {
	folders := []string{a.Common}
	linked, _ := os.ReadDir(a.Common + "/worktrees")
	for _, e := range linked {
		folders = append(folders, a.Common+"/worktrees/"+e.Name())
	}
	bare := configValue(a.config(), "core.bare") == "true"
	inUse := map[string]bool{}
	for _, folder := range folders {
		hasFiles := folder != a.Common || !bare
		if branch, _ := (Place{Own: folder, Common: a.Common}).Head(); branch != "" && folder != a.Own && hasFiles {
			inUse[branch] = true
		}
	}
	return inUse
}

func (a *applier) moveRef(name string) error {
	from, to := a.move.From.Refs[name], a.move.To.Refs[name]
	if from == "" && a.nameTaken(name) {
		return errMoved
	}
	l, err := lockFile(a.rootOf(name), name)
	if err != nil {
		return err
	}
	defer l.release()
	if a.valueOf(name) != from {
		return errMoved
	}
	if to == "" {
		return a.deleteRef(l)
	}
	_, headWas := a.Head()
	if err := l.commit([]byte(to + "\n")); err != nil {
		return err
	}
	a.now.Refs[name] = to
	if below(name, "refs/heads") {
		a.log(name, from, to)
	}
	if name == "HEAD" || name == a.now.Branch() {
		_, headIs := a.Head()
		a.log("HEAD", headWas, headIs)
	}
	return nil
}

func (a *applier) valueOf(name string) string {
	if Shared(name) {
		return a.readRef(name)
	}
	value, _ := readSmall(a.Own + "/" + name)
	return value
}

// nameTaken reports whether a new ref would be the folder of a present ref or the reverse,
// or whether the file system would take the two for the same.
func (a *applier) nameTaken(name string) bool {
	for other := range a.now.Refs {
		if a.ignoresCase && strings.EqualFold(other, name) {
			return true
		}
		if below(other, name) || below(name, other) {
			return true
		}
	}
	return false
}

// deleteRef removes the packed value first, which would otherwise show again.
func (a *applier) deleteRef(l *lock) error {
	if Shared(l.name) {
		if err := a.dropPacked(l.name); err != nil {
			return err
		}
	}
	if err := l.commit(nil); err != nil {
		return err
	}
	delete(a.now.Refs, l.name)
	_ = removeIfPresent(l.root, "logs/"+l.name) // A log without its ref does no harm.
	return nil
}

func (a *applier) dropPacked(name string) error {
	l, err := lockFile(a.common, "packed-refs")
	if err != nil {
		return err
	}
	defer l.release()
	packed, err := readIfPresent(a.Common + "/packed-refs")
	if err != nil {
		return err
	}
	if rest := WithoutPackedRefs(packed.Data, []string{name}); len(rest) < len(packed.Data) {
		return l.commit(rest)
	}
	return nil
}

// log adds to a ref's log, so that the person can find the old value. The ref has moved even if that fails.
func (a *applier) log(name, from, to string) {
	file := "logs/" + name
	root := a.rootOf(file)
	if info, err := root.Lstat(file); to == "" || err == nil && !info.Mode().IsRegular() {
		return
	}
	_ = root.MkdirAll(path.Dir(file), 0o777)
	log, err := root.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return
	}
	defer log.Close()
	from = cmp.Or(from, strings.Repeat("0", len(to)))
	fmt.Fprintf(log, "%s %s belay <belay@localhost> %d +0000\tbelay: moved in a remote sandbox\n", from, to, time.Now().Unix())
}

// moveStash never conflicts, since it works entry by entry.
func (a *applier) moveStash() error {
	ref, err := lockFile(a.common, stashRef)
	if err != nil {
		return err
	}
	defer ref.release()
	log, err := lockFile(a.common, stashLog)
	if err != nil {
		return err
	}
	defer log.release()
	now, err := readIfPresent(a.Common + "/" + stashLog)
	if err != nil {
		return err
	}
	merged, top := RevertStash(now.Data, a.move.To.Stash, a.move.From.Stash)
	if top == "" {
		return a.deleteRef(ref)
	}
	if err := log.commit(merged); err != nil {
		return err
	}
	return ref.commit([]byte(top + "\n"))
}

func (a *applier) moveIndex(l *lock) error {
	now, err := readIfPresent(a.Own + "/index")
	if err != nil {
		return err
	}
	staged, err := readIndex(a.move.is, nil)
	if err != nil {
		return err
	}
	if len(staged.entries) > 0 && 2*staged.hashSize != a.HexLength() {
		return errDamagedIndex
	}
	merged, conflicts, err := RevertIndex(now.Data, a.move.is, a.move.was, now.Modified, a.sharedIndex)
	if err == nil && !bytes.Equal(merged, now.Data) {
		err = l.commit(merged)
	}
	if err == nil && len(conflicts) > 0 {
		return errMoved
	}
	return err
}
