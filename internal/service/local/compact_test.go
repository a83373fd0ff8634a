package local_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// smallWindow is a strict server that refuses requests over 4,096 tokens, and
// takes a turn through 30 steps with large results.
type smallWindow struct {
	*modeltest.Server
	summarise func(n int) modeltest.Reply
	result    int // bytes

	steps, summaries, overflows int
}

func (m *smallWindow) reply(r modeltest.Request) modeltest.Reply {
	switch {
	case len(r.Body)/4 > 4096:
		m.overflows++
		return modeltest.Reply{Status: 400, Body: `{"error":{"code":"context_length_exceeded","message":"too long"}}`}
	case strings.Contains(last(r.Messages).Content, "Write a summary"):
		m.summaries++
		return m.summarise(m.summaries)
	}
	switch m.steps++; {
	case m.steps == 1:
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "update_plan", Input: `{"plan":[{"step":"THE PLAN","status":"pending"}]}`}}}
	case m.steps < 30:
		return modeltest.Reply{Reasoning: "Hm.", Calls: []modeltest.Call{{Tool: "big", Input: fmt.Sprintf(`{"n":%d}`, m.steps)}}}
	}
	return modeltest.Reply{Text: "Done."}
}

func (m *smallWindow) fixture(t *testing.T, adjust func(*session.Settings)) *fixture {
	m.Server = modeltest.New(t, m.reply)
	big := funcTool("big", true, func(context.Context, tool.Call) (tool.Result, error) {
		return tool.Result{Text: strings.Repeat("word ", m.result/5)}, nil
	})
	// The built-in tools would take half of the window, and their size changes with their wording.
	instructions := strings.Repeat("rule ", 200)
	f := setUp(t, local.Options{Tools: []tool.Tool{big, plan.Tool()}, NoBuiltins: true, Instructions: instructions})
	f.adjust = func(s *session.Settings) {
		s.Model, s.BaseURL = "openai/m", m.URL
		adjust(s)
	}
	return f
}

func summaries(n int) modeltest.Reply { return modeltest.Reply{Text: fmt.Sprintf("SUMMARY-%d.", n)} }

func TestATurnOutgrowsItsWindow(t *testing.T) {
	t.Parallel()
	callsInstead := func(int) modeltest.Reply { return modeltest.Reply{Calls: []modeltest.Call{{Tool: "big", Input: "{}"}}} }
	for name, c := range map[string]struct {
		model   smallWindow
		window  int
		reason  session.Trigger
		summary string
	}{
		"known window":            {smallWindow{summarise: summaries, result: 1000}, 4096, session.Threshold, "SUMMARY-"},
		"unknown window":          {smallWindow{summarise: summaries, result: 1000}, 0, session.Overflow, "SUMMARY-"},
		"overstated window":       {smallWindow{summarise: summaries, result: 1000}, 100_000, session.Overflow, "SUMMARY-"},
		"one result overfills":    {smallWindow{summarise: summaries, result: 40_000}, 4096, session.Threshold, "SUMMARY-"},
		"summaries are refused":   {smallWindow{summarise: func(int) modeltest.Reply { return modeltest.Reply{Status: 400, Body: `{"error":{"message":"no"}}`} }, result: 1000}, 4096, session.Threshold, "No summary could"},
		"summaries are stubs":     {smallWindow{summarise: func(int) modeltest.Reply { return modeltest.Reply{Text: "The", Finish: "length"} }, result: 1000}, 4096, session.Threshold, "No summary could"},
		"no summary is to be had": {smallWindow{summarise: callsInstead, result: 1000}, 4096, session.Threshold, "No summary could"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := &c.model
			f := m.fixture(t, func(s *session.Settings) { s.ContextWindow = c.window })
			wantEqual(t, f.run("THE PROMPT").Output, "Done.")
			wantEqual(t, m.overflows > 0, c.reason == session.Overflow)

			events := f.events()
			checkLog(t, events)
			wantEqual(t, len(bodies[session.CallFinished](events)), 29) // nothing is deleted
			compactions := bodies[session.ContextCompacted](events)
			for _, e := range compactions {
				if e.Reason != c.reason || e.TokensAfter >= e.TokensBefore {
					t.Errorf("got %+v", e)
				}
			}
			requests := m.Requests()
			wantAll(t, last(requests).Messages[1].Content, c.summary, "THE PLAN", "THE PROMPT")
			wantEqual(t, len(compactions) > 1, true)
			wantAll(t, last(last(requests).Messages).Content, "word word") // the model always sees its last result

			// A new process finds the same context.
			f.another().run("More.")
			if next := m.Requests()[len(requests)]; !strings.Contains(last(next.Messages).Content, "Write a summary") {
				wantEqual(t, next.Extends(last(requests)), nil)
			}
		})
	}
}

