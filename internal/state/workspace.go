package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

var workspaceRules = []rule{
	reported((*State).decideFilesChanged, (*State).applyFilesChanged),
	reported((*State).decideWorkspaceScanned, (*State).applyWorkspaceScanned),
	reported(always, (*State).applyWorkspacePlaced),
	reported(always, (*State).applyWorkspaceMoved),
}

// Workspace is what the log knows of a session's files.
type Workspace struct {
	// Tree is the hash of the last scan of the whole workspace, while there is a use for it.
	Tree string

	// Unsettled, unless it is 0, is the seq since which the agent may have made changes that the
	// log does not have yet: through a background command, or a call that nobody saw end.
	Unsettled int64

	// Undoing is set while an undo or a redo is half done.
	Undoing *session.UndoStarted
}

func (s *State) decideFilesChanged(b session.FilesChanged, _ time.Time) ([]session.Body, error) {
	isRecorded := b.Journal != "" && b.Journal == s.memory.Journal
	return onlyIf(!isRecorded, b), nil
}

func (s *State) applyFilesChanged(b session.FilesChanged) {
	s.memory.Journal = cmp.Or(b.Journal, s.memory.Journal)
}

func (s *State) decideWorkspaceScanned(b session.WorkspaceScanned, _ time.Time) ([]session.Body, error) {
	isNews := b.Tree != s.Workspace.Tree || b.Unsettled != (s.Workspace.Unsettled > 0)
	return onlyIf(isNews, b), s.notHalfUndone()
}

func (s *State) applyWorkspaceScanned(b session.WorkspaceScanned) {
	s.Workspace = Workspace{Tree: b.Tree}
	if b.Unsettled {
		s.markUnrecorded()
	}
}

// markUnrecorded says that from this event on, files may have changes that the log lacks.
func (s *State) markUnrecorded() { s.Workspace.Unsettled = cmp.Or(s.Workspace.Unsettled, s.Seq) }

// markUnrecordedIfWriting follows a crash. A subagent's call may have been running
// then, or a call that an external agent had yet to report.
func (s *State) markUnrecordedIfWriting() {
	isWriting := func(c Call) bool { return isOpen(c) && c.Writes() }
	if s.Settings.Agent != "" || slices.ContainsFunc(s.Turn.Calls, isWriting) {
		s.markUnrecorded()
	}
}

// Place is where the workspace was last placed. It is zero outside a cluster.
type Place struct {
	Home  string
	Visit bool
}

func (s *State) applyWorkspacePlaced(b session.WorkspacePlaced) {
	s.relocate(b.Dir)
	if b.From != "" { // An external agent's context is in files on the other machine.
		s.Agent = Agent{}
	}
	s.Place = Place{Home: b.Home, Visit: b.Visit}
	s.note(b.Note)
}

func (s *State) applyWorkspaceMoved(b session.WorkspaceMoved) {
	s.note("The workspace has been renamed from " + s.Settings.Dir + " to " + b.Dir + ".")
	s.relocate(b.Dir)
	s.Agent = Agent{} // An external agent files its contexts by folder.
}

// relocate gives the workspace another path, and keeps what the model has seen of its files.
func (s *State) relocate(dir string) {
	if dir == s.Settings.Dir {
		return
	}
	seen := make(map[string]string, len(s.Seen))
	for path, fingerprint := range s.Seen {
		if rest, inside := strings.CutPrefix(path, s.Settings.Dir+"/"); inside {
			seen[dir+"/"+rest] = fingerprint
		}
	}
	s.Seen = seen
	s.Settings.Dir = dir
}
