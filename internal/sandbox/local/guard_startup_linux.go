package local

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// checkStartup refuses a write that would make one of the home's start-up files.
func checkStartup(p *process, w sandbox.Write) error {
	written := w.Path
	if w.To != "" {
		written = w.To
	}
	for _, file := range p.link.bounds().guardedStartup(p.access.WritePaths) {
		// A folder that is moved or linked into place could bring the file along.
		bringsAlong := sandbox.Holds(written, file) && w.To != ""
		if !sandbox.Holds(file, written) && !bringsAlong {
			continue
		}
		if isFutile(w) {
			return sandbox.ErrFutile
		}
		p.refuse(sandbox.Refusal{
			What:   "a write to " + written + " was refused, as the user's own programs would run what is put there",
			Remedy: askWith("write_paths", file),
		})
		return unix.EROFS
	}
	return nil
}
