//go:build real

package real_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAgentaSDK(t *testing.T) {
	python := filepath.Join(installed(t, "agenta"), "bin", "python")
	for _, transport := range []string{"http", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			replies := []modeltest.Reply{
				{Calls: []modeltest.Call{{Tool: "balance", Input: `{}`}}},
				{Text: "Paying.", Calls: []modeltest.Call{{Tool: "pay", Input: `{"to":"x","sum":5}`}}},
				{Text: "Paid."},
				{Text: "Yes."},
			}
			mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply { return replies[min(r.N, len(replies)-1)] })
			callback, called := agentaCallback(t)
			// Without the second variable, importing the SDK downloads a list of prices.
			env := append(cleanEnv(t), "AGENTA_RUNNER_TOKEN=a-dummy-runner-token", "LITELLM_LOCAL_MODEL_COST_MAP=True")
			flags := []string{"--model", "openai/mock", "--base-url", mock.URL}
			runner := append([]string{binary, "runner"}, flags...)
			if transport == "http" {
				runner = []string{serveAgenta(t, env, flags)}
			}
			report := filepath.Join(t.TempDir(), "report.json")
			driver := exec.CommandContext(t.Context(), python, append([]string{"agenta_driver.py", report, callback}, runner...)...)
			driver.Env = env
			if out, err := driver.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}

			data, _ := os.ReadFile(report) // if it is missing, it does not decode
			var seen []string
			decode(t, data, &seen)
			if want := []string{"paused: Paying.", "user_approval: pay", "end_turn: Paid.", "end_turn: Yes."}; !slices.Equal(seen, want) {
				t.Errorf("the SDK saw %q, want %q", seen, want)
			}
			if len(called) != 2 || <-called != "bank.balance" || <-called != "bank.pay" {
				t.Error("the callback did not get bank.balance and then bank.pay, once each")
			}
			requests := mock.Requests()
			if last := string(requests[len(requests)-1].Body); !strings.Contains(last, "Pay the bill.") || !strings.Contains(last, "done by bank.pay") {
				t.Errorf("the last request lacks the stored history: %s", last)
			}
		})
	}
}

func agentaCallback(t *testing.T) (url string, called chan string) {
	called = make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Data struct{ Function struct{ Name string } }
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		called <- body.Data.Function.Name
		_, _ = fmt.Fprintf(w, `{"call":{"data":{"content":"done by %s"}}}`, body.Data.Function.Name)
	}))
	t.Cleanup(server.Close)
	return server.URL, called
}

func serveAgenta(t *testing.T, env, flags []string) (url string) {
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Env = env
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("belay never listened: %v", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
}
