package modeltest

import (
	"bytes"
	"fmt"
	"net/http"
)

// Request is a request that the server accepted.
type Request struct {
	N        int // N is the request's index among those accepted.
	Header   http.Header
	Body     []byte
	Tools    []string // Tools holds the names of the tools on offer.
	Messages []Message

	MaxOutput int // MaxOutput is the cap on output tokens, or 0.

	rawTools []byte
	kimi     bool // A Kimi model accepts call IDs of its own form, even repeated.
}

// Message is one message of a request, the system prompt included. Whatever the
// dialect, its role is system, user, assistant or tool, and each result is a
// tool message of its own.
type Message struct {
	Role      string
	Content   string // In the text, an image shows as "[image]" and a PDF as "[pdf]".
	Reasoning string // Reasoning is the text of the reasoning that was sent back.
	Calls     []Call
	CallID    string // CallID names the call that a tool message answers.
	Raw       []byte // Raw is the JSON that was sent, without the fields that a cache ignores.
}

// Call is a tool call. Input is the JSON text of its arguments.
type Call struct {
	ID    string
	Tool  string
	Input string
}

// Extends reports the first place where r does not repeat the tools and
// messages of prev byte for byte, which would cost a provider's prompt cache.
func (r Request) Extends(prev Request) error {
	if !bytes.Equal(r.rawTools, prev.rawTools) {
		return fmt.Errorf("request %d changes the tools of request %d:\nwas %s\nnow %s", r.N, prev.N, prev.rawTools, r.rawTools)
	}
	for i, was := range prev.Messages {
		if i == len(r.Messages) {
			return fmt.Errorf("request %d has only %d of the %d messages of request %d", r.N, i, len(prev.Messages), prev.N)
		}
		if now := r.Messages[i]; !bytes.Equal(now.Raw, was.Raw) {
			return fmt.Errorf("request %d changes message %d of request %d:\nwas %s\nnow %s", r.N, i, prev.N, was.Raw, now.Raw)
		}
	}
	return nil
}
