// Package sandbox defines the place where tools act. Tools reach files and
// processes only through it, so the same tools work on any machine. The package owns the
// interfaces and the lists that sandboxes share with policy. It starts no process, and
// imports no implementation of a sandbox.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"time"
)

// Sandbox belongs to one session for as long as that session has an owner.
// It is safe for concurrent use.
type Sandbox interface {
	Files

	// Start runs a command. The context bounds only the start.
	Start(ctx context.Context, cmd Command) (Process, error)

	// Busy reports whether a command, or a child that one left, is still running.
	Busy() bool

	// Close ends every process that was started, and their descendants.
	Close() error
}

// ErrOnlyOnHost is the error for a file in the host's /tmp, where the session has a /tmp of its own.
var ErrOnlyOnHost = fmt.Errorf("%w: this session has a /tmp of its own; to see the user's, run bash with the path in read_paths", fs.ErrNotExist)

// Files is a sandbox's file system.
type Files interface {
	// Dir is the real path of the workspace.
	Dir() string

	// Resolve gives the real path of a path as a model writes it: absolute,
	// under "~", or relative to the workspace. The file need not exist.
	Resolve(path string) (string, error)

	// Open opens a regular file or a directory by its real path, and refuses
	// anything else without blocking on it. It follows no link, so the file
	// that policy judged cannot be swapped for another. A directory is an
	// [fs.ReadDirFile].
	Open(real string) (fs.File, error)

	// WriteFile replaces a file's content in one step, keeping its mode, or
	// creates it and its folders. Like Open, it follows no link.
	WriteFile(real string, data []byte) error
}

// Command is a shell command. It runs in the workspace with no
// terminal, in a process group of its own.
type Command struct {
	Script string
	Env    []string // Env is added to the sandbox's environment, as KEY=value.

	// Unlisted keeps the script out of the list of processes, by running it in an eval.
	Unlisted bool

	// Linger is how long the children that the shell leaves behind get to end, with their output still delivered.
	// The output then has all that a filter prints, as in "make > >(tee log)".
	Linger time.Duration

	// Call names the call that runs the command, for a [Watcher].
	Call string

	// Access, with real paths, widens a confined command's reach.
	Access Access

	// Refused, if it is set, hears of what the sandbox keeps the command or its children from doing.
	// It is called concurrently, and must not block.
	Refused func(Refusal)

	// Output gets stdout and stderr in the order written, from one goroutine.
	// Nothing is written to it after the process's Wait has returned.
	Output io.Writer

	// Errors, if it is set, gets stderr in place of Output, on the same terms.
	Errors io.Writer

	// Input, if it is set, is copied to stdin, which is closed at its end. Wait does not wait for it.
	Input io.Reader
}

// Process is a started [Command].
type Process interface {
	// Wait returns once the shell has exited and what it wrote has been
	// delivered. It waits for children that the shell left behind only for [Command.Linger].
	// It may be called more than once, and concurrently.
	Wait() (Exit, error)

	// Stop asks the command and its children to end, and kills those that
	// have not after a short grace. It returns when they are gone.
	Stop()
}

// Run runs a command to its end, and stops it if the context ends first.
func Run(ctx context.Context, box Sandbox, cmd Command) (Exit, error) {
	p, err := box.Start(ctx, cmd)
	if err != nil {
		return Exit{}, err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	return p.Wait()
}

// Apart is a [Process] that may see less of the machine than the person's own would.
type Apart interface {
	// HidesProcesses reports whether the command sees only the processes of its sandbox.
	HidesProcesses() bool

	// HidesUsers reports whether the command cannot tell other users and groups apart.
	HidesUsers() bool
}

// Exit is how a shell ended.
type Exit struct {
	Code   int    // Code is 128 plus the signal's number if a signal ended the shell.
	Signal string // Signal names that signal, such as "SIGKILL".

	// Lingering reports that the shell left children running. They last until
	// the sandbox closes.
	Lingering bool
}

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
