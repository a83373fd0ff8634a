package local

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

const noRemedy = "No approval lifts this"

// askWith words the argument of bash that would lift a refusal.
func askWith(argument string, value any) string {
	text, _ := json.Marshal(value) // It is a path or a number.
	return fmt.Sprintf("If it is needed, ask in a new call with %s: [%s]", argument, text)
}

// ExplainRead implements [sandbox.ReadExplainer].
func (p *process) ExplainRead(path string) (sandbox.Refusal, bool) {
	if isWord := !strings.Contains(path, "/") && !strings.HasPrefix(path, "."); isWord || !p.link.confined {
		return sandbox.Refusal{}, false
	}
	r, _ := trace(from(p.link.cfg.Dir, path)) // It matters only how far it leads.
	return p.readRefusal(r.real), nearest(p.currentMounts(), r.real).Kind == hidden
}

func (p *process) readRefusal(real string) sandbox.Refusal {
	refusal := sandbox.Refusal{What: "reading " + real + " was refused", Remedy: askWith("read_paths", real)}
	if withinAny(real, p.link.bounds().private) {
		refusal.Remedy = "It is belay's own, and no approval lifts this"
	}
	return refusal
}
