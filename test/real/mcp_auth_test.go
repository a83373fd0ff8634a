//go:build real

package real_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// handOver is the client that the suite starts. It gives the scenario to the test, which drives belay, and exits as that says.
const handOver = `printf '%s\n%s' "$1" "${MCP_CONFORMANCE_CONTEXT:-null}" >scenario; exit "$(cat outcome)"`

// refusedScenarios are those in which a client must not get as far as a call.
const refusedScenarios = "scope-retry-limit resource-mismatch iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized metadata-issuer-mismatch"

// TestMCPConformanceOfAuth runs every auth scenario that each suite lists, through the binary alone.
func TestMCPConformanceOfAuth(t *testing.T) {
	for _, suite := range []string{"mcp", "mcp-next"} {
		bin := filepath.Join(installed(t, suite), "bin")
		list, err := nodeServer(t.Context(), t, bin, filepath.Join(bin, "conformance"), "list", "--client").Output()
		if err != nil || !bytes.Contains(list, []byte("- auth/")) {
			t.Fatalf("%v\n%s", err, list)
		}
		for line := range strings.Lines(string(list)) {
			words := strings.Fields(line) // such as "- auth/basic-cimd [2025-11-25,2026-07-28]"
			if len(words) != 3 || !strings.HasPrefix(words[1], "auth/") {
				continue
			}
			revisions := []string{""}
			if suite == "mcp-next" && strings.Contains(words[2], "2026-07-28") {
				revisions = strings.Split(strings.Trim(words[2], "[]"), ",")
				revisions = revisions[max(0, len(revisions)-2):]
			}
			for _, revision := range revisions {
				t.Run(strings.TrimSuffix(suite+"/"+words[1]+"/"+revision, "/"), func(t *testing.T) { runAuthScenario(t, bin, words[1], revision) })
			}
		}
	}
}

func runAuthScenario(t *testing.T, bin, scenario, revision string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "client"), []byte(handOver), 0o600); err != nil {
		t.Fatal(err)
	} else if err := exec.Command("mkfifo", filepath.Join(dir, "scenario"), filepath.Join(dir, "outcome")).Run(); err != nil {
		t.Fatal(err)
	}
	suite := nodeServer(ctx, t, bin, filepath.Join(bin, "conformance"), "client", "--command", "sh client", "--scenario", scenario, "--timeout", "200000")
	if revision != "" {
		suite.Args = append(suite.Args, "--spec-version", revision)
	}
	var report bytes.Buffer
	suite.Dir, suite.Stdout, suite.Stderr = dir, &report, &report
	if err := suite.Start(); err != nil {
		t.Fatal(err)
	}
	ended, given := make(chan error, 1), make(chan []byte, 1)
	go func() { ended <- suite.Wait() }()
	go func() {
		data, _ := os.ReadFile(filepath.Join(dir, "scenario")) // the suite's end reports a failure
		given <- data
	}()
	select {
	case err := <-ended:
		t.Fatalf("the suite started no client: %v\n%s", err, &report)
	case data := <-given:
		answer := func(code string) { _ = os.WriteFile(filepath.Join(dir, "outcome"), []byte(code), 0o600) }
		url, settings, _ := strings.Cut(string(data), "\n")
		name := strings.TrimPrefix(scenario, "auth/")
		worked := signInAndCall(t, map[string]any{"url": url, "oauth": oauthFor(t, name, settings)}, "test-tool", "{}") != ""
		answer(map[bool]string{true: "0", false: "1"}[worked])
		if want := !slices.Contains(strings.Fields(refusedScenarios), name); worked != want {
			t.Errorf("the call worked: %v, want %v", worked, want)
		}
	}
	if err := <-ended; err != nil || !strings.Contains(report.String(), "OVERALL: PASSED") || !strings.Contains(report.String(), "0 failed, 0 warnings") {
		t.Errorf("%v\n%s", err, &report)
	}
}

