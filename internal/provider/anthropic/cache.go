package anthropic

import (
	"bytes"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
)

const (
	breakpoint = `{"type":"ephemeral"}`

	// messageEnd closes a message's last block, its content and itself.
	messageEnd = "}]}"
	replyStart = `,{"role":"assistant","content":[`
)

// appendMarked appends encoded messages to body, with two cache breakpoints. The API allows
// four, and the head has the other two. The first is where the last request ended, because the
// server searches only 20 blocks back from a breakpoint, and a step with many calls adds more.
// The second is at the end.
func appendMarked(body [][]byte, history []byte) [][]byte {
	marker, from := []byte(`,"cache_control":`+breakpoint), 0
	for _, end := range []int{lastReply(history), len(history)} {
		if at := end - len(messageEnd); at > 0 {
			body = append(body, history[from:at], marker)
			from = at
		}
	}
	return append(body, history[from:])
}

// lastReply returns where the message before the last assistant message ends, or -1.
func lastReply(history []byte) int {
	at := len(history)
	for {
		at = bytes.LastIndex(history[:at], []byte(replyStart))
		// The arguments of a call can hold something that looks like a message.
		if at < 0 || wholeValues(history[at+1:]) {
			return at
		}
	}
}

// wholeValues reports whether list closes nothing that it did not open.
func wholeValues(list []byte) bool {
	d := jsontext.NewDecoder(io.MultiReader(strings.NewReader("["), bytes.NewReader(list), strings.NewReader("]")), provider.Lenient)
	return d.SkipValue() == nil && d.InputOffset() == int64(len(list)+len("[]"))
}
