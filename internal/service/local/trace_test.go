package local_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "b7ad6b7169203331"
	traceparent = "00-" + callerTrace + "-" + callerSpan + "-01"

	plainTree = "invoke_agent(turn 0(chat m))"
)

func saying(text string) *belaytest.Model {
	return belaytest.Func(func(*model.Request) belaytest.Reply { return belaytest.Say(text) })
}

func (f *fixture) firstTraceID() string {
	events := f.events()
	return service.TraceID(events[slices.IndexFunc(events, func(e session.Event) bool { return e.Body.Type() == "turn.started" })])
}

func TestTraceOfATurn(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	first := belaytest.Call("write", args{"path": "a"})
	first.Usage = model.Usage{Input: 10, CacheRead: 5, Output: 2, Cost: new(0.25)}
	second := belaytest.Say("Done.")
	second.Usage = model.Usage{Input: 20, Output: 3, Cost: new(0.5)}
	busy := belaytest.Reply{Err: &model.Error{Class: model.RateLimit, Message: "slow down", RetryAfter: time.Millisecond}}
	f := setUp(t, local.Options{Model: belaytest.Script(first, busy, second), Env: c.env("TRACEPARENT="+traceparent,
		"OTEL_EXPORTER_OTLP_HEADERS=x-team=a%20b", "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=zone=eu,service.name=no")})
	f.run("Go.")

	b := c.want(1)[0]
	wantEqual(t, b.tree(), "invoke_agent(turn 0(chat m, execute_tool write!), turn 1(chat m!, chat m))")
	wantEqual(t, b.trace()+hex.EncodeToString(b.spans[0].ParentSpanId), callerTrace+callerSpan)
	wantEqual(t, f.firstTraceID(), callerTrace)
	wantEqual(t, b.URL.Path+" "+b.Header.Get("X-Team")+" "+b.Header.Get("Content-Encoding"), "/v1/traces a b gzip")
	wantAttributes(t, b.resource, "service.name=shop", "zone=eu")
	wantAttributes(t, b.named("invoke_agent")[0], "openinference.span.kind=AGENT", "gen_ai.agent.name=belay", "session.id=s", `input.value={"prompt":"Go."}`,
		"output.value=Done.", "gen_ai.usage.input_tokens=35", "gen_ai.usage.total_tokens=40", "gen_ai.usage.cost=0.75")
	wantAttributes(t, b.named("turn 1")[0], "pi.turn.index=1")
	call, chats := b.named("execute_tool write")[0], b.named("chat m")
	wantAttributes(t, call, "gen_ai.tool.name=write", `input.value={"path":"a"}`, "input.mime_type=application/json")
	wantAttributes(t, chats[0], "gen_ai.system=custom", "gen_ai.request.model=m", "gen_ai.usage.cache_read.input_tokens=5", "llm.input_messages.0.message.role=system",
		"llm.input_messages.1.message.content=Go.", "llm.output_messages.0.message.tool_calls.0.tool_call.id="+call["gen_ai.tool.call.id"])
	wantAttributes(t, chats[1], "belay.retry.attempt=1", "error.type="+string(model.RateLimit))
	wantAttributes(t, chats[2], "llm.input_messages.0.message.content="+call["output.value"], "llm.input_messages.1.message.role=",
		"gen_ai.response.finish_reasons=["+string(model.StopEnd)+"]")
}

func TestTraceAcrossParking(t *testing.T) {
	t.Parallel()
	for ending, want := range map[string]string{
		"approved":  "invoke_agent(turn 0(approval write, execute_tool write), turn 1(chat m))",
		"cancelled": "invoke_agent(turn 0(approval write, execute_tool write!))",
	} {
		t.Run(ending, func(t *testing.T) {
			c := newCollector(t)
			f := setUp(t, local.Options{Model: family(map[string][]belaytest.Reply{"top": writing("a")}), Env: c.env()})
			f.approve = "ask"
			parked := f.run("top")
			wantEqual(t, c.want(1)[0].tree(), plainTree)
			if f = f.another(); ending == "approved" {
				f.answer(parked.Approvals[0], session.Allow)
				f.resume()
			} else {
				_, err := f.Cancel(t.Context(), "s", "test")
				wantEqual(t, err, nil)
			}
			f.resume() // there is nothing more to do or send

			b := c.want(2)
			wantEqual(t, b[1].tree(), want)
			wantEqual(t, b[0].trace()+b[1].trace(), strings.Repeat(f.firstTraceID(), 2))
			wantEqual(t, string(b[1].spans[0].ParentSpanId), string(b[0].spans[0].SpanId))
			wantAttributes(t, b[0].named("invoke_agent")[0], "belay.outcome=parked", "gen_ai.usage.total_tokens=11")
			wantAttributes(t, b[1].named("approval write")[0], "belay.approval.by=test")
			wantEqual(t, b[1].spans[2].StartTimeUnixNano, b[0].spans[0].Events[0].TimeUnixNano) // the wait began with the request
		})
	}
}