// oauthFor writes what a scenario gives its client as a person would in mcp.json.
func oauthFor(t *testing.T, scenario, settings string) map[string]any {
	var given map[string]string
	if err := json.Unmarshal([]byte(settings), &given); err != nil {
		t.Fatal(err)
	}
	oauth := map[string]any{"clientId": given["client_id"], "clientSecret": given["client_secret"], "privateKey": given["private_key_pem"], "issuer": given["issuer"]}
	switch {
	case scenario == "basic-cimd":
		oauth["clientMetadataUrl"] = "https://conformance-test.local/client-metadata.json" // which nothing fetches
	case strings.HasPrefix(scenario, "client-credentials"):
		oauth["grantType"] = "client_credentials"
	case strings.HasPrefix(scenario, "dpop"):
		oauth["dpop"] = true
	case given["idp_id_token"] != "":
		oauth["identityProvider"] = map[string]string{"tokenUrl": given["idp_token_endpoint"], "clientId": given["idp_client_id"], "idToken": given["idp_id_token"]}
	case given["valid_jwt"] != "":
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte(given["valid_jwt"]+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		oauth["assertionFile"] = file
	}
	return oauth
}

// signInAndCall is a person who runs a turn, and signs in whenever belay says to. It gives the result of the call, if that ever works.
func signInAndCall(t *testing.T, server map[string]any, tool, input string) string {
	const maxLogins = 2
	w := newWorkspace(t)
	w.trustServer(server)
	tool = "mcp__s__" + tool
	mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		hasCalled := slices.ContainsFunc(r.Messages, func(m modeltest.Message) bool { return m.Role == "tool" })
		if hasCalled || !slices.Contains(r.Tools, tool) {
			return modeltest.Reply{Text: "done"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: tool, Input: input}}}
	})
	for logins := 0; ; logins++ {
		said := w.belay("mcp").stdout
		if !bytes.Contains(said, []byte("needs login")) {
			turn := w.belay("run", "--model", "openai/mock", "--base-url", mock.URL, "--approve", "all", "--json", "go").wantCode(0)
			if results := turn.all("call.finished"); len(results) == 1 && results[0].Status == "ok" {
				return results[0].Output
			}
			said = turn.stdout
		}
		if logins == maxLogins || !bytes.Contains(said, []byte("belay mcp login s")) {
			return ""
		}
		w.login()
	}
}

// login runs 'belay mcp login s', and is the browser. The next turn shows whether it worked.
func (w workspace) login() {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	var printed, complaints strings.Builder
	cmd := exec.CommandContext(ctx, binary, "mcp", "login", "s")
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, w.env, &complaints
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		w.t.Fatal(err)
	}
	for lines := bufio.NewScanner(io.TeeReader(stdout, &printed)); lines.Scan(); {
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http://localhost:") {
			resp, err := (&http.Client{Transport: &http.Transport{}}).Get(address)
			if err != nil {
				w.t.Fatal(err)
			}
			_ = resp.Body.Close()
		}
	}
	err = cmd.Wait()
	w.t.Logf("belay mcp login: %v\n%s%s", err, &printed, &complaints)
}

func TestMCPTypeScriptExampleWithOAuth(t *testing.T) {
	dir := installed(t, "mcp")
	example := "lib/node_modules/@modelcontextprotocol/server-everything/node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/simpleStreamableHttp.js"
	server := nodeServer(t.Context(), t, filepath.Join(dir, "bin"), filepath.Join(dir, example), "--oauth", "--oauth-strict")
	port := startOnFreePorts(t, server, "MCP_PORT", "MCP_AUTH_PORT")
	if got := signInAndCall(t, map[string]any{"url": fmt.Sprintf("http://localhost:%d/mcp", port)}, "greet", `{"name": "Ada"}`); got != "Hello, Ada!" {
		t.Errorf("the call gave %q", got)
	}
}
