package llamacpp

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/model"
)

// holdIdle is how long a slot is kept from others between two requests. It spans
// most calls, so that sessions do not evict each other's prompts at every step.
const holdIdle = 5 * time.Second

// pin is a session's hold on a slot. The hold lapses while the session is idle, and the
// session then gets the same slot back unless another session has needed that slot.
type pin struct {
	board     board
	awaitIdle func(ctx context.Context, number int, show func(model.Progress))

	number int  // number is the slot's, and is valid from begin to end.
	before note // before is the slot's note as begin found it.

	mu    sync.Mutex // mu orders a lapse and the next request.
	file  *os.File   // file is locked, or is nil if no slot is held.
	lapse *time.Timer
}

// begin makes sure of a slot for a request.
func (p *pin) begin(ctx context.Context, session string, show func(model.Progress)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopLapse()
	taken := p.file == nil
	if taken {
		var err error
		if p.file, p.number, err = p.board.take(ctx, session, show); err != nil {
			return err
		}
	}
	p.before = p.board.read(p.number)
	// The server may not have noticed yet that the last user left, or was killed.
	if taken && p.before.unfinished {
		p.awaitIdle(ctx, p.number, show)
	}
	if p.before.session != session {
		p.before = note{}
	}
	note{session: session, unfinished: true}.write(p.file)
	return nil
}

// end follows a request, which is whole if the server was seen to finish it.
func (p *pin) end(session string, whole bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	note{session: session, unfinished: !whole}.write(p.file)
	var lapse *time.Timer
	lapse = time.AfterFunc(holdIdle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.lapse == lapse { // Another request may have begun just as the timer fired.
			p.unlock()
		}
	})
	p.lapse = lapse
}

// overtaken reports whether the slot had been left with this session's prompt in
// it, and another slot has been used since.
func (p *pin) overtaken() bool {
	if p.before.session == "" || p.before.unfinished {
		return false
	}
	for number := range p.board.slots {
		if other := p.board.read(number); number != p.number && !other.time.Before(p.before.time) {
			return true
		}
	}
	return false
}

func (p *pin) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopLapse()
	p.unlock()
}

func (p *pin) stopLapse() {
	if p.lapse != nil {
		p.lapse.Stop()
		p.lapse = nil
	}
}

func (p *pin) unlock() {
	if p.file != nil {
		unlock(p.file)
		p.file = nil
	}
}
