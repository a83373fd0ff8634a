package turn

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/state"
)

// AskAgain puts the questions of an imported turn, with previews made here, and
// runs nothing. It is given the ID to use for each call that had been asked about.
func (o *Owner) AskAgain(ctx context.Context, parts Parts, approvals map[string]string) error {
	o.Hold(parts.Secrets)
	if !o.State().Turn.Parked || o.State().Turn.Cancelled {
		return nil
	}
	t := o.newTurn(ctx, parts, func(error) {})
	defer t.drafts.close()
	if _, err := t.Offer(ctx); err != nil {
		return err
	}
	files := overlay{}
	for _, call := range o.State().Turn.Calls {
		if call.Finished != nil || call.Started != nil {
			continue
		}
		j := t.judge(o.State(), call, files)
		if j.refusal != nil {
			continue
		}
		p := t.foresee(j, files)
		if j.asking == "" && approvals[call.ID] == "" {
			continue
		}
		j.asking = cmp.Or(j.asking, "it was waiting for approval where it came from")
		if o.State().Turn.Parked {
			if err := t.Record(state.Resume{}); err != nil {
				return err
			}
		}
		if err := t.ask(j, p, approvals[call.ID]); err != nil {
			return err
		}
	}
	if s := o.State(); len(s.Pending()) > 0 {
		return t.Record(state.Park{Seq: s.Seq})
	}
	return nil
}
