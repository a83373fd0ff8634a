package texttool

import (
	"slices"
	"sync"

	"github.com/belay/belay/model"
)

// history renders each message once, because providers cache by pointer. It
// holds only the messages of the latest request.
type history struct {
	mu      sync.Mutex
	entries []entry
	plain   []*model.Message
}

type entry struct {
	message *model.Message
	end     int // the end of its rendering in plain
}

func (h *history) convert(messages []*model.Message) []*model.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	same, end := 0, 0
	for same < min(len(h.entries), len(messages)) && h.entries[same].message == messages[same] {
		same, end = same+1, h.entries[same].end
	}
	if same < len(h.entries) {
		h.entries = slices.Delete(h.entries, same, len(h.entries))
		h.plain = slices.Clone(h.plain[:end]) // The inner model may still hold the old slice.
	}
	for _, m := range messages[same:] {
		plain := render(m)
		if n := len(h.plain); n > 0 && h.plain[n-1].Role == plain.Role {
			h.plain = append(h.plain, bridge(plain.Role))
		}
		h.plain = append(h.plain, plain)
		h.entries = append(h.entries, entry{m, len(h.plain)})
	}
	return slices.Clip(h.plain)
}

// bridge goes between two messages of one role, which many chat templates
// refuse. Joining the two would change a message that was already sent.
func bridge(between model.Role) *model.Message {
	if between == model.RoleUser {
		return say(model.RoleAssistant, "Noted.")
	}
	return say(model.RoleUser, "Go on.")
}