func TestTraceOfSubagentsCountsUsageOnce(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	f := setUp(t, local.Options{Model: family(map[string][]belaytest.Reply{"top": {tasks("a")}, "a": {tasks("b")}, "b": writing("b")}), Env: c.env()})
	f.approve = "ask"
	f.answer(f.run("top").Approvals[0], session.Allow)
	wantEqual(t, f.another().resume().Usage.Input, 60)

	b := c.want(2)
	wantEqual(t, b[0].tree(), strings.Repeat("invoke_agent(turn 0(chat m, execute_tool task(", 2)+plainTree+"))))))")
	wantEqual(t, b[1].tree(), strings.Repeat("invoke_agent(turn 0(execute_tool task(", 2)+
		"invoke_agent(turn 0(approval write, execute_tool write), turn 1(chat m))"+strings.Repeat(")), turn 1(chat m))", 2))
	for _, b := range b {
		wantAttributes(t, b.named("invoke_agent")[0], "gen_ai.usage.input_tokens=30", "gen_ai.usage.cost=1.5")
		wantAttributes(t, b.named("invoke_agent")[1], "gen_ai.usage.input_tokens=")
	}
}

// mortal is the store of a process that dies when it is told to.
type mortal struct {
	store.Store
	dead atomic.Bool
}

func (m *mortal) Append(ctx context.Context, b store.Batch) error {
	if m.dead.Load() {
		return errDead
	}
	return m.Store.Append(ctx, b)
}

func (m *mortal) Advance(ctx context.Context, id, name string, seq int64) (int64, error) {
	if m.dead.Load() {
		return 0, errDead
	}
	return m.Store.Advance(ctx, id, name, seq)
}

func TestTraceSurvivesACrashInAQueuedTurn(t *testing.T) {
	t.Parallel()
	c, db := newCollector(t), &mortal{Store: openStore(t)}
	const steps = 30 // more events than are read back at once
	var f *fixture
	calls := 0
	work := funcTool("work", false, func(ctx context.Context, _ tool.Call) (_ tool.Result, err error) {
		if calls++; calls == 1 {
			_, err = f.Send(ctx, "s", session.InputQueued{Text: "Next.", Delivery: session.NextTurn})
		}
		db.dead.Store(calls == steps)
		return tool.Result{Text: fmt.Sprint(calls)}, err
	})
	replies := []belaytest.Reply{belaytest.Call("work", args{}), belaytest.Say("One.")}
	for n := range steps - 1 {
		replies = append(replies, belaytest.Call("work", args{"n": n}))
	}
	f = setUp(t, local.Options{Model: belaytest.Script(append(replies, belaytest.Say("Two."))...), Tools: []tool.Tool{work}, Store: db, Env: c.env()})
	if _, err := f.Run(t.Context(), f.prompt("Go."), ignore); err == nil {
		t.Fatal("the run outlived its store")
	}
	c.want(0)
	db.dead.Store(false)
	wantEqual(t, f.resume().Output, "Two.")

	b := c.want(2)
	wantEqual(t, b[0].tree(), "invoke_agent(turn 0(chat m, execute_tool work), turn 1(chat m))")
	wantEqual(t, b[0].trace() != b[1].trace(), true)
	wantEqual(t, len(b[1].named("chat m")), steps)
	wantAttributes(t, last(b[1].named("execute_tool work")), "error.type=unknown")
	wantEqual(t, b[1].spans[0].Events[0].Name, "turn.resumed")
}

func TestTraceShowsCompactionAndFailure(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	f := setUp(t, local.Options{Env: c.env(), Model: belaytest.Func(func(r *model.Request) belaytest.Reply {
		if strings.HasSuffix(last(r.Messages).Parts[0].Text, "Fail.") {
			return belaytest.Reply{Err: io.ErrUnexpectedEOF}
		}
		return belaytest.Reply{Parts: belaytest.Say("A reply.").Parts, Usage: model.Usage{Output: 7}}
	})})
	f.run(strings.Repeat("word ", 5000))
	wantEqual(t, f.Compact(t.Context(), "s", "test"), nil)
	f.run("Fail.")
	b := c.want(2)[1]
	wantEqual(t, b.tree(), "invoke_agent!(turn 0(compact, chat m!))")
	wantAttributes(t, b.named("compact")[0], "belay.compaction.reason=manual")
	wantAttributes(t, b.named("invoke_agent")[0], "gen_ai.usage.output_tokens=7", "belay.reason=model_error", "ag.exception.provider=custom")
}

