package tracing_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/view/tracing"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestParse(t *testing.T) {
	const trace, span = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	const ids = "-" + trace + "-" + span + "-"
	for header, want := range map[string]bool{
		"00" + ids + "01":      true,
		"01" + ids + "01-more": true,
		"00" + ids + "01-more": false,
		"ff" + ids + "01":      false,
		"00" + ids + "1":       false,
		"00" + ids + "0g":      false,
		"":                     false,
		"00-" + strings.Repeat("0", 32) + "-" + span + "-01":  false,
		"00-" + trace + "-" + strings.Repeat("0", 16) + "-01": false,
	} {
		if _, ok := tracing.Parse(header); ok != want {
			t.Errorf("Parse(%q) is valid: %v", header, ok)
		}
	}
}

// turnOf is the log of a turn with so many steps, each with a result of a size.
func turnOf(steps, size int) (log tracing.Log) {
	add := func(b session.Body) {
		seq := int64(len(log.Events) + 1)
		log.Events = append(log.Events, session.Event{Session: "s", Seq: seq, Time: time.Unix(seq, 0), Body: b})
	}
	add(session.TurnStarted{Turn: 1, Prompt: "Go."})
	output := strings.Repeat("x", size)
	for range steps {
		add(session.StepFinished{Model: "p/m", Parts: []model.Part{{Kind: model.Call, Call: "c", Tool: "read", Input: []byte("{}")}}})
		add(session.CallFinished{Call: "c", Tool: "read", Status: session.OK, Output: output})
	}
	add(session.TurnFinished{Turn: 1, Outcome: session.Completed})
	return log
}

func export(t testing.TB, log tracing.Log) (body []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { body, _ = io.ReadAll(r.Body) }))
	defer server.Close()
	if err := tracing.At(server.URL, nil, nil).Send(t.Context(), tracing.Project(log, tracing.Options{})); err != nil {
		t.Fatal(err)
	}
	return body
}

func TestABatchGrowsInLineWithItsSteps(t *testing.T) {
	if short, long := len(export(t, turnOf(20, 1000))), len(export(t, turnOf(200, 1000))); long < 9*short || long > 11*short {
		t.Errorf("20 steps take %d bytes, and 200 take %d", short, long)
	}
}

func TestAHugeBatchKeepsItsTree(t *testing.T) {
	body := export(t, turnOf(140, 64<<10))
	if n := bytes.Count(body, []byte("execute_tool read")); n != 140 || len(body) > 1<<20 {
		t.Errorf("got %d calls in %d bytes", n, len(body))
	}
}

func BenchmarkExport100Steps(b *testing.B) {
	log := turnOf(100, 2000)
	for b.Loop() {
		b.SetBytes(int64(len(export(b, log))))
	}
}
