package shell

import (
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// explainDenials finds the reads that the sandbox refused. Reads are not trapped, as that
// would slow every command, so it goes by the paths that a command's output complains of.
func explainDenials(process sandbox.Process, output string, refused *refusals) {
	explainer, ok := process.(sandbox.ReadExplainer)
	if !ok {
		return
	}
	// Some programs take a file that they cannot read for a missing one, and git takes a hidden one for a device.
	signs := []string{"permission denied", "eacces", "operation not permitted", "no such file", "unsupported file type", "only add regular files"}
	for line := range strings.Lines(output) {
		if !containsAny(strings.ToLower(line), signs) {
			continue
		}
		for path := range strings.FieldsFuncSeq(line, endsPath) {
			if refusal, hidden := explainer.ExplainRead(path); hidden {
				refused.add(refusal)
			}
		}
	}
}

// endsPath tells the characters that messages put around a path.
func endsPath(c rune) bool { return strings.ContainsRune(" \t\r\n:,()'\"`‘’", c) }
