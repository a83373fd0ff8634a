package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/session"
)

// howToPrompt gives the command that starts a session's next turn.
func (a *app) howToPrompt(id string) string {
	return fmt.Sprintf("%s run --session=%s PROMPT", a.belay, quote(id))
}

// howToAnswer gives the commands that answer a request.
func (a *app) howToAnswer(r session.ApprovalRequested) string {
	if r.Kind != "" {
		return fmt.Sprintf("  %[1]s answer %[2]s TEXT    or    %[1]s deny %[2]s", a.belay, arg(r.Approval))
	}
	return fmt.Sprintf("  %[1]s approve %[2]s    or    %[1]s deny %[2]s", a.belay, arg(r.Approval))
}

// halfUndone adds the ways out to the error of an undo that was cut short.
func (a *app) halfUndone(id string, err error) error {
	if errors.Is(err, session.ErrHalfUndone) {
		return fmt.Errorf("%w\n'%[2]s undo %[3]s' goes on to the undone state, and '%[2]s redo %[3]s' to the other", err, a.belay, arg(id))
	}
	return err
}

// arg makes an ID safe to paste into a command: it may begin with "-".
func arg(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + quote(id)
	}
	return quote(id)
}

// quote makes text one word of a shell's.
func quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:/-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
