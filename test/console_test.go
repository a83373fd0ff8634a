package test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/model"
)

// These tests cover the routes that the console calls. test/real runs the console in a browser.
func TestServeAndTerminalShareTurns(t *testing.T) {
	w := newWorld(t, calls(write("a", "A")), hang("Begun here"), say("Steered from there."), calls(write("b", "B")), calls(held()), say("Steered from here."))
	w.configure("allow = [\"bash\"]\n")
	s := w.serveAPI("ask")
	w.has(s.do(200, "GET /v1/roots", nil), filepath.Base(w.dir))
	v := w.window("--session", "s", "--approve", "ask").sees(emptyEditor).send("from the terminal").sees(choosing)
	f := s.follow("")
	s.do(200, "POST /v1/approvals/"+f.until("approval.requested").Approval, args{"decision": "allow"})
	f.until("call.finished")
	f.text("Begun here")
	s.do(202, "POST /v1/sessions/s/prompts", args{"text": "go left", "delivery": "now"})
	v.sees("● write a", "Begun here", "› go left", "Steered from there.", "Done in")

	s.prompt("from the console")
	v.sees("› from the console", choosing).press("1").sees("│ so far").send("go right").sees("steering: go right")
	w.write("go", "")
	v.sees("› go right", "Steered from here.", "Done in")
	s.terminate()
	v.send("/exit").closed(0)
	w.has(w.seen(), "go left", "go right")
	w.equal("the files", w.read("a")+w.read("b"), "AB")
	w.equal("endings", w.checkedLog().endings(), "completed/done, completed/done")
}

func TestServeSearchesAndAddsUpUsage(t *testing.T) {
	w := newWorld(t, say("a needle outside"), calls(use("task", args{"prompt": "look for the needle"})), say("found"), say("It is in the Haystack."))
	w.configure("[models.\"openai/test\"]\ninput = 2\noutput = 10\n")
	outside := filepath.Join(w.root, "outside")
	w.must(os.Mkdir(outside, 0o700))
	w.belay(0, "run", "--model", "openai/test", "--dir", outside, "go")

	s := w.serveAPI("all")
	s.create(args{})
	s.prompt("Where is the Needle?")
	s.follow("").until("turn.finished")

	type summary struct {
		ID     string
		Tokens int64
		Cost   float64
	}
	w.equal("sessions in reach with the word, page by page", len(pages[summary](s, "/v1/sessions?limit=1&q=needle")), 2)
	found := pages[summary](s, "/v1/sessions?q=haystack+NEEDLE")
	if len(found) != 1 || found[0].ID != "s" {
		t.Fatalf("found %v", found)
	}
	s.do(400, fmt.Sprintf("GET /v1/sessions?q=%0201d", 0), nil)

	// The log, the list and the series agree: the subagent counts once, and the session outside the roots not at all.
	brief := func(u model.Usage) string { return fmt.Sprintf("%d %.9f", u.Input+u.Output, *u.Cost) }
	want := brief(decodeLines[struct{ Total model.Usage }](w, s.do(200, "GET /v1/sessions/s/usage", nil))[0].Total)
	w.equal("the list's total", brief(model.Usage{Input: found[0].Tokens, Cost: &found[0].Cost}), want)
	sum := model.Usage{Cost: new(0.0)}
	for _, row := range pages[struct{ Usage model.Usage }](s, "/v1/usage") {
		sum = sum.Plus(row.Usage)
	}
	w.equal("the series' total", brief(sum), want)
	s.fits("SpendingPage", s.do(200, "GET /v1/usage", nil))
	s.fits("SummaryPage", s.do(200, "GET /v1/sessions", nil))
	w.has(s.do(200, "GET /v1/usage?since="+time.Now().UTC().Add(time.Hour).Format(time.RFC3339), nil), `"items":[]`)
	s.do(400, "GET /v1/usage?since=yesterday", nil)
}

func TestUsageKeepsAPriceBesideTokensThatHaveNone(t *testing.T) {
	w := newWorld(t, say("One."), say("Two."))
	w.belay(0, "run", "--model", "openai/test", "--dir", w.dir, "unpriced")
	w.configure("[models.\"openai/test\"]\ninput = 1\noutput = 8000000\n")
	w.belay(0, "run", "--model", "openai/test", "--dir", w.dir, "priced")

	dollars, unpriced := 0.0, int64(0)
	for _, row := range pages[struct{ Usage model.Usage }](w.serveAPI("all"), "/v1/usage") {
		if row.Usage.Cost == nil {
			unpriced += row.Usage.Output
		} else {
			dollars += *row.Usage.Cost
		}
	}
	w.equal("dollars, and output with no price", fmt.Sprintf("%.2f %d", dollars, unpriced), "8.00 1")
}

func TestFramesAreGuardedAndResumeWithinATurn(t *testing.T) {
	w := newWorld(t, calls(bash("echo ran")), say("Done."))
	outside := filepath.Join(w.root, "outside")
	w.must(os.Mkdir(outside, 0o700))
	w.belay(0, run("all", "go")...)
	w.belay(0, "fork", "s", "--session", "far", "--dir", outside)
	s := w.serveAPI("all")
	s.do(401, "GET /v1/sessions/s/frames", nil, "Authorization", "")
	s.do(403, "GET /v1/sessions/far/frames", nil)
	w.lacks(s.do(200, "GET /openapi.json", nil), "frames")

	stream := s.open(fmt.Sprint("GET /v1/sessions/s/frames?after=", w.log("s").of("call.started")[0].Seq), nil)
	defer stream.Body.Close()
	var frames string
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(frames, "turn.finished") && lines.Scan(); {
		frames += lines.Text()
	}
	w.has(frames, `"label":"bash echo ran"`, `"text":"Done."`)
	w.lacks(frames, "turn.started", "call.started")
}
