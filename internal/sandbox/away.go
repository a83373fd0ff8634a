package sandbox

import "context"

// Snapshot gives the files to use for one search of a folder, by its real path.
// Those of another machine may be read in bulk, and so be as they were at its start.
func Snapshot(ctx context.Context, files Files, root string) Files {
	if far, ok := files.(interface {
		Snapshot(context.Context, string) Files
	}); ok {
		return far.Snapshot(ctx, root)
	}
	return files
}

// Host gives the sandbox for a command whose secrets must stay on this machine.
func Host(box Sandbox) Sandbox {
	if far, ok := box.(interface{ Host() Sandbox }); ok {
		return far.Host()
	}
	return box
}

// Scratch reports whether a real path lies in the session's own temporary space,
// which its commands and file tools both see and may change.
func Scratch(files Files, real string) bool {
	box, ok := files.(interface{ Scratch(string) bool })
	return ok && box.Scratch(real)
}
