package native

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	pageTokens   = 2500     // Providers show a model both the text of a page and a picture of the page.
	bytesPerPage = 50 << 10 // This is assumed of a PDF whose pages could not be counted.
	maxPages     = 100      // No more pages than this are guessed from a PDF's size.

	// maxDocumentBytes is what one request may hold of PDFs. In base64, and with
	// the rest of the request, it stays under the lowest of the providers' limits.
	maxDocumentBytes = 12 << 20
)

// dropDocuments gives the command that replaces PDFs by advice.
func dropDocuments(reason string) session.DocumentsDropped {
	return session.DocumentsDropped{Reason: reason, Note: fmt.Sprintf(
		"[The PDF is not shown: %s. Get its text with bash instead, as in `pdftotext -layout -f 1 -l 20 FILE -`, "+
			"or make images of a few pages with pdftoppm and read those.]", engine.Excerpt(reason, 400))}
}

// documentSize gives the guessed tokens and the bytes of the PDFs in messages.
func documentSize(messages ...*model.Message) (tokens int64, bytes int) {
	for _, m := range messages {
		for _, r := range m.Results {
			for _, d := range r.Documents {
				pages := d.Pages
				if pages == 0 {
					pages = min(1+len(d.Data)/bytesPerPage, maxPages)
				}
				tokens += int64(pages) * pageTokens
				bytes += len(d.Data)
			}
		}
	}
	return tokens, bytes
}

// fitDocuments drops the PDFs that the model has yet to see, if there is no room
// for them. A compaction could not shorten them, and would lose the history in vain.
func (l *Loop) fitDocuments(t engine.Log) error {
	s := t.State()
	tokens, _ := documentSize(since(s.Messages, isReply)...)
	if tokens == 0 {
		return nil
	}
	_, bytes := documentSize(s.Messages...)
	switch w := l.window(s); {
	case w > 0 && tokens > int64(w)/2:
		return t.Record(dropDocuments(fmt.Sprintf("it would take about %d tokens of a context window of %d", tokens, w)))
	case bytes > maxDocumentBytes:
		return t.Record(dropDocuments(fmt.Sprintf("the conversation's PDFs may have %d MB together", maxDocumentBytes>>20)))
	}
	return nil
}

// documentsOverflow reports whether PDFs are the likely reason why a request is too large.
func (l *Loop) documentsOverflow(s state.State) bool {
	tokens, bytes := documentSize(s.Messages...)
	// PDFs take so many more bytes than text does that a gateway's limit on a body is soon reached.
	return tokens > l.size(s)/4 || int64(bytes) > l.size(s)*bytesPerToken
}

func isReply(m *model.Message) bool { return m.Role == model.RoleAssistant }

// since gives the messages after the last that matches, or all if none does.
func since(messages []*model.Message, match func(*model.Message) bool) []*model.Message {
	for i, m := range slices.Backward(messages) {
		if match(m) {
			return messages[i+1:]
		}
	}
	return messages
}
