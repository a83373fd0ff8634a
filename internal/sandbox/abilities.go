package sandbox

import "context"

// Snapshot gives the files to use for one search of a folder, by its real path.
// The files of another machine may be read in bulk, and so show how they were when the search began.
func Snapshot(ctx context.Context, files Files, root string) Files {
	if remote, ok := files.(interface {
		Snapshot(context.Context, string) Files
	}); ok {
		return remote.Snapshot(ctx, root)
	}
	return files
}

// Host gives the sandbox for a command whose secrets must stay on this machine.
func Host(box Sandbox) Sandbox {
	if remote, ok := box.(interface{ Host() Sandbox }); ok {
		return remote.Host()
	}
	return box
}

// Scratch reports whether a real path lies in the session's own temporary space,
// which its commands and file tools both see and may change.
func Scratch(files Files, real string) bool {
	box, ok := files.(interface{ Scratch(string) bool })
	return ok && box.Scratch(real)
}

// ControlsGit reports whether the person's own git could run what is written to a real
// path, as it would a hook in a folder that core.hooksPath names. Only a sandbox that confines knows.
func ControlsGit(files Files, real string) bool {
	box, ok := files.(interface{ ControlsGit(string) bool })
	return ok && box.ControlsGit(real)
}
