package local

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// ExplainRead implements [sandbox.ReadExplainer].
func (p *process) ExplainRead(path string) (sandbox.Refusal, bool) {
	if !p.link.cfg.Confine {
		return sandbox.Refusal{}, false
	}
	r, _ := trace(sandbox.From(p.link.cfg.Dir, path)) // Only how far the path leads matters.
	return p.readRefusal(r.real), nearest(p.currentMounts(), r.real).Kind == hidden
}

func (p *process) readRefusal(real string) sandbox.Refusal {
	b := p.link.box.bounds()
	refusal := sandbox.Refusal{What: "reading " + real + " was refused", Remedy: sandbox.AskWith("read_paths", real)}
	switch {
	case sandbox.Within(real, b.private), sandbox.Within(real, b.caches.stores):
		refusal.Remedy = "It is belay's own, and no approval lifts this"
	case b.rules != nil && sandbox.Within(real, b.rules.Unreadable()):
		refusal.Remedy = "A rule of the user's denies it, and no approval lifts this. Leave it out of the command"
	case isKeyring(real):
		refusal.Remedy = signingRemedy
	}
	return refusal
}

// An approval would have gpg start a second agent, which displaces the person's.
const signingRemedy = "gpg cannot sign here. Commit with --no-gpg-sign, and tell the user that the commit is not signed"

func isKeyring(path string) bool { return strings.Contains(path+"/", "/.gnupg/") }

// writeRefusal explains a write that a mount does not allow. If takesName is set, the write changes the folder that holds the path.
func (p *process) writeRefusal(over mount, path string, takesName bool) sandbox.Refusal {
	b := p.link.box.bounds()
	refusal := sandbox.Refusal{What: "a write to " + path + " was refused"}
	isGranted := slices.Contains(p.access.WritePaths, path)
	switch {
	case over.Kind.isWritable() && !isGranted:
		refusal.What = path + " cannot be moved, replaced or removed, as the sandbox guards it or something in it"
		refusal.Remedy = "Only the user can do that"
	case strings.Contains(path+"/", "/.belay/"), sandbox.Within(path, b.private), sandbox.Within(path, b.caches.stores):
		refusal.Remedy = "Only the user can change belay's own files"
	case isKeyring(path):
		refusal.Remedy = signingRemedy
	case strings.TrimSuffix(path, ".lock") == b.home+"/.gitconfig":
		refusal.Remedy = "Change this repository's settings instead, with --local"
	case over.Kind == readOnly, over.Kind == hidden:
		refusal.Remedy = sandbox.AskWith("write_paths", over.Path)
	default:
		refusal.What += ", as it is outside the workspace"
		refusal.Remedy = b.outsideRemedy(path, takesName)
	}
	return refusal
}

func (b *bounds) outsideRemedy(path string, takesName bool) string {
	if repo, found := git.Folders(b.workspace); found && sandbox.Holds(repo.Top, path) {
		return "If git was switching or resetting files, it has left those outside the workspace as they were, and a commit would revert them. " +
			sandbox.AskWith("write_paths", repo.Top)
	}
	if gitDir := gitFolderAbove(path); gitDir != "" { // Git goes on to write in other parts of it.
		return sandbox.AskWith("write_paths", gitDir)
	}
	if takesName {
		path = filepath.Dir(path)
	}
	for !exists(path) { // A write path must exist.
		path = filepath.Dir(path)
	}
	return sandbox.AskWith("write_paths", path)
}

// gitFolderAbove gives the git folder or bare repository that a path lies in, or "".
func gitFolderAbove(path string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(dir+"/HEAD") && exists(dir+"/objects") && exists(dir+"/refs") {
			return dir
		}
	}
	return ""
}
