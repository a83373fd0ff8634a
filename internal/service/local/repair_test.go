package local_test

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestAPDFOutlastsAFailureThatItDidNotCause(t *testing.T) {
	t.Parallel()
	for why, status := range map[string]int{"The model does not exist": 404, "Unknown parameter": 400, "Down for upkeep": 503, "No credit": 402} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			const failedRequests = 2 // with the PDF, and without it
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, func(r modeltest.Request) modeltest.Reply {
				switch {
				case r.N == 0:
					return readingFile("a.pdf")
				case r.N <= failedRequests:
					return modeltest.Reply{Status: status, Body: fmt.Sprintf(`{"error":{"message":%q}}`, why)}
				}
				return modeltest.Reply{Text: "Done."}
			})
			w.configure("retries = 0\n")
			w.write("a.pdf", pdfOf(1))
			wantAll(t, w.run("Go.").Error, why)
			wantEqual(t, w.run("Again.").Output, "Done.")

			sent := w.server.Requests()
			wantEqual(t, pdfsIn(last(sent)), 1)
			wantEqual(t, last(sent).Extends(sent[1]), nil)
			wantEqual(t, len(bodies[session.DocumentsDropped](w.events())), 0)
		})
	}
}

func TestReasoningWhoseTagTheTemplateOpenedIsNoPartOfTheAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ content, answer string }{
		"on a line of its own": {"Try\n```\nls\n```\n</think>\n\nYes.", "Yes."},
		"with no reasoning":    {"</think>Yes.", "Yes."},
		"with no line end":     {"Use `ls`.</think>Yes.", "Yes."},
		"in a code span":       {"Strip `.*</think>` first.", ""},
		"in JSON":              {`{"stop":"</think>"}`, ""},
		"in a sentence":        {"It ends with\n</think> in most templates.", ""},
		"in a code block":      {"So:\n```\n</think>\n```", ""},
		"in an example":        {"So:\n<think>\nhm\n</think>\nyes", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := onWire(t, "openai/m", modeltest.Chat, local.Options{}, replies(modeltest.Reply{Text: c.content}))
			if c.answer == "" {
				c.answer = c.content
			}
			wantEqual(t, w.run("Go.").Output, c.answer)
			wantEqual(t, last(bodies[session.StepFinished](w.events())[0].Parts).Kind, model.Text)
		})
	}
}
