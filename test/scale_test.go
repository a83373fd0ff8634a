package test

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"
)

// measured is a server whose memory can be read, on Linux.
type measured struct {
	*testing.B
	cmd     *exec.Cmd
	url     string
	startup time.Duration
}

func measure(b *testing.B, home, modelURL string) *measured {
	m := &measured{B: b, cmd: exec.Command(binary, "serve", "--no-auth", "--listen", "127.0.0.1:0", "--max-turns", "10000", "--model", "openai/m", "--base-url", modelURL)}
	m.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "BELAY_HOME=" + home + "/belay"}
	log, err := m.cmd.StderrPipe()
	m.cmd.Stdout = m.cmd.Stderr
	began := time.Now()
	if err != nil || m.cmd.Start() != nil {
		b.Fatal("the server did not start", err)
	}
	b.Cleanup(m.kill)
	for lines := bufio.NewScanner(log); m.url == "" && lines.Scan(); {
		m.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	m.call("GET", "/v1/sessions?limit=1", "")
	m.startup = time.Since(began)
	return m
}

func (m *measured) kill() {
	_ = m.cmd.Process.Kill()
	_ = m.cmd.Wait()
}

func (m *measured) call(method, path, body string) string {
	req, _ := http.NewRequest(method, m.url+path, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		m.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		m.Fatalf("%s: %s", path, text)
	}
	return string(text)
}

// megabytes returns the peak resident memory, after a pause in which the server finishes its work.
func (m *measured) megabytes() (kB float64) {
	time.Sleep(2 * time.Second)
	status, err := os.ReadFile(fmt.Sprint("/proc/", m.cmd.Process.Pid, "/status"))
	if err != nil {
		m.Skip(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &kB)
	return kB / 1000
}

// streaming is a model that sends one delta, and then ends or waits.
func streaming(b *testing.B, delta string, waiting *sync.WaitGroup) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
		if waiting == nil {
			fmt.Fprint(w, "data: [DONE]\n\n")
			return
		}
		_ = http.NewResponseController(w).Flush()
		waiting.Done()
		<-r.Context().Done()
	}))
	b.Cleanup(server.Close)
	return server.URL + "/v1"
}

func BenchmarkSessionsMidStream(b *testing.B) {
	const sessions = 5000
	for b.Loop() {
		var waiting sync.WaitGroup
		waiting.Add(sessions)
		m := measure(b, b.TempDir(), streaming(b, `{"content":"The reply has begun, "}`, &waiting))
		idle := m.megabytes()
		for i := range sessions {
			m.call("POST", "/v1/sessions", fmt.Sprintf(`{"id":"s%d"}`, i))
			m.call("POST", fmt.Sprintf("/v1/sessions/s%d/prompts", i), `{"text":"go"}`)
		}
		waiting.Wait()
		b.ReportMetric((m.megabytes()-idle)/sessions, "MB/session")
		m.kill()
	}
}

// BenchmarkParkedSessions parks one session, and copies its rows to make the rest.
func BenchmarkParkedSessions(b *testing.B) {
	home := b.TempDir()
	model := streaming(b, `{"tool_calls":[{"id":"c","function":{"name":"bash","arguments":"{\"command\":\"touch a\"}"}}]}`, nil)
	m := measure(b, home, model)
	m.call("POST", "/v1/sessions", `{"id":"s","approve":"ask"}`)
	m.call("POST", "/v1/sessions/s/prompts", `{"text":"go"}`)
	for !strings.Contains(m.call("GET", "/v1/sessions", ""), `"parked"`) {
		time.Sleep(10 * time.Millisecond)
	}
	m.kill()
	one := measure(b, home, model)
	base := one.megabytes()
	one.kill()

	db, err := sql.Open("sqlite", home+"/belay/belay.db")
	if err == nil {
		_, err = db.Exec(`CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS (SELECT 100001 UNION ALL SELECT i + 1 FROM n LIMIT 99999) SELECT i FROM n;
			INSERT INTO events SELECT 's' || i, seq, time, type, version, crc, data FROM n CROSS JOIN events WHERE session = 's';
			INSERT INTO approvals SELECT id || i, 's' || i, requested, resolved, time FROM n CROSS JOIN approvals WHERE session = 's';
			INSERT INTO sessions SELECT 's' || i, status, title, dir, model, created, updated, parent, task, served, tokens, cost, place FROM n CROSS JOIN sessions WHERE id = 's'`)
		db.Close()
	}
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		many := measure(b, home, model)
		many.call("GET", "/v1/approvals", "")
		b.ReportMetric(many.megabytes()-base, "MB-added")
		b.ReportMetric((many.startup - one.startup).Seconds(), "s-added")
		many.kill()
	}
}
