package local_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/session"
)

// llamaUser is a client of a mock llama-server.
type llamaUser struct {
	*fixture
	server   *modeltest.Llama
	warnings *[]string
}

func onLlama(t *testing.T, name string, props modeltest.LlamaProps, script func(modeltest.Request) modeltest.Reply) llamaUser {
	u := llamaUser{server: modeltest.NewLlama(t, props, script), warnings: new([]string)}
	u.fixture = setUp(t, local.Options{
		Keys: map[string]string{"openai": props.Key, "llama": props.Key},
		Warn: func(w string) { *u.warnings = append(*u.warnings, w) },
	})
	u.adjust = func(s *session.Settings) { s.Model, s.BaseURL, s.Sandbox = name, u.server.URL, "none" }
	return u
}

// with adds to the settings of later turns.
func (u llamaUser) with(more func(*session.Settings)) {
	base := u.adjust
	u.adjust = func(s *session.Settings) { base(s); more(s) }
}

// turn runs one in a client of its own, as another process would.
func (u llamaUser) turn(ctx context.Context, id, text string, see func(session.Update)) service.Result {
	f := u.another()
	p := f.prompt(text)
	p.Session = id
	r, err := f.Run(ctx, p, see)
	if err != nil {
		u.t.Error(err)
	}
	return r
}

func (u llamaUser) slots() (list string) {
	for _, r := range u.server.Requests() {
		list += fmt.Sprint(r.Slot())
	}
	return list
}

func sayOrStall(r modeltest.Request) modeltest.Reply {
	if strings.HasSuffix(last(r.Messages).Content, "Stall.") {
		return modeltest.Reply{Text: "Stalling", Fault: modeltest.Hang}
	}
	return modeltest.Reply{Text: "Done."}
}

func onDelta(text string, do func()) func(session.Update) {
	return func(u session.Update) {
		if d, ok := u.(session.Delta); ok && strings.Contains(d.Text, text) {
			do()
		}
	}
}

func TestLlamaIsRecognisedOnceAndShowsProgress(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"openai/m", "llama/m"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			props := modeltest.LlamaProps{Slots: 2, Window: 50000, Key: "a-dummy-key-for-llama", Loading: true}
			u := onLlama(t, name, props, sayOrStall)
			u.with(func(s *session.Settings) { s.MaxOutput, s.Thinking = 77, "off" })
			var stages []string
			u.runSeeing(t.Context(), "One.", func(up session.Update) {
				if d, _ := up.(session.Delta); d.Kind == session.DeltaProgress {
					stages = append(stages, fmt.Sprintf("%s %t", d.Text, d.Done > 0 && d.Done == d.Total))
					if props.Loading {
						props.Loading = false
						u.server.Restart(props)
					}
				}
			})
			wantEqual(t, strings.Join(stages, ", "), "loading the model false, reading the prompt false, reading the prompt true")
			probes := u.server.Fetches("/props")
			second, first := u.run("Two."), u.server.Requests()[0]
			wantEqual(t, u.server.Fetches("/props"), probes)
			wantEqual(t, second.Usage.CacheRead, int64(len(first.Body)/4))
			wantEqual(t, first.MaxOutput, 77)
			wantAll(t, string(first.Body), `"tools":[`, `"enable_thinking":false`)
		})
	}
}

func TestOtherServersGetPlainRequests(t *testing.T) {
	t.Parallel()
	const reply = `{"choices":[{"message":{"content":"Hi."}}]}`
	for _, props := range []struct {
		status int
		body   string
	}{{200, reply}, {200, "<html>"}, {200, `{"total_slots":2}`}, {404, ""}, {401, ""}, {503, `{"error":{"message":"Loading"}}`}} {
		var gets, posts, connections atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				gets.Add(1)
				w.WriteHeader(props.status)
				fmt.Fprint(w, props.body)
				return
			}
			if posts.Add(1) == 1 {
				wantEqual(t, connections.Load(), 1)
			}
			body, _ := io.ReadAll(r.Body)
			wantEqual(t, bytes.HasSuffix(body, []byte(`"}]}`)), true)
			fmt.Fprint(w, reply)
		}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		f := setUp(t, local.Options{})
		f.adjust = func(s *session.Settings) { s.Model, s.BaseURL, s.Sandbox = "openai/m", server.URL+"/v1", "none" }
		wantEqual(t, f.run("One.").Output+f.run("Two.").Output, "Hi.Hi.")
		wantEqual(t, gets.Load() > 1, props.status == 503) // that one may pass
		if props.status == 404 {
			f.adjust = func(s *session.Settings) { s.Model, s.BaseURL = "llama/m", server.URL+"/v1" }
			wantAll(t, f.run("Three.").Error, "use openai/m")
		}
	}
}

func TestLlamaGivesTheWindowAndSummariesKeepTheSlot(t *testing.T) {
	t.Parallel()
	props := modeltest.LlamaProps{Slots: 2, Window: 8000}
	u := onLlama(t, "openai/m", props, sayOrStall)
	u.turn(t.Context(), "first", "Take the first slot.", ignore)
	for range 5 {
		u.run(strings.Repeat("word ", 1200))
	}
	wantEqual(t, bodies[session.ContextCompacted](u.events())[0].Reason, session.Threshold)
	wantEqual(t, strings.TrimRight(u.slots(), "1"), "0")
}

func TestLlamaIsLookedAtAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	var u llamaUser
	u = onLlama(t, "openai/m", modeltest.LlamaProps{Slots: 2, Window: 8000}, func(r modeltest.Request) modeltest.Reply {
		if r.N == 1 {
			u.server.Restart(modeltest.LlamaProps{Slots: 1, Window: 50000})
			return modeltest.Reply{Fault: modeltest.Drop}
		}
		return modeltest.Reply{Text: "Done."}
	})
	u.turn(t.Context(), "a", "Go.", ignore)
	u.turn(t.Context(), "b", "Go.", ignore)
	wantEqual(t, u.slots(), "010")
}

func TestLlamaSlotsAreSharedAcrossClients(t *testing.T) {
	t.Parallel()
	for _, forgetful := range []bool{false, true} {
		t.Run(fmt.Sprint("forgetful ", forgetful), func(t *testing.T) {
			t.Parallel()
			u := onLlama(t, "llama/m", modeltest.LlamaProps{Slots: 2, Window: 50000, Forgetful: forgetful}, sayOrStall)
			for _, id := range []string{"a", "b", "b", "a"} {
				u.turn(t.Context(), id, "Go.", ignore)
			}
			wantEqual(t, u.slots(), "0110")
			wantEqual(t, slices.ContainsFunc(*u.warnings, func(w string) bool { return strings.Contains(w, "--parallel") }), forgetful)
		})
	}
}

func TestLlamaSlotPassesOnOnlyWhenTheServerHasLetGo(t *testing.T) {
	t.Parallel()
	u := onLlama(t, "openai/m", modeltest.LlamaProps{Slots: 1, Window: 50000}, sayOrStall)
	u.server.Linger(true)
	ctx, interrupt := context.WithCancel(t.Context())
	stalled, first := make(chan struct{}), make(chan service.Result, 1)
	go func() { first <- u.turn(ctx, "a", "Stall.", onDelta("Stalling", func() { close(stalled) })) }()
	<-stalled

	// It waits twice: for the session to let go, and then for the server.
	waits := 0
	second := u.turn(t.Context(), "b", "Go.", onDelta("waiting for a slot", func() {
		wantEqual(t, u.slots(), "0")
		if waits++; waits == 1 {
			interrupt()
			return
		}
		for u.server.Fetches("/slots") < 2 && u.slots() == "0" {
			runtime.Gosched()
		}
		u.server.Linger(false)
	}))
	wantEqual(t, (<-first).Outcome, session.Interrupted)
	wantEqual(t, fmt.Sprint(second.Output, waits), "Done.2")
}

func TestLlamaSlotOfAParkedSessionIsFree(t *testing.T) {
	t.Parallel()
	u := onLlama(t, "openai/m", modeltest.LlamaProps{Slots: 1, Window: 50000}, func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "write", Input: `{"path":"f","content":""}`}}}
	})
	u.approve = "ask"
	for _, id := range []string{"a", "b"} {
		wantEqual(t, u.turn(t.Context(), id, "Go.", onDelta("waiting for a slot", t.Fail)).Parked, true)
	}
}

func TestLlamaGetsImagesUnlessItDeniesVision(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	wantEqual(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))), nil)
	for name, vision := range map[string]*bool{"yes": new(true), "no": new(false), "unknown": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := onLlama(t, "openai/m", modeltest.LlamaProps{Slots: 1, Window: 50000, Vision: vision}, func(r modeltest.Request) modeltest.Reply {
				if r.N == 0 {
					return modeltest.Reply{Calls: []modeltest.Call{{Tool: "read", Input: `{"path":"p.png"}`}}}
				}
				return modeltest.Reply{Text: "Done."}
			})
			u.write("p.png", picture.String())
			wantEqual(t, u.run("Look.").Output, "Done.")
			wantEqual(t, bytes.Contains(last(u.server.Requests()).Body, []byte("image_url")), name != "no")
			wantEqual(t, len(bodies[session.ImagesDropped](u.events())), 0) // another model may see it
		})
	}
}

func TestLlamaToolCallsAreTextBySettingOrTemplate(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		setting       string
		noTools, text bool
	}{{"", false, false}, {"", true, true}, {"native", true, false}, {"text", false, true}} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			t.Parallel()
			u := onLlama(t, "llama/m", modeltest.LlamaProps{Slots: 1, Window: 50000, NoTools: tt.noTools}, func(r modeltest.Request) modeltest.Reply {
				wantEqual(t, len(r.Tools) == 0, tt.text)
				switch {
				case r.N > 0:
					return modeltest.Reply{Text: "Done."}
				case tt.text:
					return modeltest.Reply{Text: `<tool_call>{"name":"glob","arguments":{"pattern":"*"}}</tool_call>`}
				}
				return modeltest.Reply{Calls: []modeltest.Call{{Tool: "glob", Input: `{"pattern":"*"}`}}}
			})
			u.with(func(s *session.Settings) { s.ToolCalls = tt.setting })
			u.run("Go.")
			wantEqual(t, u.statuses(), "glob:ok")
		})
	}
}
