package turn

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/session"
)

// maxLive bounds the output that is shown at each save. If more has been written, only the newest part is shown.
const maxLive = 16 << 10

// callOutput is what a running call writes. However much that is, the memory, the
// draft and the deltas stay bounded. Its fields are guarded by the drafts' lock.
type callOutput struct {
	drafts *drafts
	call   state.Call

	// unvetted keeps the output out of a result that is cut short, because a hook must see the output before the model does.
	unvetted bool

	folder    *output.Folder
	collector *output.Collector
	draft     string // The draft is the result as of the last flush.
	dirty     bool
	closed    bool

	ahead   string // This text has been shown, though the program could still redraw it.
	live    []byte // This text has yet to be shown.
	skipped bool   // The live text has lost its beginning.
}

// masks implements [output.Masks].
func (l *Log) masks(texts ...string) *redact.Redactor {
	if len(texts) > 0 {
		l.learn(texts...)
	}
	return l.redactor.Load()
}

func (d *drafts) open(call state.Call, unvetted bool, folder *output.Folder) *callOutput {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := &callOutput{drafts: d, call: call, unvetted: unvetted, folder: folder, collector: output.NewCollector(folder, d.log.masks)}
	o.collector.OnFinal = o.queue
	d.outputs[call.ID] = o
	return o
}

func (o *callOutput) Write(p []byte) (int, error) {
	d := o.drafts
	d.mu.Lock()
	defer d.mu.Unlock()
	if o.closed || d.outputs[o.call.ID] != o {
		return len(p), nil // The call has its result.
	}
	o.dirty = true
	d.saveSoon()
	return o.collector.Write(p)
}

// queue adds text to what the next flush shows. It leaves out any part that has already been shown ahead.
func (o *callOutput) queue(text string) {
	if rest, wasShown := strings.CutPrefix(o.ahead, text); wasShown {
		o.ahead = rest
		return
	}
	text = redraw(o.ahead, text)
	o.ahead = ""
	o.live = append(o.live, text[max(0, len(text)-maxLive):]...)
	o.skipped = o.skipped || len(text) > maxLive
	if len(o.live) > 2*maxLive {
		o.live = slices.Delete(o.live, 0, len(o.live)-maxLive)
		o.skipped = true
	}
}

// redraw gives the text to send to a watcher who has been shown one output, so that it ends with another.
// If the program has changed what was shown, everything from the first line that differs is sent again.
func redraw(shown, now string) string {
	if rest, continues := strings.CutPrefix(now, shown); continues {
		return rest
	}
	same := 0
	for same < min(len(now), len(shown)) && now[same] == shown[same] {
		same++
	}
	same = strings.LastIndexByte(now[:same], '\n') + 1
	switch stale := shown[same:]; {
	case !strings.Contains(stale, "\n"):
		return "\r" + now[same:]
	case strings.HasSuffix(stale, "\n"):
		return now[same:]
	}
	return "\n" + now[same:]
}

// flush shows what is new and brings the draft up to date. It reports whether anything had been written.
func (o *callOutput) flush() bool {
	if !o.dirty {
		return false
	}
	o.dirty = false
	if !o.closed {
		var pending string
		pending, o.draft = o.collector.Peek()
		o.queue(pending)
		o.ahead = pending + o.ahead
		o.show()
	}
	return true
}

func (o *callOutput) show() {
	text := strings.ToValidUTF8(string(o.live), "") // Skipping may have cut a character.
	if o.skipped {
		text = "\n[...]\n" + text
	}
	if text != "" {
		o.drafts.show(session.Delta{Kind: session.DeltaOutput, Phase: session.PhaseDelta, Call: o.call.ID, Tool: o.call.Tool, Text: text})
	}
	o.live, o.skipped = o.live[:0], false
}

// close shows the rest and returns what was kept. It may be called again.
func (o *callOutput) close() string {
	if !o.closed {
		o.draft = o.collector.Take(true)
		o.closed = true
		o.show()
	}
	return o.draft
}

// cutShort closes the output of a call that is aborted, and returns what the model may see of it.
func (o *callOutput) cutShort() string {
	text := o.close()
	if o.unvetted {
		o.folder.RemoveNamedIn(text)
		return ""
	}
	return text
}

// finish takes the lock and closes the output.
func (o *callOutput) finish() string {
	o.drafts.mu.Lock()
	defer o.drafts.mu.Unlock()
	return o.close()
}
