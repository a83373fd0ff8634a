package local_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// kitted is a fixture that runs requests as a server would.
type kitted struct {
	*fixture
	server, asked session.Settings
}

func setUpKit(t *testing.T, opts local.Options) *kitted {
	f := setUp(t, opts)
	f.dir, _ = filepath.EvalSymlinks(f.dir)
	return &kitted{fixture: f, server: session.Settings{Model: local.CustomModel("m"), Approve: "all"}}
}

// try runs a turn with a kit that is given as JSON, or with the session's own.
func (f *kitted) try(text string) (service.Result, error) {
	var k *kit.Kit
	if text != "" {
		parsed, err := kit.Parse(json.RawMessage(text))
		if err != nil {
			f.t.Fatal(err)
		}
		secrets := map[string]string{}
		k = &parsed
		k.Conceal(secrets)
		f.supply(secrets)
	}
	f.asked.Dir = f.dir
	s, err := f.admit(local.Host{Settings: settings.Of(f.server), Roots: []string{f.dir}}, "s", f.asked, k)
	if err != nil {
		return service.Result{}, err
	}
	return f.Run(f.t.Context(), service.Prompt{Session: "s", Text: "go", Settings: s}, ignore)
}

func (f *kitted) bring(text string) service.Result {
	f.t.Helper()
	result, err := f.try(text)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

// wantResults checks each call's "STATUS: OUTPUT" for a piece of text.
func (f *kitted) wantResults(want ...string) (got []string) {
	f.t.Helper()
	for _, c := range bodies[session.CallFinished](f.events()) {
		got = append(got, string(c.Status)+": "+c.Output)
	}
	if len(got) != len(want) {
		f.t.Fatalf("got %.500q, want %q", got, want)
	}
	for i := range got {
		if !strings.Contains(got[i], want[i]) {
			f.t.Errorf("call %d: got %.900q, want %q", i, got[i], want[i])
		}
	}
	return got
}

func (f *kitted) wantUnstored(secret string) {
	f.t.Helper()
	for _, root := range []string{f.opts.Home, f.dir} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
				f.t.Errorf("%s holds %s", path, secret)
			}
			return nil
		})
	}
}

func (f *kitted) offered() string {
	f.t.Helper()
	tools, err := f.Tools(f.t.Context(), "s")
	if err != nil {
		f.t.Fatal(err)
	}
	var names []string
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func TestKitShapesSubagentsToo(t *testing.T) {
	t.Parallel()
	replies := []belaytest.Reply{belaytest.Call("task", args{"prompt": "look"}), belaytest.Call("glob", args{"pattern": "*"}), belaytest.Say("seen"),
		belaytest.Call("skill", args{"name": "notes", "path": "bin/draft"}), belaytest.Call("skill", args{"name": "notes"}), belaytest.Say("done")}
	m := belaytest.Func(func(*model.Request) (next belaytest.Reply) {
		next, replies = replies[0], replies[1:]
		return next
	})
	f := setUpKit(t, local.Options{Model: m})
	f.bring(`{"system":"You are Pi.","instructions":"Be terse.","builtins":["ls","task"],"tools":[{"name":"bash","kind":"client"}],
		"permissions":{"rules":[{"pattern":"Find","permission":"deny"}]},
		"skills":[{"name":"notes","description":"Drafts\nnotes","body":"Run it.","files":[{"path":"./bin/draft","content":"echo hi","executable":true}]},
			{"name":"hidden","manual":true}]}`)
	loaded := f.wantResults("ok: seen", "ok: echo hi", "Run it.")[2]
	if info, err := os.Stat(strings.Split(strings.Split(loaded, "relative to ")[1], `"`)[1] + "/bin/draft"); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the skill's script cannot be run: %v", err)
	}
	for i, r := range m.Requests() {
		if !strings.HasPrefix(r.System, "You are Pi.") || !strings.Contains(r.System, "Be terse.") || !strings.Contains(r.System, "notes: Drafts notes") ||
			strings.Contains(r.System, "hidden") || len(r.Tools) > 4 || r.Tools[0].Name != "bash" || r.Tools[0].Description != "" {
			t.Errorf("request %d has %d tools and %q", i, len(r.Tools), r.System)
		}
	}
	if history, _ := json.Marshal(m.Requests()[2].Messages); !strings.Contains(string(history), "tool_not_allowed") {
		t.Errorf("the subagent was not refused: %s", history)
	}
	if got := f.offered(); got != "bash glob skill task" {
		t.Errorf("offered %s", got)
	}
}

