package git

const flagSkipWorktree = 0x4000

// TrackedPath is a path that an index holds.
type TrackedPath struct {
	// Name is the path from the top of the repository. It ends in a slash
	// if a sparse index holds it in place of all that is in the folder.
	Name string

	// LeftOut reports that git does not expect it on disk, as in a sparse checkout.
	LeftOut bool
}

// Tracked lists the paths of an index in order. Shared gives the file of some name beside it, if it is split.
func Tracked(index []byte, shared func(name string) []byte) ([]TrackedPath, error) {
	parsed, err := readIndex(index, shared)
	paths := make([]TrackedPath, len(parsed.entries))
	for i, e := range parsed.entries {
		paths[i] = TrackedPath{Name: e.name, LeftOut: e.extended&flagSkipWorktree != 0}
	}
	return paths, err
}
