package bundle

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/policy"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Choice says what goes into a bundle.
type Choice struct {
	From        int64             // the seq of the workspace's first checkpoint
	Shared      func(string) bool // whether every copy of the project has a path
	Credentials bool
}

// Plan makes the bundle of a log, and lists the changes that it leaves out.
func Plan(ctx context.Context, o *checkpoint.Objects, events []session.Event, choice Choice) (b *Bundle, leftOut []checkpoint.Change, err error) {
	b = &Bundle{Session: events[0].Session, Events: events}
	var last checkpoint.Hash
	touched, secret := map[string]bool{}, map[checkpoint.Hash]bool{}
	for _, e := range events[choice.From-1:] {
		taken, _ := e.Body.(session.CheckpointTaken)
		Trees(e.Body, func(name *string) {
			var tree checkpoint.Hash
			var changes []checkpoint.Change
			if err == nil {
				tree, err = checkpoint.ParseHash(*name)
			}
			if err == nil {
				changes, err = o.Diff(ctx, last, tree)
			}
			for _, c := range changes {
				touched[c.Path] = touched[c.Path] || taken.By != session.ByPerson && len(b.Steps) > 0
				secret[c.After.Hash] = secret[c.After.Hash] || c.After.Size > 0 && credential(c)
			}
			if tree != last {
				b.Steps, last = append(b.Steps, Step{*name, changes}), tree
			}
		})
	}
	if err != nil {
		return nil, nil, err
	}
	for _, c := range b.Steps[0].Changes {
		if c.After.Kind != checkpoint.Folder && !c.After.Kind.LeftOut() && Allowed(c.Path) && choice.Shared(c.Path) && !credential(c) {
			b.Base = append(b.Base, checkpoint.Change{Path: c.Path, Before: c.After})
		}
	}
	b.Steps[0].Changes = nil
	for i := range b.Steps {
		b.Steps[i].Changes = slices.DeleteFunc(b.Steps[i].Changes, func(c checkpoint.Change) bool {
			own := !touched[c.Path] && !choice.Shared(c.Path) // the person's, and no part of the project
			key := !choice.Credentials && (credential(c) || secret[c.Before.Hash] || secret[c.After.Hash])
			out := own || key || c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() || !Allowed(c.Path)
			if out {
				leftOut = append(leftOut, c)
			}
			return out
		})
	}
	return b, leftOut, nil
}

// credential goes further than the policy does, since leaving a file out costs less than asking about it.
func credential(c checkpoint.Change) bool {
	name := strings.ToLower(path.Base(c.Path))
	return c.Before.Kind != checkpoint.Folder && c.After.Kind != checkpoint.Folder && (policy.CredentialName(c.Path) ||
		slices.Contains([]string{".npmrc", ".my.cnf", ".dockercfg", "credentials", "kubeconfig"}, name) || strings.Contains(name, ".tfstate"))
}
