package sandbox

// ControlsGit reports whether the person's own git could run what is written to a real
// path, as it would a hook in a folder that core.hooksPath names. Only a sandbox that confines knows.
func ControlsGit(files Files, real string) bool {
	box, ok := files.(interface{ ControlsGit(string) bool })
	return ok && box.ControlsGit(real)
}
