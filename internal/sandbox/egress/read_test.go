package egress

import (
	"encoding/json"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestKnownReads(t *testing.T) {
	const (
		asJSON = "|Content-Type: application/json; charset=utf-8|"
		asLFS  = "|Content-Type: application/vnd.git-lfs+json|"
		batch  = "POST /a.git/info/lfs/objects/batch" + asLFS
	)
	for want, requests := range map[bool][]string{
		true: {
			"GET /repos/a/b/pulls?state=open", "HEAD /a.tgz", "GET /a.git/info/refs?service=git-upload-pack",
			"GET /@acme%2fauth", "GET /api/npm/x/@acme/auth/-/auth-1.0.0.tgz", "GET /simple/token/", "GET /repos/a/b/contents/src/auth",
			"GET /acme/auth/info/refs?service=git-upload-pack", "GET /repos/acme/auth", "GET /api/v3/repos/acme/login",
			"GET /repos/o/r/branches/auth", "GET /repos/o/r/git/ref/heads/fix/login", "GET /repos/o/r/labels/auth", "GET /api/v4/projects/1/repository/tags/token",
			"GET /index/to/ke/token", "GET /api/npm/x/auth",
			"GET /graphql?query=%7Ba%7D",
			"POST /a.git/git-upload-pack|Content-Type: application/x-git-upload-pack-request|0000",
			"POST /npm/-/npm/v1/security/advisories/bulk" + asJSON + "{}",
			"POST /graphql" + asJSON + `{"query":"{a}","variables":{"x":"mutation"},"operationName":null}`,
			batch + `{"operation":"download","objects":[]}`,
		},
		false: {
			"PUT /a", "PATCH /a", "DELETE /a", "POST /a", "TRACE /a", "GET /a||a body",
			"GET /a.git/info/refs?service=git-receive-pack",
			"GET /a|X-HTTP-Method-Override: DELETE", "GET /a|X_Http_Method: PUT", "GET /a?x=1;_method=DELETE", "GET /a?%5Fmethod=PUT", "GET /a|Upgrade: websocket",
			"GET /token?scope=push", "GET /jwt/auth", "GET /v2/%74oken/", "GET /-/npm/v1/tokens", "GET /api/npm/x/auth/acme", "GET /api/security/apiKey",
			"GET /api/npm/auth", "GET /api/v1/users/me/tokens", "GET /api/v4/projects/1/access_tokens", "GET /repos/o/branches/keys/token",
			"GET /graphql?query=mutation%7Ba%7D", "GET /graphql?query=%7Ba%7D&query=mutation%7Ba%7D",
			"POST /a.git/git-receive-pack|Content-Type: application/x-git-upload-pack-request|0000",
			"POST /issues/git-upload-pack" + asJSON + "{}",
			"POST /repos/a/b/graphql" + asJSON + `{"query":"{a}"}`,
			"POST /graphql?query=mutation%7Ba%7D" + asJSON + `{"query":"{a}"}`,
			"POST /graphql|Content-Type: application/x-www-form-urlencoded|" + `{"query":"{a(b:\"&query=x\")}"}`,
			"POST /graphql" + asJSON + `{"query":"mutation{a}","query":"{a}"}`,
			"POST /graphql" + asJSON + `{"query":"{a}","Query":"mutation{a}"}`,
			"POST /graphql" + asJSON + `{"query":"{a}","id":"stored"}`,
			"POST /graphql" + asJSON + `[{"query":"{a}"}]`,
			batch + `{"operation":"upload"}`, batch + `{"Operation":"upload","operation":"download"}`,
		},
	} {
		for _, text := range requests {
			parts := append(strings.SplitN(text, "|", 3), "", "")
			method, target, _ := strings.Cut(parts[0], " ")
			req := httptest.NewRequest(method, target, nil)
			if name, value, ok := strings.Cut(parts[1], ": "); ok {
				req.Header.Set(name, value)
			}
			if isRead(req, []byte(parts[2]), true, false) != want {
				t.Errorf("%s: a read is not %v", text, want)
			}
		}
	}
	req := httptest.NewRequest("POST", "/graphql", nil)
	req.Header.Set("Content-Type", "application/json")
	if isRead(req, []byte(`{"query":"{a}"}`), false, false) {
		t.Error("the start of a long body passed for all of it")
	}
}

func TestGraphQLDocuments(t *testing.T) {
	for want, documents := range map[bool][]string{
		true: {
			"{a}", "\ufeffquery Q($a: [Int!] = [1, -2.5e+3], $b: In = {c: 1}) @x { a(b: $b) { ...F ... on T { c } } }\r\nfragment F on T { d }",
			`{ search(query: "mutation } \" {") { mutationRate } }`, "# A note.\n{ a(b: \"\"\" \\\"\"\" } \"\"\") }", "query mutation { mutation }",
		},
		false: {
			"", "mutation { a }", "subscription { a }", "{a} mutation { b }", "query Q($b: In = {c: 1}) { a } mutation{b}", "type T { a: Int }",
			"{a", "{a}}", "{a(]}", `{a(b: "c)}`, "{a(b: \"c\n\")}", "query", "{a} #\u2028mutation{b}", `{a(b: """ ") } mutation { c(d: " """)}`,
			"{a}\u00a0", `{ repository { tempCloneToken } }`,
		},
	} {
		for _, document := range documents {
			if onlyQueries(document) != want {
				t.Errorf("%q: only queries is not %v", document, want)
			}
		}
	}
}

// FuzzGraphQL requires that nothing put before a mutation makes a read of it.
func FuzzGraphQL(f *testing.F) {
	for _, before := range []string{"{a}", "#", `"""`, `{a(b:"`, "query Q"} {
		f.Add(before)
	}
	f.Fuzz(func(t *testing.T, before string) {
		body, _ := json.Marshal(map[string]string{"query": before + "\nmutation M { a }"})
		if onlyQueries(before) && isGraphQLRead(body) {
			t.Fatal("the mutation was missed")
		}
	})
}

func TestWhatSSHMayRun(t *testing.T) {
	s := newSite(t, true)
	c := s.command(sandbox.Access{SSHHosts: []string{"mine.invalid"}})
	judge := func(args ...string) (string, error) {
		asked, err := parseSSH(args)
		must(t, err)
		real, err := c.pass.sshArguments(t.Context(), asked)
		return strings.Join(real, " "), err
	}
	const fetch = "git-upload-pack 'acme/my app.git'"
	got, err := judge("-o", "ProxyCommand=id", "-oControlPath=/x", "-p", "2222", "git@mine.invalid", fetch)
	if err != nil || !strings.HasSuffix(got, "-p 2222 -l git -- mine.invalid "+fetch) || strings.Contains(got, "ProxyCommand") || strings.Contains(got, "/x") {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := judge("mine.invalid", "git-lfs-authenticate acme/app.git download"); err != nil {
		t.Error(err)
	}
	for _, args := range [][]string{
		{"other.invalid", fetch}, {"-oProxyCommand=id@mine.invalid", fetch}, {"$(id)@mine.invalid", fetch}, {"-p", "x", "mine.invalid", fetch},
		{"mine.invalid", "id"}, {"mine.invalid", fetch + "; id"}, {"mine.invalid", fetch + "\nid"}, {"mine.invalid", "git-upload-pack '--help'"},
		{"mine.invalid", `git-upload-pack 'a'\''; id; '\'''`},
	} {
		if got, err := judge(args...); err == nil {
			t.Errorf("%q runs ssh %s", args, got)
		}
	}
	close(c.exited)
	if _, err := c.pass.sshArguments(t.Context(), url.Values{"destination": {"mine.invalid"}, "command": {fetch}}); err == nil {
		t.Error("ssh outlasts the shell")
	}
}
