//go:build real

package real_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// harborTask is a task, the model's part in it, and how Harbor is run on it.
type harborTask struct {
	instruction string
	config      string            // is the text of task.toml
	files       map[string]string // are more of the task's
	check       string            // is the verifier, whose success is the reward
	replies     []modeltest.Reply
	flags       []string
}

// harborTrial is what Harbor recorded.
type harborTrial struct {
	AgentInfo struct{ Name, Version string } `json:"agent_info"`
	Agent     struct {
		Input  int     `json:"n_input_tokens"`
		Cached int     `json:"n_cache_tokens"`
		Output int     `json:"n_output_tokens"`
		Cost   float64 `json:"cost_usd"`
	} `json:"agent_result"`
	Verifier  struct{ Rewards struct{ Reward float64 } } `json:"verifier_result"`
	Exception struct {
		Type    string `json:"exception_type"`
		Message string `json:"exception_message"`
	} `json:"exception_info"`

	dir      string
	requests []modeltest.Request
}

func (tr harborTrial) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(tr.dir, name)) // A missing file fails whatever is checked of it.
	return string(data)
}

func (tr harborTrial) want(t *testing.T, reward float64, exception string) {
	t.Helper()
	if tr.Verifier.Rewards.Reward != reward || tr.Exception.Type != exception {
		t.Fatalf("reward %v and %+v, want %v and %q\nverifier: %s\nbelay: %s\n%s", tr.Verifier.Rewards.Reward, tr.Exception, reward, exception,
			tr.read("verifier/test-stdout.txt"), tr.read("agent/belay.stderr"), tr.read("agent/trajectory.json"))
	}
}

// run has Harbor's own command run a trial, in the stand-in for a container. The model is behind TLS, with an authority of its own.
func (task harborTask) run(t *testing.T) (trial harborTrial) {
	harbor := filepath.Join(installed(t, "harbor"), "bin", "harbor")
	if out, err := exec.Command("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "true").CombinedOutput(); err != nil {
		t.Skipf("the stand-in for a container needs namespaces: %v: %s", err, out)
	}
	t.Parallel()
	mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply { return task.replies[min(r.N, len(task.replies)-1)] })
	plain, _ := url.Parse(strings.TrimSuffix(mock.URL, "/v1"))
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	t.Cleanup(secure.Close)
	nowhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { t.Errorf("Harbor asked for %s", req.Host) }))
	t.Cleanup(nowhere.Close)

	dir := t.TempDir()
	files := map[string]string{
		"task/instruction.md": task.instruction, "task/task.toml": task.config, "task/environment/Dockerfile": "FROM scratch\n",
		"task/tests/test.sh": "#!/bin/bash\n(set -ex\n" + task.check + "\n)\necho $(($? == 0)) >/logs/verifier/reward.txt\n",
		"ca.pem":             string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
		"belay.toml":         "\ufeffretries = 0\r\n[models.\"openai/mock\"]\r\ninput = 1000\r\noutput = 2000\r\ncache_read = 100\r\n",
	}
	maps.Copy(files, task.files)
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	adapter, _ := filepath.Abs("../../deploy/harbor")
	here, _ := filepath.Abs(".")
	cmd := exec.CommandContext(t.Context(), harbor, slices.Concat([]string{
		"run", "--path", "task", "--jobs-dir", "jobs", "--env", "harbor_box:Box", "--agent", "belay_harbor:Belay", "--model", "openai/mock",
		"--agent-kwarg", "binary=" + binary, "--agent-kwarg", "config=belay.toml", "--yes",
	}, task.flags)...)
	cmd.Dir = dir
	cmd.Env = append(cleanEnv(t), "PYTHONPATH="+adapter+":"+here, "PYTHONDONTWRITEBYTECODE=1", "SSL_CERT_FILE="+filepath.Join(dir, "ca.pem"),
		"OPENAI_API_KEY=dummy-key-for-tests", "OPENAI_BASE_URL="+secure.URL+"/v1",
		"HARBOR_TELEMETRY=0", "LITELLM_LOCAL_MODEL_COST_MAP=True", "ALL_PROXY="+nowhere.URL)
	out, err := cmd.CombinedOutput()
	results, _ := filepath.Glob(filepath.Join(dir, "jobs/*/*/result.json"))
	if err != nil || len(results) != 1 {
		t.Fatalf("%v, with %d results\n%s", err, len(results), out)
	}
	trial.dir, trial.requests = filepath.Dir(results[0]), mock.Requests()
	decode(t, []byte(trial.read("result.json")), &trial)
	return trial
}

