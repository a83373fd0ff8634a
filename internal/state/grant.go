package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var grantRules = []rule{
	reported((*State).decideGrantRevoked, (*State).applyGrantRevoked),
}

func (s *State) decideGrantRevoked(b session.GrantRevoked, _ time.Time) ([]session.Body, error) {
	if !slices.ContainsFunc(s.Grants, grantOf(b.Approval)) {
		return nil, fmt.Errorf("grant %s: %w", b.Approval, session.ErrNotFound)
	}
	return []session.Body{b}, nil
}

func (s *State) applyGrantRevoked(b session.GrantRevoked) {
	s.Grants = slices.DeleteFunc(slices.Clone(s.Grants), grantOf(b.Approval))
}

func grantOf(approval string) func(session.Grant) bool {
	return func(g session.Grant) bool { return g.Approval == approval }
}