func TestSummaryIsAskedOnTheCachedPrefixAndUpdatesTheLast(t *testing.T) {
	t.Parallel()
	m := &smallWindow{summarise: summaries, result: 600}
	m.fixture(t, func(s *session.Settings) { s.ContextWindow = 4096 }).run("Go.")
	requests, asked := m.Requests(), 0
	for i, r := range requests {
		if strings.Contains(last(r.Messages).Content, "Write a summary") {
			wantEqual(t, r.Extends(requests[i-1]), nil)
			if asked++; asked > 1 {
				wantAll(t, r.Messages[1].Content, fmt.Sprintf("SUMMARY-%d.", asked-1))
			}
		}
	}
	wantEqual(t, asked > 1, true)
}

func TestNoRoom(t *testing.T) {
	t.Parallel()
	m := &smallWindow{summarise: summaries, result: 1000}
	r := m.fixture(t, func(s *session.Settings) { s.NoCompaction = true }).run("Go.")
	wantEqual(t, r.Reason, session.ReasonContextFull)
	wantAll(t, r.Error, "compaction is off")

	m = &smallWindow{summarise: summaries}
	f := m.fixture(t, func(*session.Settings) {})
	r = f.run(strings.Repeat("long ", 10_000))
	wantEqual(t, r.Reason, session.ReasonContextFull)
	wantAll(t, r.Error, "no room")
	wantEqual(t, f.run("Shorter.").Output, "Done.") // the session is not wedged

	f.adjust = func(s *session.Settings) { s.Model, s.ContextWindow = "openai/m", 4096 }
	before := m.summaries
	wantEqual(t, f.run(strings.Repeat("long ", 10_000)).Reason, session.ReasonContextFull)
	wantEqual(t, m.summaries, before) // no summary could have helped
}

func TestALoopIsSeenAcrossCompactions(t *testing.T) {
	t.Parallel()
	m := belaytest.Func(func(r *model.Request) belaytest.Reply {
		if strings.Contains(transcript(r), "Write a summary") {
			return belaytest.Say("Summary.")
		}
		return belaytest.Call("read", args{"path": "big"})
	})
	f := setUp(t, local.Options{Model: m})
	f.write("big", strings.Repeat("a line of some length\n", 1500))
	f.adjust = func(s *session.Settings) { s.ContextWindow, s.MaxSteps = 8192, 20 }
	wantEqual(t, f.run("Go.").Reason, session.ReasonLoop)
	wantEqual(t, len(bodies[session.ContextCompacted](f.events())) > 1, true)
}

func TestRefusedReasoningIsDroppedOnce(t *testing.T) {
	t.Parallel()
	thought := belaytest.Call("glob", args{"pattern": "*"})
	thought.Parts = append([]model.Part{{Kind: model.Reasoning, Text: "THOUGHT", Signature: "sig"}}, thought.Parts...)
	m := inOrder(thought, failing(model.BadReasoning, 0))
	wantEqual(t, setUp(t, local.Options{Model: m}).run("Go.").Reason, session.ReasonModelError)
	requests := m.Requests()
	wantEqual(t, len(requests), 3)
	wantAll(t, transcript(requests[1]), "THOUGHT")
	wantEqual(t, strings.Contains(transcript(requests[2]), "THOUGHT"), false)
}

func TestBudgetsEndATurnThatCanGoOn(t *testing.T) {
	t.Parallel()
	for reason, adjust := range map[session.Reason]func(*session.Settings){
		session.ReasonMaxSteps:  func(s *session.Settings) { s.MaxSteps = 2 },
		session.ReasonMaxTokens: func(s *session.Settings) { s.MaxTokens = 150 },
		session.ReasonTimeout:   func(s *session.Settings) { s.TimeoutMS = (90 * time.Second).Milliseconds() },
	} {
		synctest.Test(t, func(t *testing.T) {
			step := belaytest.Call("minute", args{})
			step.Usage = model.Usage{Input: 40, CacheRead: 50, Output: 10}
			m := belaytest.Script(step, step, step, step, belaytest.Say("Done."))
			f := setUp(t, local.Options{Model: m, Tools: []tool.Tool{minute}})
			f.adjust = adjust
			wantEqual(t, f.run("Go.").Reason, reason)
			wantEqual(t, len(m.Requests()), 2)
			f.adjust = nil
			wantEqual(t, f.run("Go on.").Output, "Done.")
		})
	}
}

func TestOutputCapLeavesRoomForTheInput(t *testing.T) {
	t.Parallel()
	m := belaytest.Script(belaytest.Say("Done."))
	f := setUp(t, local.Options{Model: m})
	f.adjust = func(s *session.Settings) { s.ContextWindow, s.MaxOutput, s.Thinking = 8192, 8000, "high" }
	f.run("Go.")
	if req := m.Requests()[0]; req.MaxOutput < 4000 || req.MaxOutput > 7000 || req.Thinking != model.ThinkingHigh {
		t.Errorf("got a cap of %d and thinking %q", req.MaxOutput, req.Thinking)
	}
}

