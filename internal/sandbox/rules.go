package sandbox

// Rules are the person's rules on paths, as a sandbox holds running commands to them.
// They are safe for concurrent use.
type Rules interface {
	// Refuses says why a command with some access may not make a write, if it may not.
	Refuses(w Write, a Access) (Refusal, bool)

	// Unreadable gives the real paths of the files and folders that no command may read.
	Unreadable() []string
}
