package bundle

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/session"
)

// Choice says what goes into a bundle beside the usual.
type Choice struct {
	Credentials bool // Credentials includes files that are named like credentials, and their copies.
	Ignored     bool // Ignored includes files that git ignores.
}

// Source is a session that is to be exported.
type Source struct {
	Events  []session.Event
	History *checkpoint.History
	Objects *checkpoint.Objects
	Rules   *checkpoint.Rules
	Repo    git.Repo // Its Dir is the workspace, which need not have a repository.
}

// exporter makes one bundle.
type exporter struct {
	Source
	Choice
	*Bundle
	dir     string
	leftOut []checkpoint.Change
}

// Plan makes the bundle of a session, and lists the changes that it leaves out.
func Plan(ctx context.Context, s Source, choice Choice) (_ *Bundle, leftOut []checkpoint.Change, _ error) {
	x := exporter{Source: s, Choice: choice, Bundle: &Bundle{Session: s.Events[0].Session, Events: s.Events}, dir: s.Repo.Dir}
	names := newRefNames(s.Repo)
	found, err := x.Objects.Resolve(ctx, x.dir, x.History.Steps, func(f checkpoint.Found) bool { return x.carries(f, names) })
	if err != nil {
		return nil, nil, err
	}
	if err := x.addSteps(ctx, found, names); err != nil {
		return nil, nil, err
	}
	committed, err := x.addGit(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	if err := x.addPresent(committed); err != nil {
		return nil, nil, err
	}
	secret, err := x.dropUnfit(ctx)
	if err == nil {
		err = x.checkCommits(ctx, secret)
	}
	return x.Bundle, x.leftOut, err
}

// carries picks the changes that may go into a bundle, and notes those of the rest that someone could miss.
func (x *exporter) carries(f checkpoint.Found, names refNames) bool {
	at := checkpoint.RoleOf(f.Path)
	switch {
	case f.Gap != "":
		return true
	case f.Along && at.Role == checkpoint.NotGit:
		if f.After.Kind != checkpoint.Absent {
			x.leftOut = append(x.leftOut, f.Change)
		}
	case at.Role == checkpoint.NotGit && (x.Ignored || !x.Rules.Ignored(f.Change)):
		return true
	case at.Role == checkpoint.NotGit:
		x.leftOut = append(x.leftOut, f.Change)
	case names.of(f.Change) != "":
		return true
	case at.Name == "refs/stash":
		x.leftOut = append(x.leftOut, f.Change)
	case at.Dir != names.own && at.Dir != names.common && !f.Housekeeping():
		x.leftOut = append(x.leftOut, checkpoint.Change{Path: at.Dir, After: checkpoint.Entry{Kind: checkpoint.Folder}})
	}
	return false
}

func (x *exporter) addSteps(ctx context.Context, found []checkpoint.Found, names refNames) error {
	for _, f := range found {
		if len(x.Steps) == 0 || x.Steps[len(x.Steps)-1].Seq != f.Step.Seq {
			x.Steps = append(x.Steps, Step{Seq: f.Step.Seq})
		}
		step := &x.Steps[len(x.Steps)-1]
		if name := names.of(f.Change); name != "" && f.Gap == "" {
			move, err := refMove(ctx, x.Objects, name, f.Change)
			if err != nil {
				return err
			}
			step.Refs = append(step.Refs, move)
			continue
		}
		record := checkpoint.ListOf([]checkpoint.Change{f.Change})[0]
		record.Gap, record.Doubtful = f.Gap, f.By != f.Step.By
		step.Records = append(step.Records, record)
	}
	return nil
}

// addPresent adds a last step, which no event has. It brings the paths that the agent changed, and those of the commits, up to the present.
func (x *exporter) addPresent(committed []string) error {
	last := map[string]checkpoint.Entry{}
	for _, c := range x.Net() {
		last[c.Path] = c.After
	}
	paths := slices.AppendSeq(slices.Clone(committed), maps.Keys(last))
	slices.Sort(paths)
	var changes []checkpoint.Change
	for _, path := range slices.Compact(paths) {
		now, err := x.Objects.Current(x.dir, path)
		if err != nil {
			return err
		}
		if was, changed := last[path]; !changed || was != now {
			changes = append(changes, checkpoint.Change{Path: path, Before: was, After: now})
		}
	}
	x.Steps = append(x.Steps, Step{Records: checkpoint.ListOf(changes)})
	return nil
}

// dropUnfit takes out all of a path's changes if any of them may not or cannot travel. It gives the paths that are secret.
func (x *exporter) dropUnfit(ctx context.Context) (secret map[string]bool, _ error) {
	keys, out := x.credentialHashes(), map[string]bool{}
	secret = map[string]bool{}
	for record := range x.records() {
		c := record.Change()
		if !x.Credentials && (credential(c) || keys[c.Before.Hash] || keys[c.After.Hash]) {
			secret[c.Path] = true
		}
		whole, err := x.hasContents(ctx, c)
		if err != nil {
			return nil, err
		}
		if !whole || secret[c.Path] || !Allowed(c.Path) {
			out[c.Path] = true
			x.leftOut = append(x.leftOut, c)
		}
	}
	for i, s := range x.Steps {
		x.Steps[i].Records = slices.DeleteFunc(s.Records, func(r checkpoint.Record) bool { return r.Gap == "" && out[r.Path] })
	}
	return secret, nil
}

// hasContents reports whether both contents of a change can be read.
func (x *exporter) hasContents(ctx context.Context, c checkpoint.Change) (bool, error) {
	for _, e := range [...]checkpoint.Entry{c.Before, c.After} {
		if e.Kind.LeftOut() {
			return false, nil
		} else if e.Kind != checkpoint.File {
			continue
		}
		if err := x.Objects.WriteTo(ctx, io.Discard, c.Path, e); checkpoint.Unavailable(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// credentialHashes gives the hashes of all that files named like credentials hold, or have held, by which their copies are known.
func (x *exporter) credentialHashes() map[checkpoint.Hash]bool {
	keys := map[checkpoint.Hash]bool{}
	learn := func(c checkpoint.Change) {
		for _, e := range [...]checkpoint.Entry{c.Before, c.After} {
			if e.Size > 0 && credential(c) {
				keys[e.Hash] = true
			}
		}
	}
	for record := range x.records() {
		learn(record.Change())
	}
	_ = filepath.WalkDir(x.dir, func(real string, d fs.DirEntry, err error) error {
		path := strings.TrimPrefix(real, x.dir+"/")
		switch {
		case err != nil || real == x.dir: // What cannot be read cannot have been copied.
		case d.IsDir() && (d.Name() == ".git" || x.Rules.Rebuildable(path+"/.")):
			return fs.SkipDir
		case d.Type().IsRegular() && credential(checkpoint.Change{Path: path}):
			now, _ := x.Objects.Current(x.dir, path)
			learn(checkpoint.Change{Path: path, After: now})
		}
		return nil
	})
	return keys
}

// checkCommits refuses commits that hold a secret. They cannot be left out, since a waiting push would then push another commit.
func (x *exporter) checkCommits(ctx context.Context, secret map[string]bool) error {
	if !x.Git.moved() || x.Credentials {
		return nil
	}
	paths, err := x.Repo.Touched(ctx, x.tips(), x.Git.without())
	for _, path := range paths {
		if credential(checkpoint.Change{Path: path}) || secret[strings.TrimPrefix(path, x.Git.Prefix)] {
			return fmt.Errorf("%w export: its commits change %s, which holds credentials by its name; --credentials includes it", session.ErrInvalid, checkpoint.Show(path))
		}
	}
	return err
}

// credential matches more names than the policy does, since leaving a file out costs less than asking about it.
func credential(c checkpoint.Change) bool {
	name := strings.ToLower(path.Base(c.Path))
	return c.Before.Kind != checkpoint.Folder && c.After.Kind != checkpoint.Folder && (policy.CredentialName(c.Path) ||
		slices.Contains([]string{".npmrc", ".my.cnf", ".dockercfg", "credentials", "kubeconfig"}, name) || strings.Contains(name, ".tfstate"))
}

// MovedSince names the refs that the bundle has elsewhere than the agent left them, as when the person has committed since.
func (b *Bundle) MovedSince() (names []string) {
	if !b.Git.moved() {
		return nil
	}
	var last session.TurnStarted
	var lastAt int64
	for _, e := range b.Events {
		if started, ok := e.Body.(session.TurnStarted); ok {
			last, lastAt = started, e.Seq
		}
	}
	left, inLastTurn := refState{}, map[string]bool{}
	for _, s := range b.Steps {
		for _, m := range s.Refs {
			left[m.Name], inLastTurn[m.Name] = m.After, s.Seq > lastAt
		}
	}
	checkedOut := head
	if branch, isSymbolic := strings.CutPrefix(b.Git.Moves[len(b.Git.Moves)-1].After, symbolic); isSymbolic {
		checkedOut = branch
	}
	if last.Folder != "" && !inLastTurn[head] && !inLastTurn[checkedOut] { // Older logs do not say where a turn began.
		delete(left, head)
		left[checkedOut] = last.Commit
	}
	for _, m := range slices.Backward(b.Git.Moves) {
		if was, known := left[m.Name]; known && was != m.After && m.After != "" {
			at := fmt.Sprintf("at %.12s", m.After)
			if branch, isSymbolic := strings.CutPrefix(m.After, symbolic); isSymbolic {
				at = "on " + branch
			}
			names = append(names, m.Name+" "+at)
		}
	}
	return names
}
