package git

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	stashRef     = "refs/stash"
	stashLog     = "logs/refs/stash"
	mergeMessage = "MERGE_MSG"

	maxStashLog = 1 << 20
)

// State is the part of a repository that a copy of it can share: data that names
// objects, and nothing that could make git run a program.
type State struct {
	// Refs holds the branches and the tags, HEAD, and the files of a merge,
	// cherry-pick or revert in progress. Each value is an ID, except that HEAD
	// may be "ref: " and a branch's name, and MERGE_MSG is text.
	Refs map[string]string

	Stash []byte // This is the stash's log.
	Index []byte // This index needs no shared part, and stays right whenever it is written.
}

// StateFiles names the files and folders of a git folder that hold a [State], but
// for the shared part of a split index. They must be read in this order, since git
// packs a ref before it removes the loose file.
func StateFiles() []string {
	return []string{"HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", mergeMessage, "refs/heads", "refs/tags", "packed-refs", stashLog, "index"}
}

// ParseState makes a state of the files of a git folder, which need not be trusted.
func ParseState(files map[string]File) (State, error) {
	return parseState(files, func(name string) []byte { return files[name].Data })
}

func parseState(files map[string]File, shared func(name string) []byte) (State, error) {
	s := State{Refs: refsIn(files, []string{"refs/heads", "refs/tags"}), Stash: files[stashLog].Data}
	for _, name := range []string{"HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", mergeMessage} {
		if value := strings.TrimSpace(string(files[name].Data)); ValidID(value) || value != "" && name == mergeMessage {
			s.Refs[name] = value
		}
	}
	if branch, found := strings.CutPrefix(strings.TrimSpace(string(files["HEAD"].Data)), "ref: refs/heads/"); found && ValidRef("refs/heads/"+branch) {
		s.Refs["HEAD"] = "ref: refs/heads/" + branch
	}
	if s.Refs["HEAD"] == "" {
		return State{}, errors.New("git's HEAD cannot be read")
	}
	if len(s.Stash) > maxStashLog {
		return State{}, errors.New("git's stash is too long")
	}
	index, err := readIndex(files["index"].Data, shared)
	if err != nil {
		return State{}, err
	}
	if index.hashSize != 0 {
		smudgeRacy(index.entries, files["index"].Modified)
		s.Index = index.encode()
	}
	return s, nil
}

// State reads the repository's state. It fails if the refs are in a reftable.
func (p Place) State() (State, error) {
	files, err := p.readFiles(StateFiles())
	if err != nil {
		return State{}, err
	}
	return parseState(files, p.sharedIndex)
}

// Stamp stays the same for as long as the state does, and costs no reads. It is
// empty if a file has changed so lately that it could change again unseen.
func (p Place) Stamp() string {
	const clockTick = 50 * time.Millisecond
	sum := sha256.New()
	quietSince := time.Now().Add(-clockTick)
	err := p.eachFile(StateFiles(), func(name string, e fs.DirEntry) error {
		info, err := e.Info()
		if err != nil {
			return err
		}
		if info.ModTime().After(quietSince) {
			return errors.New("the file has only just changed")
		}
		_, err = fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
		return err
	})
	if err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

// folderOf gives the git folder in which a file lies.
func (p Place) folderOf(name string) string {
	if Shared(name) {
		return p.Common
	}
	return p.Own
}

// eachFile visits the regular files at or below some names of the git folder.
func (p Place) eachFile(roots []string, visit func(name string, e fs.DirEntry) error) error {
	for _, root := range roots {
		folder := p.folderOf(root)
		err := filepath.WalkDir(folder+"/"+root, func(file string, e fs.DirEntry, err error) error {
			if err == nil && e.Type().IsRegular() {
				err = visit(strings.TrimPrefix(file, folder+"/"), e)
			}
			if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p Place) readFiles(roots []string) (map[string]File, error) {
	files := map[string]File{}
	err := p.eachFile(roots, func(name string, _ fs.DirEntry) error {
		file, err := readFile(p.folderOf(name) + "/" + name)
		if err == nil {
			files[name] = file
		}
		return err
	})
	return files, err
}

// Branch gives the full name of the branch that is checked out, or "" if there is none.
func (s State) Branch() string {
	if branch, symbolic := strings.CutPrefix(s.Refs["HEAD"], "ref: "); symbolic {
		return branch
	}
	return ""
}

// Stashes lists the commits of the stash, oldest first.
func (s State) Stashes() (commits []string) {
	for _, e := range parseStash(s.Stash) {
		commits = append(commits, e.id.commit)
	}
	return commits
}

// Tips lists, sorted, the objects that the refs and the stash name.
func (s State) Tips() []string {
	tips := s.Stashes()
	for name, value := range s.Refs {
		if name != mergeMessage && ValidID(value) {
			tips = append(tips, value)
		}
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

// Move is the way from one state to another.
type Move struct {
	From, To State

	Refs  []string // The values of these names differ. They are sorted.
	Stash bool     // The stash differs.
	Needs []string // To names these objects and From does not. They are sorted.

	was, is []byte // These are the two sides of the index's delta.
}

// MoveTo compares two states.
func (s State) MoveTo(to State) (Move, error) {
	m := Move{From: s, To: to, Refs: DifferingRefs(s.Refs, to.Refs), Stash: !slices.Equal(s.Stashes(), to.Stashes())}
	slices.Sort(m.Refs)
	known := s.Tips()
	m.Needs = slices.DeleteFunc(to.Tips(), func(id string) bool {
		_, found := slices.BinarySearch(known, id)
		return found
	})
	var err error
	if m.was, m.is, err = IndexDelta(s.Index, to.Index, nil); err != nil {
		return Move{}, err
	}
	staged, err := readIndex(m.is, nil)
	for _, e := range staged.entries {
		// A submodule's commit is in its own repository.
		if e.mode() != modeSubmodule {
			m.Needs = append(m.Needs, hex.EncodeToString(e.object))
		}
	}
	slices.Sort(m.Needs)
	m.Needs = slices.Compact(m.Needs)
	return m, err
}

// Files names the files of the git folder that the move changes. A ref counts as a loose one.
func (m Move) Files() []string {
	names := slices.Clone(m.Refs)
	if m.Stash {
		names = append(names, stashRef)
	}
	if m.is != nil {
		names = append(names, "index")
	}
	return names
}

// Index gives an index with the entries of To, in which those that From has too
// keep its stat data. It is nil if no entry changes.
func (m Move) Index() ([]byte, error) {
	if m.is == nil {
		return nil, nil
	}
	// The racy entries of a state's index are smudged already.
	afterAll := time.Unix(1<<32, 0)
	merged, _, err := RevertIndex(m.From.Index, m.is, m.was, afterAll, nil)
	return merged, err
}
