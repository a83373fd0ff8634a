package openai

import (
	"strings"
	"unicode"
)

// thinkTags open the reasoning of a model whose server leaves it in the content.
// Such a part has its tag as its Opaque.
var thinkTags = []string{"<think>", "<thinking>", "<thought>"}

// maxOpening bounds the white space that is held back while a tag may still come.
const maxOpening = 256

func closing(tag string) string { return "</" + tag[1:] }

// thinkSplitter takes tagged reasoning out of the start of a reply's content. A
// tag after the answer has begun is part of the answer.
type thinkSplitter struct {
	answering bool
	thought   bool   // thought means that reasoning has ended. The white space after it is no part of the answer.
	tag       string // tag is the tag that is open.
	held      string // held is text that may turn out to be a tag.
}

// add passes on as much of a piece of content as is certain.
func (s *thinkSplitter) add(r *reply, text string) {
	if s.answering {
		r.say(text)
		return
	}
	s.held += text
	for progress := true; progress && !s.answering; {
		if s.tag == "" {
			progress = s.open(r)
		} else {
			progress = s.reason(r)
		}
	}
}

// open looks for a tag at the start of what is held, and reports whether it found one.
func (s *thinkSplitter) open(r *reply) bool {
	rest := strings.TrimLeftFunc(s.held, unicode.IsSpace)
	undecided := false
	for _, tag := range thinkTags {
		if inside, found := strings.CutPrefix(rest, tag); found && !s.thought {
			s.tag, s.held = tag, inside
			return true
		}
		undecided = undecided || strings.HasPrefix(tag, rest)
	}
	if !undecided || len(s.held) > maxOpening {
		s.flush(r)
	}
	return false
}

// reason passes on reasoning, and reports whether it has ended.
func (s *thinkSplitter) reason(r *reply) bool {
	end := closing(s.tag)
	if inside, after, found := strings.Cut(s.held, end); found {
		r.reason(s.tag, inside)
		s.tag, s.held, s.thought = "", after, true
		return true
	}
	certain := len(s.held)
	if at := strings.LastIndexByte(s.held, '<'); at >= 0 && strings.HasPrefix(end, s.held[at:]) {
		certain = at
	}
	r.reason(s.tag, s.held[:certain])
	s.held = s.held[certain:]
	return false
}

// flush passes on what is held, once no more of a tag can come.
func (s *thinkSplitter) flush(r *reply) {
	switch {
	case s.held == "":
		return
	case s.tag != "":
		r.reason(s.tag, s.held)
	case s.thought:
		r.say(strings.TrimLeft(s.held, "\r\n"))
	default:
		r.say(s.held)
	}
	s.held, s.answering = "", s.tag == ""
}