func TestTraceGoesToTheRequestsCollectorAlone(t *testing.T) {
	t.Parallel()
	own, theirs := newCollector(t), newCollector(t)
	f := setUp(t, local.Options{Model: saying("PRIVATE")})
	f.run("With tracing off.")
	f.opts.Env = append(f.opts.Env, own.env("OTEL_EXPORTER_OTLP_HEADERS=x-own=1")...)
	p := f.prompt("PRIVATE")
	p.Private = &service.Private{Trace: service.Trace{Endpoint: theirs.URL + "/in", Headers: map[string]string{"Authorization": "ApiKey k"}, NoContent: true, Agent: "pi"}}
	_, err := f.another().Run(t.Context(), p, ignore)
	wantEqual(t, err, nil)

	own.want(0)
	b := theirs.want(1)[0]
	wantEqual(t, b.tree(), plainTree)
	wantEqual(t, b.URL.Path+" "+b.Header.Get("Authorization")+b.Header.Get("X-Own"), "/in ApiKey k")
	wantEqual(t, strings.Contains(b.raw, "PRIVATE"), false)
	wantAttributes(t, b.named("invoke_agent")[0], "gen_ai.agent.name=pi")
}

func TestAnInheritedCollectorGetsNoContent(t *testing.T) {
	t.Parallel()
	c := newCollector(t)
	script := belaytest.Script(belaytest.Call("bash", args{"command": "echo PRIVATE; exit 1"}), belaytest.Say("PRIVATE"))
	setUp(t, local.Options{Model: script, Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL}}).run("PRIVATE")
	b := c.want(1)[0]
	wantEqual(t, b.tree(), "invoke_agent(turn 0(chat m, execute_tool bash!), turn 1(chat m))")
	wantEqual(t, strings.Contains(b.raw, "PRIVATE"), false)
}

func TestTraceVariables(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]struct{ sent, content bool }{
		"OTEL_SDK_DISABLED=true":                                        {},
		"OTEL_TRACES_EXPORTER=none":                                     {},
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                              {},
		"TRACEPARENT=" + traceparent[:54] + "0":                         {},
		"TRACEPARENT=" + strings.ToUpper(traceparent[:54]) + "0":        {true, true},
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=false":      {true, false},
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=EVENT_ONLY": {true, false},
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY":  {true, true},
	} {
		t.Run(variable, func(t *testing.T) {
			c := newCollector(t)
			setUp(t, local.Options{Model: saying("Hello."), Env: c.env(variable)}).run("Go.")
			if want.sent {
				wantEqual(t, strings.Contains(c.want(1)[0].raw, "Hello."), want.content)
			} else {
				c.want(0)
			}
		})
	}
}

func TestTraceKeepsCollectorsKeysAndLongTextOut(t *testing.T) {
	t.Parallel()
	const key, team = "k3y-of-the-collector", "team-0123456789-abcdefgh"
	c := newCollector(t)
	script := belaytest.Script(belaytest.Call("bash", args{"command": "env | grep OTEL # " + strings.Repeat("é", 40_000)}), belaytest.Say(key+" "+team))
	f := setUp(t, local.Options{Model: script, Env: c.env("OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20" + key + ",x-team=" + team)})
	f.run("Go.")
	b := c.want(1)[0]
	wantEqual(t, b.Header.Get("Authorization"), "Bearer "+key)
	wantEqual(t, strings.Contains(b.raw, key) || strings.Contains(b.raw, team), false)
	call := b.named("execute_tool bash")[0]
	wantAll(t, call["output.value"], "OTEL_EXPORTER_OTLP_ENDPOINT")
	wantEqual(t, strings.Contains(call["output.value"], "HEADERS"), false)
	wantEqual(t, json.Valid([]byte(call["input.value"])) && len(call["input.value"]) < 66_000, true)
}

func TestTraceToABadCollectorIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	types := func(f *fixture) (list string) {
		wantEqual(t, f.run("Go.").Outcome, session.Completed)
		for _, e := range f.events() {
			list += e.Body.Type() + " "
		}
		return list
	}
	untraced, elsewhere := types(setUp(t, local.Options{Model: saying("Hello.")})), newCollector(t)
	for want, handler := range map[string]http.HandlerFunc{
		"503": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) },
		"307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		},
		"EOF": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		},
		"did not answer": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		bad, warned := httptest.NewServer(handler), ""
		env := []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + bad.URL + "/?key=hidden"}
		if want == "did not answer" {
			env = append(env, "OTEL_EXPORTER_OTLP_TIMEOUT=1")
		}
		wantEqual(t, types(setUp(t, local.Options{Model: saying("Hello."), Env: env, Warn: func(m string) { warned += m }})), untraced)
		wantAll(t, warned, "was not exported", want)
		wantEqual(t, strings.Contains(warned, "hidden"), false)
		bad.Close()
	}
	elsewhere.want(0)
}
