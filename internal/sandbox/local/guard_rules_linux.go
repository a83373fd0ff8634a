package local

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

func (s *supervision) obey(rules sandbox.Rules) {
	if s != nil {
		s.rules = rules
	}
}

// checkRules refuses a write that one of the person's rules forbids, and tells the model which.
func (g guard) checkRules(p *process, w sandbox.Write) error {
	rules := g.link.supervision.rules
	if rules == nil {
		return nil
	}
	refusal, refused := rules.Refuses(w, p.access)
	switch {
	case !refused:
		return nil
	case isFutile(w):
		return sandbox.ErrFutile
	}
	p.refuse(refusal)
	return unix.EACCES
}