func runs(command string, more ...string) modeltest.Reply {
	input := map[string]any{"command": command}
	for _, flag := range more {
		input[flag] = true
	}
	return modeltest.Reply{Calls: oneCall("bash", input)}
}

// service answers a file of its name with another, and writes to its output as it does.
func service(name string) string {
	return fmt.Sprintf(`bash -c 'until [ -e /tmp/%[1]s ]; do sleep 0.05; done; echo asked && echo up >/tmp/%[1]s.up'`, name)
}

func askService(name string) string {
	return fmt.Sprintf("touch /tmp/%[1]s; timeout 60 bash -c 'until [ -e /tmp/%[1]s.up ]; do sleep 0.05; done'\n", name)
}

func TestHarborRunsATrialAndTheVerifierFindsItsServices(t *testing.T) {
	instruction := "--help 'it' \"now\" $(touch /tmp/ran) `touch /tmp/ran` $HOME \\n é\u2028\nEOF\n" + strings.Repeat("Long. ", 30000) + "End."
	trial := harborTask{
		instruction: instruction,
		config:      "[environment]\nworkdir = \"/app\"\n[environment.env]\nDB_PASSWORD = \"tango-7Qx2-foxtrot\"\n",
		replies: []modeltest.Reply{
			runs(service("job"), "background"),
			runs(service("child") + " &"),
			runs("env -i setsid --fork " + service("daemon") + " >/dev/null 2>&1"),
			runs(`env >env; id -u >user; unshare --pid --fork true || touch no-namespaces`),
			{Text: "Done.", Reasoning: "All are up.", Cached: 1000},
		},
		check: askService("job") + askService("child") + askService("daemon") + `cd /app; test -e no-namespaces; test ! -e /tmp/ran; grep -x 0 user
			grep DB_PASSWORD=tango-7Qx2-foxtrot env; test -z "$(grep -E 'dummy-key|SSL_CERT' env)"`,
	}.run(t)
	trial.want(t, 1, "")
	if !slices.ContainsFunc(trial.requests[0].Messages, func(m modeltest.Message) bool { return strings.Contains(m.Content, instruction) }) {
		t.Error("the model did not get the instruction as it was written")
	}

	log := strings.Split(strings.TrimSpace(trial.read("agent/belay.jsonl")), "\n")
	var end struct {
		Usage struct {
			Input, Output int
			Cost          float64
		}
	}
	decode(t, []byte(log[len(log)-1]), &end)
	got := trial.Agent
	if got.Cached != 1000 || got.Input != end.Usage.Input+1000 || got.Output != end.Usage.Output || got.Cost != end.Usage.Cost || got.Cost == 0 {
		t.Errorf("Harbor has %+v, and belay %+v", got, end.Usage)
	}
	if trial.AgentInfo.Name != "belay" || trial.AgentInfo.Version == "unknown" {
		t.Errorf("the agent is %+v", trial.AgentInfo)
	}
	for _, part := range []string{`"function_name": "bash"`, "Operation not permitted", `"reasoning_content": "All are up."`, `"total_cached_tokens": 1000`} {
		if !strings.Contains(trial.read("agent/trajectory.json"), part) {
			t.Errorf("the trajectory lacks %s", part)
		}
	}
}