// BenchmarkLongSession times a turn of one step in a session that has had many,
// from a new client to its end, and reports the size of the log.
func BenchmarkLongSession(b *testing.B) {
	for _, steps := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(steps, " steps"), func(b *testing.B) {
			n := 0
			opts := local.Options{Home: b.TempDir(), Env: []string{}, Model: belaytest.Func(func(r *model.Request) belaytest.Reply {
				if m := last(r.Messages); n == steps || len(m.Parts) > 0 && strings.Contains(m.Parts[0].Text, "Write a summary") {
					return belaytest.Say("Done.")
				}
				n++
				return belaytest.Call("big", args{"n": n})
			})}
			opts.Tools = []tool.Tool{funcTool("big", true, func(context.Context, tool.Call) (tool.Result, error) {
				return tool.Result{Text: strings.Repeat("word ", 400)}, nil
			})}
			asked := settings.Of(session.Settings{Dir: b.TempDir(), Model: local.CustomModel("m"), ContextWindow: 200_000})
			turn := func() {
				c, err := local.Open(opts)
				if err != nil {
					b.Fatal(err)
				}
				defer c.Close()
				if r, err := c.Run(b.Context(), service.Prompt{Session: "s", Text: "Go.", Settings: asked}, ignore); err != nil || r.Outcome != session.Completed {
					b.Fatal(r, err)
				}
			}
			turn()
			info, err := os.Stat(opts.Home + "/belay.db")
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				turn()
			}
			b.ReportMetric(float64(info.Size())/float64(steps), "log-B/step")
		})
	}
}

func TestACompactionKeepsThePromptsImageAndItsSnapshot(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	wantEqual(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 3))), nil)
	m := belaytest.Func(func(*model.Request) belaytest.Reply {
		return belaytest.Call("write", args{"path": "a", "content": "x"})
	})
	summarize := func(context.Context, []*model.Message) (string, error) { return "SUMMARY", nil }
	f := setUp(t, local.Options{Model: m, Loop: local.Loop{Summarize: summarize}})
	f.approve = "ask"
	p := f.prompt("Look.")
	p.Images = []model.Image{{Data: picture.Bytes()}}
	r, err := f.Run(t.Context(), p, ignore)
	wantEqual(t, err, nil)
	wantEqual(t, f.Compact(t.Context(), "s", "test"), nil)
	for range 2 { // the second starts from the snapshot
		f.answer(r.Approvals[0], session.Deny)
		r = f.another().resume()
		first := last(m.Requests()).Messages[0]
		wantAll(t, first.Parts[0].Text, "SUMMARY", "Look.")
		wantEqual(t, string(first.Images[0].Data), picture.String())
	}
}

func TestACompactionThatIsCutShortStillCounts(t *testing.T) {
	t.Parallel()
	used := model.Usage{Output: 600}
	m := belaytest.Func(func(r *model.Request) belaytest.Reply {
		reply := belaytest.Say(strings.Repeat("word ", 20_000))
		if len(r.Tools) == 0 {
			reply = belaytest.Say("Summary.")
		}
		reply.Usage = used
		return reply
	})
	f := setUp(t, local.Options{Model: m})
	f.run("Go.")
	f.adjust = func(s *session.Settings) { s.ContextWindow, s.MaxTokens = 8192, 1000 }
	r := f.run("Again.")
	wantEqual(t, r.Reason, session.ReasonMaxTokens)
	wantEqual(t, len(m.Requests()), 3)
	wantEqual(t, r.Usage.Output, 1200)
	wantEqual(t, r.SessionUsage.Output, 1800)
}

func TestSilentTruncationIsToldOnce(t *testing.T) {
	t.Parallel()
	for counted, want := range map[int64]int{4096: 1, 14_000: 0, 0: 0} {
		step := belaytest.Call("glob", args{"pattern": "*"})
		step.Usage.Input = counted
		f := setUp(t, local.Options{Model: belaytest.Script(step, step, belaytest.Say("Done."))})
		wantEqual(t, f.run(strings.Repeat("word ", 10_000)).Output, "Done.")
		wantEqual(t, len(bodies[session.Warned](f.events())), want)
	}
}

func TestDenseTextIsCompactedBeforeItOverflows(t *testing.T) {
	t.Parallel()
	steps, overflows := 0, 0
	m := belaytest.Func(func(r *model.Request) belaytest.Reply {
		text := transcript(r)
		size := int64(len(r.System)/3 + len(text)) // a token a byte, as for digits
		reply := belaytest.Call("digits", args{"n": steps})
		if size > 8192 {
			overflows++
			return failing(model.Overflow, 0)
		} else if strings.Contains(text, "Write a summary") {
			reply = belaytest.Say("Summary.")
		} else if steps++; steps == 50 {
			reply = belaytest.Say("Done.")
		}
		reply.Usage.Input = size
		return reply
	})
	digits := funcTool("digits", true, func(context.Context, tool.Call) (tool.Result, error) {
		return tool.Result{Text: strings.Repeat("1 ", 250)}, nil
	})
	f := setUp(t, local.Options{Model: m, NoBuiltins: true, Tools: []tool.Tool{digits}})
	f.adjust = func(s *session.Settings) { s.ContextWindow = 8192 }
	wantEqual(t, f.run("Go.").Output, "Done.")
	if n := len(bodies[session.ContextCompacted](f.events())); overflows > 0 || n > 10 {
		t.Errorf("%d overflows and %d compactions", overflows, n)
	}
}
