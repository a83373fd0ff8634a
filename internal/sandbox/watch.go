package sandbox

import "errors"

// Watcher hears of each write that a command is about to make, while the command waits.
// It is safe for concurrent use.
type Watcher interface {
	// Before may take as long as a copy does. If it returns an error the write does not
	// happen, and fails with the [syscall.Errno] in that error, or else with EIO.
	Before(w Write) error

	// Covers reports whether writes to a real path matter to the watcher.
	Covers(real string) bool
}

// ErrFutile is a [Watcher]'s answer to a write that would fail as things stand, because its path is
// missing or taken. Such a write is failed at once: if it went ahead, another could clear its way first.
var ErrFutile = errors.New("the write would fail")

// ErrDone is a [Watcher]'s answer to a write that it has carried out itself. The call succeeds without going ahead.
var ErrDone = errors.New("the write has been made")

// Instead is a [Watcher]'s answer to an open for which the command is to get this other file, as belay sees it.
type Instead struct{ Path string }

func (i Instead) Error() string { return "open " + i.Path + " instead" }

// Write is an attempt to change a file or a name, anywhere on the machine. It may yet fail.
type Write struct {
	Op Op

	// Path is a real path. Its last part is a link only if the operation acts on the link itself.
	Path string

	// To is the real path of the new name, for [Rename], [Exchange] and [Link].
	To string

	// Call is the [Command.Call] of the command that the writing process comes from, if that is known.
	Call string

	// Thread makes one write at a time, so its next write proves that this write is over.
	Thread int

	// Returned, if it is set, reports whether the thread is known to be past this write. It may
	// take a second asking, some time later, to tell. It is not safe for concurrent use.
	Returned func() bool
}

// Op is what a [Write] does to its path.
type Op uint8

// These are the operations.
const (
	Modify         Op = iota + 1 // Modify opens a file for writing, or truncates it, and fails if there is none.
	ModifyOrCreate               // ModifyOrCreate is like Modify, but creates a file if there is none.
	Create                       // Create makes a file, folder or link, and fails if the name is taken.
	Remove                       // Remove unlinks a file, or removes an empty folder.
	Rename                       // Rename moves Path to To, in place of whatever is there.
	Exchange                     // Exchange swaps Path and To.
	Link                         // Link gives the file at Path the further name To; Path is empty if it had no name.
	Chmod                        // Chmod changes a mode or an access list.
	// Unseen is a write by a process whose memory cannot be read. It has no path.
	Unseen

	// The remaining operations leave nothing to undo. A sandbox's guard hears of them, and passes none on.

	Retouch     // Retouch changes times, an owner or another attribute.
	Bind        // Bind makes the name of a Unix socket.
	OpenSpecial // OpenSpecial opens a device or a named pipe for writing.
	Read        // Read opens a file or a folder for reading.
)

// Undoable reports whether an operation may change what an undo restores.
func (op Op) Undoable() bool { return op <= Unseen }
