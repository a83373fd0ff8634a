// Package books holds the bookkeeping that session.State folds from the log for
// belay's own packages, and that the public API does not promise.
//
// A State embeds an [InState], and a Turn an [InTurn], under an unexported
// alias. Their methods are unexported too, so [Of] and [OfTurn] are the only way in.
package books

import "github.com/belay/belay/model"

// Session is what is kept of a whole session.
type Session struct {
	Origins       []int64 // for each message, the seq that added it; 0 for a summary
	Measured      Measurement
	CompactionDue bool // it has been requested
	Place         Place
	Folder        string // the identity of the workspace, as the last turn found it
	Agent         Agent

	// Seen has, by real path, a fingerprint of each file as the model last saw it.
	Seen map[string]string

	Survey            Survey   // the latest
	WorkedSinceSurvey bool     // a call has started since then
	Loaded            []string // the tools that were loaded on demand, newest first
	ServerNotes       []ServerNote
}

// ServerNote is what the model was last told about an MCP server.
type ServerNote struct {
	Server string
	Note   string
}

// Turn is what is kept of one turn.
type Turn struct {
	// Work fingerprints the calls and results of the latest steps since a person
	// last spoke, so that repeats can be seen across compactions.
	Work []uint64

	SentBack   int // answers, by hooks
	TaskSteps  int // of its subagents, whose usage is in the turn's too
	Rejections int // of answers, for not fitting the output schema

	Nudges   int  // since the model last said or called anything
	Reasoned bool // the last reply had reasoning, which an empty reply leaves nowhere else
}

// Measurement is a provider's count of a context's first messages, with the
// system prompt and tools. It is zero if there is none.
type Measurement struct {
	Messages int
	Tokens   int64
}

// Place is where the workspace was last placed. It is zero outside a cluster.
type Place struct {
	Home  string
	Visit bool
}

// Agent is the context that an external agent keeps. It is zero if there is none that matches ours.
type Agent struct {
	ID  string
	Seq int64 // it has been told of the messages up to here

	// Usage is what the log has counted of it, for an agent that reports running totals.
	Usage model.Usage
}

// InState hides a Session in the struct that embeds it.
type InState struct{ kept Session }

func (s *InState) open() *Session { return &s.kept }

// Of gives the books of a *session.State.
func Of(state interface{ open() *Session }) *Session { return state.open() }

// InTurn hides a Turn in the struct that embeds it.
type InTurn struct{ kept Turn }

func (t *InTurn) open() *Turn { return &t.kept }

// OfTurn gives the books of a *session.Turn.
func OfTurn(turn interface{ open() *Turn }) *Turn { return turn.open() }
