// Package view folds a session's events and deltas into the items that people are shown: prompts,
// text, reasoning, calls, notices and endings, and the steps and waits that a turn's time went to.
// Every front end, the console and the traces are drawn from this one [Fold].
//
// The package owns what is shown and in which words. It is pure: it does no I/O, reads no clock,
// starts no goroutine, and knows nothing of widths, colours or protocols.
package view

import (
	"encoding/json"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Kind says what an [Item] is.
type Kind string

// These are the kinds of item. Most have a field of the same name in [Item].
const (
	KindQueued    Kind = "queued" // Input waits to reach the model. Item.Prompt describes it.
	KindPrompt    Kind = "prompt"
	KindText      Kind = "text"
	KindReasoning Kind = "reasoning"
	KindArguments Kind = "arguments" // The model is writing a call of the tool that Item.Text names.
	KindProgress  Kind = "progress"  // Item.Text names a stage of work, until any other change comes.
	KindCall      Kind = "call"
	KindStep      Kind = "step"
	KindWait      Kind = "wait"
	KindNotice    Kind = "notice"
	KindEnding    Kind = "ending"
)

// Item is one thing that a session shows.
//
// Steps, waits and calls are the rows of a turn's timeline. Together they cover the turn from its
// start to its end. Rows may overlap, and where a wait overlaps another row, the time is the wait's.
type Item struct {
	// ID is unique in the session, and does not depend on which deltas the fold was given.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	Turn int    `json:"turn,omitempty"`

	// Start is zero for a call that has not begun to run, and End is zero while the item is open.
	// An ending has the times of its whole turn, with no Start if the fold did not see the turn begin.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`

	// Text is what a prompt, a notice or a reply says. A reply's is set when the item closes.
	Text string `json:"text,omitempty"`

	Prompt   *Prompt   `json:"prompt,omitempty"`
	Reply    *Reply    `json:"reply,omitempty"` // Reply is set on text, reasoning and arguments.
	Progress *Progress `json:"progress,omitempty"`
	Call     *Call     `json:"call,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	Wait     *Wait     `json:"wait,omitempty"`
	Notice   *Notice   `json:"notice,omitempty"`
	Ending   *Ending   `json:"ending,omitempty"`
}

// Op says what has happened to an item.
type Op string

// These are the things that happen to items. An item's first change may be any of them: a notice
// is only ever closed, and a fold that starts within a turn may first meet a call at its result.
const (
	Opened       Op = "opened" // Text, reasoning and arguments are opened anew for each part of a reply.
	Grew         Op = "grew"   // Change.Added follows the item's text, or a call's output, so far.
	Asked        Op = "asked"
	Answered     Op = "answered"
	Started      Op = "started"
	ReplacedFile Op = "replaced_file" // Call.Replaced has been set.
	Closed       Op = "closed"        // The item is whole, and never changes again.
)

// Change is one thing that an update did to an item. The fold changes an open item in place.
type Change struct {
	Op    Op `json:"op"`
	*Item `json:"item"`

	Added string `json:"added,omitempty"`

	// Late says that Added comes from the log, because no delta had brought it.
	Late bool `json:"late,omitempty"`
}

// Prompt describes what a person sent.
type Prompt struct {
	Images []model.Image `json:"images,omitempty"`

	// Steering says that the prompt joins a turn that is under way, and starts none.
	Steering bool `json:"steering,omitempty"`

	// Input is the seq at which the prompt was queued, or 0 if it started its turn at once.
	Input int64 `json:"input,omitempty"`

	// Delivery and Withdrawn are set only on queued input.
	Delivery  session.Delivery `json:"delivery,omitempty"`
	Withdrawn bool             `json:"withdrawn,omitempty"`
}

// Reply says what became of something that the model wrote. It is filled in when the item closes.
type Reply struct {
	// Dropped says that the log does not keep the item, as when its request failed.
	Dropped bool `json:"dropped,omitempty"`

	// Rewritten says that the item's text is not what its changes added up to.
	Rewritten bool `json:"rewritten,omitempty"`

	// Final says that the model meant the reply as its answer, and made no call in it.
	Final bool `json:"final,omitempty"`
}

// Progress says how far a stage of work has come.
type Progress struct {
	Call  string `json:"call,omitempty"` // Call is empty for a model's work.
	Done  int64  `json:"done,omitempty"`
	Total int64  `json:"total,omitempty"` // Total is 0 if the total is not known.
}

// Call is a call with its approval and its result, as far as it has them.
type Call struct {
	ID      string          `json:"id"`
	Tool    string          `json:"tool"`
	Input   json.RawMessage `json:"input,omitempty"`
	Display Display         `json:"display"`

	// Child is the session of the subagent that the call runs.
	Child string `json:"child,omitempty"`

	// Request and Answer are those of the call's latest approval.
	Request *session.ApprovalRequested `json:"request,omitempty"`
	Answer  *session.ApprovalResolved  `json:"answer,omitempty"`

	// Replaced is the hash of a list of changes that holds only the file that the call wrote whole.
	Replaced string `json:"replaced,omitempty"`

	Result *session.CallFinished `json:"result,omitempty"`
}

// Step is a request to a model, for a reply or for a summary. It is only ever closed.
type Step struct {
	Number  int         `json:"number,omitempty"` // Number is 0 unless the log keeps a reply.
	Model   string      `json:"model"`
	Summary bool        `json:"summary,omitempty"` // The request was for a compaction.
	Usage   model.Usage `json:"usage"`

	// Context is how many tokens the model's context holds afterwards, or 0 if that is not known.
	Context int64 `json:"context,omitempty"`

	// Failure says why the request gave no whole reply.
	Failure *Failure `json:"failure,omitempty"`

	// These are the events that told of the request, where there were any.
	Finished  *session.StepFinished     `json:"-"`
	Compacted *session.ContextCompacted `json:"-"`
	Retried   *session.StepRetried      `json:"-"`
	Switched  *session.ModelSwitched    `json:"-"`
}

// Failure is the reason why a request failed or was cut short.
type Failure struct {
	Class   string `json:"class"` // Class is a [model.Class], a [session.Reason] or "unfinished".
	Message string `json:"message,omitempty"`
}

// Cause says what a turn's time went to while neither a model nor a tool worked.
type Cause string

// These are the causes of a wait.
const (
	ForApproval Cause = "approval"
	ForAnswer   Cause = "answer" // A question, or a tool that the client runs, wants text.
	ForRetry    Cause = "retry"
	Parked      Cause = "parked"
	Suspended   Cause = "suspended"
	Crashed     Cause = "crashed"  // The log cannot say when a crash came, so the wait starts at the last sign of life.
	Overhead    Cause = "overhead" // belay did work of its own, such as hooks and checkpoints.
)

// Wait is a stretch of a turn in which it waited.
type Wait struct {
	Cause Cause `json:"cause"`

	// Until is when a retry is due. The wait closes only with the next row.
	Until time.Time `json:"until,omitzero"`

	// These are set on a wait for an approval or an answer, the last two once it has come.
	Call     string           `json:"call,omitempty"`
	Tool     string           `json:"tool,omitempty"`
	Approval string           `json:"approval,omitempty"`
	Decision session.Decision `json:"decision,omitempty"`
	By       string           `json:"by,omitempty"`
}

// Ending is how a turn ended.
type Ending struct {
	session.TurnFinished

	Steps int `json:"steps"` // Steps is 0 if the fold saw none of them.
}
