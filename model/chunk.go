package model

import "iter"

// Chunk is an element of a streamed reply: a [Start], [Delta] or [End] of one
// of its parts, a [Progress], or the final [Done]. Later versions may add others.
type Chunk interface{ chunk() }

// Start opens the next part. Parts are numbered from 0 in the order that they
// start, and several may be open at once.
type Start struct {
	Kind Kind
	Call string // Call is the provider's ID for a call. If it is empty or was used before, belay makes another.
	Tool string
}

// Delta adds to a part's text, or to the JSON text of a call's arguments.
type Delta struct {
	Part int
	Text string
}

// End closes a part.
type End struct {
	Part      int
	Opaque    string // See [Part.Opaque].
	Signature string // See [Part.Signature].

	// Final, if it is set, is the part's whole text, and replaces that of its deltas.
	Final string
}

// Progress tells a person why no reply has begun yet. It is shown and not stored.
type Progress struct {
	Stage       string // Stage is a few words, such as "reading the prompt".
	Done, Total int64  // Total is 0 if it is not known.
}

// Done ends a reply that arrived whole.
type Done struct {
	Stop  Stop
	Usage Usage

	// ForCalls means that the server says the reply ended so that calls could run.
	// If it has none, the model is asked for them again.
	ForCalls bool
}

func (Start) chunk()    {}
func (Delta) chunk()    {}
func (End) chunk()      {}
func (Progress) chunk() {}
func (Done) chunk()     {}

// Stop says why a reply ended.
type Stop string

// A reply ends for one of these reasons.
const (
	// StopEnd means that the model said what it had to say, with or without
	// calls. The empty Stop means the same.
	StopEnd     Stop = "end"
	StopLength  Stop = "length"  // The output limit cut the reply off.
	StopRefusal Stop = "refusal" // The model or a content filter refused.
	StopAborted Stop = "aborted" // belay sets this on what arrived of an unfinished reply.
)

// Reply streams whole parts, for a [Model] that does not stream by itself.
func Reply(done Done, parts ...Part) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for i, p := range parts {
			text := p.Text
			if text == "" {
				text = string(p.Input)
			}
			if !yield(Start{Kind: p.Kind, Call: p.Call, Tool: p.Tool}, nil) ||
				!yield(Delta{Part: i, Text: text}, nil) ||
				!yield(End{Part: i, Opaque: p.Opaque, Signature: p.Signature}, nil) {
				return
			}
		}
		yield(done, nil)
	}
}
