package kit_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

func parse(t *testing.T, text string) kit.Kit {
	t.Helper()
	k, err := kit.Parse(json.RawMessage(text))
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestAgentasPermissionCases(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/reference/agenta-golden/b-v0.113.0/permission_decisions.json")
	if dir := os.Getenv("AGENTA_GOLDEN"); dir != "" {
		data, err = os.ReadFile(dir + "/b-v0.113.0/permission_decisions.json")
	} else if err != nil {
		t.Skip("Agenta's fixtures are absent; name their folder in AGENTA_GOLDEN")
	}
	var golden struct {
		Cases []struct {
			Name string
			Gate struct {
				ToolName, SpecPermission, ServerPermission string
				ReadOnlyHint                               bool
				Args                                       json.RawMessage
			}
			Plan     kit.Permissions
			Expected struct{ Effective string }
		}
	}
	if err != nil || json.Unmarshal(data, &golden) != nil || len(golden.Cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range golden.Cases {
		call := kit.Call{Tool: strings.ToLower(c.Gate.ToolName), Input: c.Gate.Args, ReadOnly: c.Gate.ReadOnlyHint}
		if c.Gate.ServerPermission != "" {
			call.Tool, c.Plan.Servers = "mcp__s__"+call.Tool, map[string]string{"s": c.Gate.ServerPermission}
			for i := range c.Plan.Rules {
				c.Plan.Rules[i].Pattern = "mcp__s__" + c.Plan.Rules[i].Pattern
			}
		}
		if c.Gate.SpecPermission != "" {
			c.Plan.Tools = map[string]string{call.Tool: c.Gate.SpecPermission}
		}
		if got := c.Plan.Verdict(call); got != c.Expected.Effective {
			t.Errorf("%s: got %s, want %s", c.Name, got, c.Expected.Effective)
		}
	}
}

func TestRules(t *testing.T) {
	for _, c := range []struct{ pattern, tool, input, want string }{
		{"Ls", "glob", `{}`, kit.Deny},
		{"Find", "glob", `{}`, kit.Deny},
		{"Fetch", "fetch", `{}`, kit.Allow},
		{"Bash(rm:*)", "bash", `{"note":"x","command":"rm a"}`, kit.Deny},
		{"Bash(rm:*)", "bash", `{"command":"ls","command":"rm a"}`, kit.Deny},
		{"Bash(rm:*)", "bash", `{"command":"ls"}`, kit.Allow},
		{"Write(src/:*)", "write", `{"content":"x","path":"src/a"}`, kit.Deny},
		{"fetch(a:*)", "fetch", `{"n":1,"z":"ab","b":"c"}`, kit.Deny},
		{"fetch(a:*)", "other", `{"z":"ab"}`, kit.Allow},
	} {
		p := kit.Permissions{Rules: []kit.Rule{{Pattern: c.pattern, Permission: kit.Deny}}}
		if got := p.Verdict(kit.Call{Tool: c.tool, Input: json.RawMessage(c.input)}); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestCheck(t *testing.T) {
	tool := func(fields string) string { return `{"tools":[{"name":"t",` + fields + `}]}` }
	direct := func(path string) string {
		return tool(`"kind":"callback","url":"http://127.0.0.1/api/tools/call","direct":{"method":"GET","path":"` + path + `"}`)
	}
	files := func(list string) string { return `{"skills":[{"name":"s","files":[` + list + `]}]}` }
	for _, c := range [][2]string{
		{`{"builtins":["reed"]}`, "not a built-in"},
		{`{"tools":[{"name":"a b","kind":"client"}]}`, "its name"},
		{`{"tools":[{"name":"mcp__a__b","kind":"client"}]}`, "its name"},
		{`{"tools":[{"name":"a","kind":"client"},{"name":"a","kind":"client"}]}`, "another has"},
		{tool(`"kind":"magic"`), "its kind"},
		{tool(`"kind":"client","schema":{"type":"string"}`), "schema"},
		{tool(`"kind":"client","schema":[]`), "schema"},
		{tool(`"kind":"client","timeout_ms":-1`), "timeout"},
		{tool(`"kind":"callback","url":"file:///a"`), "http://"},
		{tool(`"kind":"callback","url":"http://127.0.0.1","headers":{"A":"b\nc"}`), "character"},
		{tool(`"kind":"callback","url":"http://127.0.0.1","bindings":{"a":"b"}`), "$ctx."},
		{tool(`"kind":"code","code":"x","runtime":"ruby"`), "runtime"},
		{tool(`"kind":"code","code":"x","env":{"A":"${B}"}`), "${B}"},
		{direct("//127.0.0.2/api"), "one /"},
		{direct("/api/%2e%2e/admin"), "dots"},
		{direct("/admin"), "under /api"},
		{files(`{"path":"../a"}`), "inside"},
		{files(`{"path":"/a"}`), "inside"},
		{files(`{"path":"a"},{"path":"a/b"}`), "also a file"},
		{`{"mcp_servers":{"a":{"command":"${PATH}"}}}`, "PATH is not set"},
		{`{"mcp_servers":{"a__b":{"command":"x"}}}`, "its name"},
		{`{"endpoint":{"key":"${KEY}"}}`, "${KEY}"},
		{`{"permissions":{"default":"maybe"}}`, "maybe"},
		{`{"permissions":{"rules":[{"pattern":"Bash(rm *)","permission":"deny"}]}}`, "prefix:*"},
		{`{"system":"` + strings.Repeat("x", 1<<20+1) + `"}`, "limit"},
	} {
		if err := parse(t, c[0]).Check(); !errors.Is(err, session.ErrInvalid) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200s: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestConceal(t *testing.T) {
	const text = `{"endpoint":{"key":"hush-1","headers":{"X-A":"hush-2","X_A":"hush-3","Accept":"application/json"}},
		"tools":[{"name":"t","kind":"code","code":"x","env":{"A":"hush-4","B":"Bearer ${GIVEN}"}}],
		"mcp_servers":{"a":{"command":"x","args":["${ARG}"],"Env":{"A":"hush-5","N":1}},"b":{"url":"http://127.0.0.1","headers":{"A":"hush-6"}}}}`
	conceal := func(text string) (kit.Kit, string, map[string]string) {
		k, secrets := parse(t, text), map[string]string{"GIVEN": "g", "ARG": "a", "UNUSED": "u"}
		k.Conceal(secrets)
		stored, _ := json.Marshal(k)
		return k, string(stored), secrets
	}
	k, stored, secrets := conceal(text)
	if err := k.Check(); err != nil || strings.Contains(stored, "hush") || len(k.Secrets) != 8 || k.Endpoint.Headers["Accept"] != "application/json" {
		t.Errorf("%v in %s", err, stored)
	}
	if got := kit.FillAll(k.Tools[0].Env, secrets); !maps.Equal(got, map[string]string{"A": "hush-4", "B": "Bearer g"}) {
		t.Errorf("filled in: %v", got)
	}
	for _, same := range []string{stored, strings.ReplaceAll(text, "hush", "rotated")} {
		if _, again, _ := conceal(same); again != stored {
			t.Errorf("got %s\nwant %s", again, stored)
		}
	}
}

func TestConcealedServersGetTheirSecretsBack(t *testing.T) {
	const address = "http://u:hush-1@127.0.0.1/s/hush0123456789abcdef/mcp?v=1&api_key=hush%2B2"
	k, secrets := parse(t, `{"mcp_servers":{"a":{"command":"x","args":["--token","hush-3","-v","--header","X-Key: hush-4","last"]},"b":{"url":"`+address+`"}}}`), map[string]string{}
	k.Conceal(secrets)
	stored, _ := json.Marshal(k)
	servers, err := k.ParseServers(secrets, "/")
	if err != nil || strings.Contains(string(stored), "hush") || len(kit.Masked(secrets)) != 5 {
		t.Fatalf("%v in %s", err, stored)
	}
	if got := strings.Join(servers[0].Command, " "); got != "x --token hush-3 -v --header X-Key: hush-4 last" || servers[1].URL != address {
		t.Errorf("got %s and %s", got, servers[1].URL)
	}
}
