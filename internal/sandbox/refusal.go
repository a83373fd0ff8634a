package sandbox

import (
	"encoding/json"
	"fmt"
)

// Refusal is something that the sandbox kept a command from doing, in words for the model.
// Neither part ends in a full stop.
type Refusal struct {
	// What says what happened, such as "a write to /etc/hosts was refused".
	What string

	// Remedy says how to ask for it in a new call, or that nothing will lift it.
	Remedy string
}

// NoRemedy is the remedy for what no call can ask for.
const NoRemedy = "No approval lifts this"

// AskWith gives a remedy that names the argument of bash which would lift a refusal.
func AskWith(argument string, value any) string {
	text, _ := json.Marshal(value) // The value is a path or a number.
	return fmt.Sprintf("If it is needed, ask in a new call with %s: [%s]", argument, text)
}

// ReadExplainer is a [Process] that knows what its command could not read.
type ReadExplainer interface {
	// ExplainRead takes a path as a program would print it, and reports whether the sandbox hid it.
	ExplainRead(path string) (r Refusal, hidden bool)
}

// Rules are the person's rules on paths, as a sandbox holds running commands to them.
// They are safe for concurrent use.
type Rules interface {
	// Refuses says why a command with some access may not make a write, if it may not.
	Refuses(w Write, a Access) (Refusal, bool)

	// Unreadable gives the real paths of the files and folders that no command may read.
	Unreadable() []string
}
