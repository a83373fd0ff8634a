package checkpoint

import (
	"slices"
	"strings"
)

// DeletedByPush is the gap of a record whose path is a branch or a tag that a push took from a remote.
const DeletedByPush = "a push is beyond undo: the remote no longer has it"

// withoutPushedDeletions drops the removal of a remote-tracking branch that a push has deleted,
// since to put it back would say that the remote still has it.
func withoutPushedDeletions(list List) List {
	var deleted []string
	for _, r := range list {
		if r.Gap == DeletedByPush {
			deleted = append(deleted, r.Path)
		}
	}
	if deleted == nil {
		return list
	}
	return slices.DeleteFunc(list, func(r Record) bool {
		name, tracking := strings.CutPrefix(strings.TrimPrefix(RoleOf(r.Path).Name, "logs/"), "refs/remotes/")
		_, branch, _ := strings.Cut(name, "/")
		return tracking && r.Before.Kind == File && slices.Contains(deleted, branch)
	})
}