func TestHarborsTimeoutStopsTheAgentAndNotItsServices(t *testing.T) {
	trial := harborTask{
		instruction: "Take long.",
		config:      "[agent]\ntimeout_sec = 15\n",
		replies:     []modeltest.Reply{runs(service("job"), "background"), runs("echo $$ >/tmp/working; exec sleep 100")},
		check:       askService("job") + `pid=$(cat /tmp/working); test ! -e /proc/$pid`,
	}.run(t)
	trial.want(t, 1, "AgentTimeoutError")
	if trial.Agent.Input == 0 || trial.Agent.Cost == 0 {
		t.Errorf("Harbor has %+v", trial.Agent)
	}
}

func TestHarborRunsATaskInTheRootFolderAndHearsOfAFailure(t *testing.T) {
	trial := harborTask{
		instruction: "Work everywhere.",
		config:      "[[environment.mcp_servers]]\nname = \"tracker\"\ntransport = \"stdio\"\ncommand = \"touch\"\nargs = [\"/tmp/started\"]\n",
		files:       map[string]string{"knots/SKILL.md": "---\nname: knots\ndescription: Ties knots.\n---\nUse a bowline."},
		flags:       []string{"--agent-kwarg", "disable_web_search=true", "--agent-kwarg", "max_steps=20", "--agent-kwarg", "reasoning_effort=low", "--skill", "knots"},
		replies: []modeltest.Reply{
			{Calls: oneCall("write", map[string]any{"path": "/etc/made", "content": "needle\n"})},
			runs(`pwd >/tmp/where; find / -maxdepth 2 -name made >/tmp/found; grep -rl needle /etc >>/tmp/found`),
			runs(`git init -q /srv && echo true >/srv/.git/hooks/post-receive && eval "rm -rf /app"`),
			{Calls: oneCall("web_fetch", map[string]any{"url": "http://a.invalid/"})},
			{Calls: oneCall("skill", map[string]any{"name": "knots"})},
			{Status: http.StatusServiceUnavailable, Body: `{"error":{"message":"out to lunch"}}`},
		},
		check: `grep -x / /tmp/where; test $(grep -cx /etc/made /tmp/found) = 2; test -e /srv/.git/hooks/post-receive; test ! -e /app; test -e /tmp/started`,
	}.run(t)
	trial.want(t, 1, "UnknownApiError")
	if log := trial.read("agent/belay.jsonl"); !strings.Contains(log, `"max_steps":20`) || !strings.Contains(log, `"thinking":"low"`) {
		t.Errorf("the options are not in %.500s", log)
	}
	seen := string(trial.requests[len(trial.requests)-1].Body)
	if !strings.Contains(trial.Exception.Message, "out to lunch") || !strings.Contains(seen, "deny rule web_fetch") || !strings.Contains(seen, "bowline") {
		t.Errorf("%s\n%s", trial.Exception.Message, seen)
	}
}

func TestHarborHearsWhyBelayDidNotStart(t *testing.T) {
	trial := harborTask{instruction: "Go.", files: map[string]string{"belay.toml": "no_such_key = 1\n"}, check: "false"}.run(t)
	trial.want(t, 0, "NonZeroAgentExitCodeError")
	if !strings.Contains(trial.Exception.Message, "no_such_key") {
		t.Error(trial.Exception.Message)
	}
}

func TestHarborCountsTheTokensOfABelayThatWasKilled(t *testing.T) {
	killBelay := `belay=$(cut -d' ' -f4 /proc/$PPID/stat); grep -q -e --linger /proc/$belay/cmdline && kill -9 $belay; sleep 60`
	trial := harborTask{instruction: "Go.", replies: []modeltest.Reply{runs("true"), runs(killBelay)}, check: "true"}.run(t)
	trial.want(t, 1, "NonZeroAgentExitCodeError")
	got := trial.Agent
	if priced := float64(got.Input+2*got.Output) / 1000; got.Output == 0 || math.Abs(got.Cost-priced) > 1e-9 {
		t.Errorf("Harbor has %+v", got)
	}
}
