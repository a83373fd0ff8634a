package local_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/session"
)

func pdfOf(pages int) string {
	return fmt.Sprintf("%%PDF-1.4\n1 0 obj <</Type/Pages/Count %d>> endobj\n%%%%EOF\n", pages)
}

func readingFile(name string) modeltest.Reply {
	return modeltest.Reply{Calls: []modeltest.Call{{Tool: "read", Input: fmt.Sprintf(`{"path":%q}`, name)}}}
}

// contents joins what a request shows the model after the system prompt.
func contents(r modeltest.Request) (text string) {
	for _, m := range r.Messages[1:] {
		text += m.Content + "\n"
	}
	return text
}

func pdfsIn(r modeltest.Request) int { return strings.Count(contents(r), "[pdf]") }

func TestAPDFReachesEveryProviderThatTakesIt(t *testing.T) {
	t.Parallel()
	for name, d := range map[string]modeltest.Dialect{
		"openai/gpt-4o": modeltest.Chat, "openrouter/anthropic/claude-sonnet-4.6": modeltest.Chat, "openai-responses/gpt-5": modeltest.Responses,
		"anthropic/claude-sonnet-4-6": modeltest.Anthropic, "gemini/gemini-3-pro": modeltest.Gemini, "gemini/gemini-2.5-pro": modeltest.Gemini,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onWire(t, name, d, local.Options{}, replies(readingFile("a.pdf"), modeltest.Reply{Text: "Done."}))
			w.write("a.pdf", pdfOf(3))
			w.run("Go.")
			w.fixture = w.another()
			wantEqual(t, w.run("Again.").Output, "Done.")
			sent := w.server.Requests()
			wantAll(t, contents(sent[1]), "a.pdf is a PDF of 3 pages", "[pdf]")
			wantAll(t, string(sent[2].Body), base64.StdEncoding.EncodeToString([]byte(pdfOf(3))))
			wantEqual(t, sent[2].Extends(sent[1]), nil)
			wantEqual(t, strings.Contains(string(sent[1].Body), `"engine":"native"`), strings.HasPrefix(name, "openrouter/"))
		})
	}
}

func TestARefusedPDFIsReplacedByAdvice(t *testing.T) {
	t.Parallel()
	for why, status := range map[string]int{
		"A maximum of 100 PDF pages may be provided.": 400,
		"The PDF specified is password protected.":    400,
		"The document has no pages.":                  400,
		"unknown variant `file`, expected image_url":  422,
		"request_too_large":                           413,
		"Internal error":                              500,
		"Files need a balance of $0.50":               402,
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			script := replies(readingFile("good.pdf"), readingFile("bad.pdf"), modeltest.Reply{Text: "Done."})
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, func(r modeltest.Request) modeltest.Reply {
				if pdfsIn(r) > 1 {
					return modeltest.Reply{Status: status, Body: fmt.Sprintf(`{"error":{"message":%q}}`, why)}
				}
				return script(r)
			})
			w.configure("retries = 0\n")
			w.write("good.pdf", pdfOf(1))
			w.write("bad.pdf", pdfOf(2))
			wantEqual(t, w.run("Go.").Output, "Done.")
			w.fixture = w.another()
			wantEqual(t, w.run("Again.").Output, "Done.")

			sent := w.server.Requests()
			wantEqual(t, len(sent), 5)
			wantAll(t, contents(sent[3]), "[pdf]", "bad.pdf", "The PDF is not shown", "pdftotext")
			wantEqual(t, sent[3].Extends(sent[1]), nil) // the one that was accepted stays
			wantEqual(t, sent[4].Extends(sent[3]), nil)
			wantEqual(t, len(bodies[session.ContextCompacted](w.events())), 0)
		})
	}
}

func TestAPDFDoesNotFollowToAModelThatTakesNone(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*session.Settings){
		"a server that refuses": func(s *session.Settings) { s.Model = "openai/other" },
		"Ollama":                func(s *session.Settings) { s.Model, s.ContextWindow = "ollama/other", 50_000 },
		"calls as text":         func(s *session.Settings) { s.ToolCalls = "text" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := replies(readingFile("a.pdf"), modeltest.Reply{Text: "Done."})
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, func(r modeltest.Request) modeltest.Reply {
				if r.N > 1 && pdfsIn(r) > 0 {
					wantEqual(t, name, "a server that refuses")
					return modeltest.Reply{Status: 400, Body: `{"error":{"message":"invalid message format"}}`}
				}
				return script(r)
			})
			w.write("a.pdf", pdfOf(1))
			w.run("Go.")
			change(&w.settings)
			wantEqual(t, w.run("Again.").Output, "Done.")
			wantAll(t, contents(last(w.server.Requests())), "The PDF is not shown", "pdftotext")
		})
	}
}

func TestAPDFPastALimitIsNotSent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ content, want string }{
		"pages":    {pdfOf(101), "101 pages, over the limit of 100"},
		"bytes":    {pdfOf(1) + strings.Repeat(" ", 10<<20), "over the limit of 10 MB"},
		"tokens":   {pdfOf(30), "about 75000 tokens of a context window of 100000"},
		"together": {pdfOf(1) + strings.Repeat(" ", 7<<20), "12 MB together"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			twice := modeltest.Reply{Calls: readingFile("a.pdf").Calls}
			if name == "together" {
				twice.Calls = append(twice.Calls, twice.Calls...)
			}
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(twice, modeltest.Reply{Text: "Done."}))
			w.settings.ContextWindow = 100_000
			w.write("a.pdf", c.content)
			wantEqual(t, w.run("Go.").Output, "Done.")
			sent := last(w.server.Requests())
			wantAll(t, contents(sent), c.want, "pdftotext")
			wantEqual(t, pdfsIn(sent), 0)
		})
	}
}

func TestAPDFCountsInTheSizeOfTheContext(t *testing.T) {
	t.Parallel()
	w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(
		modeltest.Reply{Text: strings.Repeat("antidisestablishmentarian ", 8000)}, readingFile("a.pdf"), modeltest.Reply{Text: "Done."}))
	w.settings.ContextWindow = 100_000
	w.write("a.pdf", pdfOf(18))
	w.run("Go.")
	wantEqual(t, w.run("Again.").Output, "Done.")
	wantEqual(t, len(bodies[session.ContextCompacted](w.events())), 1)
	wantAll(t, contents(last(w.server.Requests())), "replaced by this summary", "[pdf]")
}
