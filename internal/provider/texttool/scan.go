package texttool

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

// maxHeld bounds what is held back, which the engine's own limit cannot see.
const maxHeld = 8 << 20

type state int

const (
	opening  state = iota // Only white space has come so far.
	bare                  // The reply opened like JSON, and may be a call with no tag.
	prose                 // The scanner is in text, where a tag may begin.
	thinking              // The scanner is between <think> and </think>.
	tagged                // A call's opening tag has come.
	ignoring              // The model has gone on to make up its call's result.
)

// scanner finds the calls in a reply's text. It takes a byte at a time, so how
// the text was cut into chunks cannot matter.
type scanner struct {
	tools []model.Tool
	text  func(byte)
	call  func(call)

	state    state
	held     []byte  // held is what may be a call, in the states bare and tagged.
	opener   string  // opener is the tag before held.
	nesting  nesting // nesting follows the JSON in held.
	heldCode code    // heldCode follows the Markdown in held.
	tag      []byte  // tag is what may be the start of a tag.
	code     code    // code follows the Markdown in the prose.
	called   bool
}

func (s *scanner) write(text string) {
	for i := range len(text) {
		s.step(text[i])
	}
}

func (s *scanner) step(b byte) {
	if s.state == opening && !isSpace(b) {
		s.state = prose
		if b == '{' || b == '[' {
			s.state = bare
		}
	}
	switch {
	case s.state == ignoring:
	case len(s.held) >= maxHeld:
		// Once it is passed on as text, what was held runs into the engine's limit.
		s.plain(s.take())
		s.step(b)
	case s.state == bare:
		over := len(s.held) > 0 && s.nesting.depth == 0 && !isSpace(b)
		s.content(b)
		if over {
			s.release("")
		}
	case len(s.tag) > 0 || b == '<' && !s.quoted():
		s.matchTag(b)
	case s.state == tagged && s.nesting.depth == 0 && proseAfterJSON(s.held, b):
		s.endCall(false)
		s.step(b)
	default:
		s.content(b)
	}
}

// quoted reports whether a tag that began here would only be mentioned.
func (s *scanner) quoted() bool {
	if s.state == tagged {
		if startsJSON(unfence(s.held)) {
			return s.nesting.inString
		}
		return s.heldCode.inside() // Prose may only have mentioned the tag.
	}
	return s.state == prose && s.code.inside()
}

// content takes a byte that is no part of a tag.
func (s *scanner) content(b byte) {
	switch s.state {
	case bare, tagged:
		s.held = append(s.held, b)
		s.nesting.step(b)
		s.heldCode.step(b)
	case thinking:
		s.text(b)
	default:
		s.code.step(b)
		s.text(b)
	}
}

// tags lists the tags that mean something in the present state.
func (s *scanner) tags() []string {
	switch {
	case s.state == thinking:
		return []string{"</think>"}
	case s.state == tagged:
		return []string{"<tool_call>", "<tool_calls>", "</tool_call>", "</tool_calls>"}
	case s.called:
		return []string{"<tool_call>", "<tool_calls>", "</tool_call>", "</tool_calls>", "<think>", "<tool_result"}
	}
	return []string{"<tool_call>", "<tool_calls>", "<think>"}
}

func (s *scanner) matchTag(b byte) {
	candidate, tags := string(s.tag)+string([]byte{b}), s.tags()
	switch {
	case slices.Contains(tags, candidate):
		s.tag = s.tag[:0]
		s.onTag(candidate)
	case slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, candidate) }):
		s.tag = append(s.tag, b)
	default:
		s.notATag()
		s.step(b)
	}
}

func (s *scanner) notATag() {
	s.plain(string(s.tag))
	s.tag = s.tag[:0]
}

func (s *scanner) onTag(tag string) {
	if s.state == tagged {
		// What ends the call may be the tag of the next, so it is read again as prose.
		if strings.HasPrefix(tag, "</") {
			s.endCall(true)
		} else {
			s.endCall(false)
			s.write(tag)
		}
		return
	}
	switch tag {
	case "<think>":
		s.plain(tag)
		s.state = thinking
	case "</think>":
		s.plain(tag)
		s.state, s.code = prose, code{}
	case "<tool_call>", "<tool_calls>":
		s.state, s.opener = tagged, tag
	case "<tool_result":
		s.state = ignoring
	}
}

// endCall emits what followed an opening tag. Whatever was meant as a call becomes
// a call, however broken, so that the model is told what was wrong with it.
func (s *scanner) endCall(closed bool) {
	body := unfence(s.held)
	switch {
	case len(body) == 0 && s.opener == "<tool_calls>":
		s.take()
	case !closed && !startsJSON(body):
		s.release(s.opener)
	default:
		calls, rest := parseTagged(body, closed)
		s.take()
		s.emit(calls)
		s.write(string(rest))
	}
}

// release gives up on what is held, and reads it as prose after the given text.
func (s *scanner) release(before string) {
	held := s.take()
	s.plain(before)
	s.write(held)
}

// take returns what is held, and goes back to prose.
func (s *scanner) take() string {
	held := string(s.held)
	s.state, s.held, s.tag, s.opener = prose, nil, nil, ""
	s.nesting, s.heldCode = nesting{}, code{}
	return held
}

func (s *scanner) plain(text string) {
	for i := range len(text) {
		s.content(text[i])
	}
}

func (s *scanner) emit(calls []call) {
	for _, c := range calls {
		s.called = true
		s.call(c)
	}
}

// close ends the reply.
func (s *scanner) close() {
	if s.state == bare {
		if calls := parseBare(s.held, s.tools); calls != nil {
			s.emit(calls)
			return
		}
		if json.Valid(s.held) { // This is an answer, whose strings may quote a tag.
			s.plain(s.take())
			return
		}
		s.release("")
	}
	for s.state == tagged {
		if startsJSON(unfence(s.held)) {
			s.tag = nil // A closing tag was cut short.
		}
		s.notATag()
		s.endCall(false)
	}
	s.notATag()
}
