package journal

import "github.com/belay/belay/internal/sandbox"

// Box is a sandbox whose own writes go into a journal, as those of its commands do.
type Box struct {
	sandbox.Sandbox
	Journal *Journal
}

// WriteFile implements [sandbox.Files].
func (b Box) WriteFile(real string, data []byte) error {
	return b.Journal.Write(real, func() error { return b.Sandbox.WriteFile(real, data) })
}
