package git

// Shared reports whether all the work trees of a repository use one file of its git folder.
func Shared(name string) bool { return inCommon(name) }