func TestKitsThatAreRefused(t *testing.T) {
	t.Parallel()
	f := setUpKit(t, local.Options{Model: belaytest.Script(), Env: []string{"OPENAI_API_KEY=the-servers-own-key"}})
	for text, want := range map[string]string{
		`{"tools":[{"name":"task","kind":"client"}]}`:                                           "offers one of that name",
		`{"builtins":["nothing"]}`:                                                              "not a built-in",
		`{"instructions":"use the-servers-own-key"}`:                                            "holds a secret",
		`{"instructions":"use the-requests-own-key","endpoint":{"key":"the-requests-own-key"}}`: "holds a secret",
		`{"mcp_servers":{"a":{"command":"x","env":{"K":"${OPENAI_API_KEY}"}}}}`:                 "is not set",
	} {
		if _, err := f.try(text); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "own-key") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	f.wantUnstored("own-key")
}

func TestKitPermissionsOnlyTighten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ mode, permissions, want string }{
		{"all", `{"default":"allow"}`, "write:ok"},
		{"all", `{"default":"allow_reads"}`, ""}, // parked
		{"all", `{"tools":{"write":"deny"}}`, "write:denied"},
		{"all", `{"default":"ask","no_asking":true}`, "write:denied"},
		{"ask", `{"default":"allow"}`, ""},
		{"ask", `{"no_asking":true}`, "write:denied"},
		{"none", `{"default":"ask"}`, "write:denied"},
	} {
		f := setUpKit(t, local.Options{Model: belaytest.Script(belaytest.Call("write", args{"path": "a", "content": "x"}), belaytest.Say("done"))})
		f.server.Approve = c.mode
		if result := f.bring(`{"permissions":` + c.permissions + `}`); result.Parked != (c.want == "") {
			t.Errorf("%+v: got %+v", c, result)
		} else if result.Parked {
			f.answer(result.Approvals[0], session.Allow)
			f.resume()
			c.want = "write:ok"
		}
		if got := f.statuses(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestKitDenialOutlastsAGrant(t *testing.T) {
	t.Parallel()
	write, done := belaytest.Call("write", args{"path": "a", "content": "x"}), belaytest.Say("done")
	f := setUpKit(t, local.Options{Model: belaytest.Script(write, write, done, write, done)})
	f.server.Approve = "ask"
	f.answer(f.bring(`{}`).Approvals[0], session.AllowSession)
	f.resume()
	f.bring(`{"permissions":{"rules":[{"pattern":"Write","permission":"deny"}]}}`)
	if got := f.statuses(); got != "write:ok write:ok write:denied" {
		t.Errorf("got %s", got)
	}
}

func TestKitClientToolParks(t *testing.T) {
	t.Parallel()
	f := setUpKit(t, local.Options{Model: belaytest.Script(belaytest.Call("pick", args{}).Call("pick", args{"n": 2}).Call("shut", args{}), belaytest.Say("done"))})
	f.server.Approve, f.server.Deny = "ask", []string{"shut"}
	pending := f.bring(`{"tools":[{"name":"pick","kind":"client"},{"name":"shut","kind":"client"}]}`).Approvals
	if len(pending) != 2 || pending[0].Kind != session.KindTool {
		t.Fatalf("pending: %+v", pending)
	}
	for i, decision := range []session.Decision{session.Allow, session.Deny} {
		if _, err := f.Answer(t.Context(), session.Answer{Approval: pending[i].Approval, Decision: decision, Reason: "blue", By: "test"}); err != nil {
			t.Fatal(err)
		}
	}
	f.resume()
	f.wantResults("ok: blue", "error: blue", "denied: tool_not_allowed")
}
