package texttool

import "encoding/json"

// endCall gives out what followed an opening tag. Whatever was meant as a call
// becomes one, however broken, so that the model hears what was wrong with it.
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
		if json.Valid(s.held) { // an answer, whose strings may quote a tag
			s.plain(s.take())
			return
		}
		s.release("")
	}
	for s.state == tagged {
		if startsJSON(unfence(s.held)) {
			s.tag = nil // a closing tag that was cut short
		}
		s.notATag()
		s.endCall(false)
	}
	s.notATag()
}
