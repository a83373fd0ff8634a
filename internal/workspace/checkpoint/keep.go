package checkpoint

import (
	"context"
	"crypto/rand"
	"fmt"
)

// KeepPlan stores the list of what a plan does, so that it can be finished or reversed whatever happens.
// [Objects.CarryOut] keeps the files that the plan removes and that are not read now, under the names that the list gives them.
func (o *Objects) KeepPlan(ctx context.Context, plan Plan, rules *Rules) (Hash, error) {
	id, room := rand.Text(), Allowance{Unlimited: o.Shared}
	disk, rebuildable := Disk{Dir: plan.Dir}, map[string]string{}
	list := ListOf(plan.Changes)
	for i := range list {
		r := &list[i]
		r.Before.Stamp = plan.found[r.Path].Stamp
		for _, s := range o.sources[r.After.Hash] {
			r.After.Kept = max(r.After.Kept, s.kept)
		}
		if r.Before.Kind != File || r.Before.Hash == r.After.Hash {
			continue
		}
		var err error
		switch at, throwaway := RoleOf(r.Path), rules.Rebuildable(r.Path); {
		case at.Role == GitRef:
			var value []byte
			if value, err = disk.Ref(at); err == nil {
				_, err = o.AddFile(ctx, value)
			}
		case !throwaway && room.Take(r.Before.Size, Written) && o.Adopt(ctx, o, r.Path, r.Before.Entry) == nil:
		case throwaway:
			rebuildable[fmt.Sprint(id, "/", i)] = r.Path
			fallthrough
		default:
			r.Before.Kept = fmt.Sprint(id, "/", i)
		}
		if err != nil {
			return Hash{}, err
		}
	}
	o.Folder.MarkRebuildable(id, plan.Dir, rebuildable)
	return o.KeepList(ctx, list)
}

// KeptNames gives, by path, the names under which a list's files are to be kept as they go.
func (l List) KeptNames() map[string]string {
	names := map[string]string{}
	for _, r := range l {
		if r.Before.Kept != "" {
			names[r.Path] = r.Before.Kept
		}
	}
	return names
}

// KeepChanges stores a list of changes, with the contents that it reads from other objects.
// A content that they have lost is left out, for an undo to report.
func (o *Objects) KeepChanges(ctx context.Context, from *Objects, list List) (Hash, error) {
	for _, r := range list {
		for _, e := range [...]Entry{r.Before.Entry, r.After.Entry} {
			if e.Kind != File {
				continue
			}
			if err := o.Adopt(ctx, from, r.Path, e); err != nil && !Unavailable(err) {
				return Hash{}, err
			}
		}
	}
	return o.KeepList(ctx, list)
}
