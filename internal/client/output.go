package client

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/internal/workspace/saved"
	"github.com/belay/belay/session"
)

// outputDir gives the real path of the folder for a session's long outputs, which need not exist.
func (c *Client) outputDir(id string) string {
	home, err := filepath.EvalSymlinks(c.paths.Home)
	if err != nil {
		home = c.paths.Home
	}
	return saved.In(home).Session(id).Outputs()
}

// outputFolder gives that folder as the calls in a sandbox find it.
func (c *Client) outputFolder(id string, s session.Settings, box sandbox.Sandbox) *output.Folder {
	folder := &output.Folder{Dir: c.outputDir(id)}
	if s.Agent != "" { // An agent is one long command, which sees only the folders that were there when it started.
		_ = os.MkdirAll(folder.Dir, 0o700) // If this fails, so does keeping an output, and its result says why.
	}
	folder.Seen = folder.Dir
	if far, ok := box.(*replica.Replica); ok {
		folder.Seen = far.Outputs()
	}
	return folder
}
