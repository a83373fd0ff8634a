package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestServeChecksTokenHostAndOrigin(t *testing.T) {
	w := newWorld(t)
	w.env["BELAY_TOKEN"] = ""
	s := w.serveAPI("all", "--cors", "https://app.example", "--allow-host", "belay.example")
	path := filepath.Join(w.home, "token")
	info, err := os.Stat(path)
	w.must(err)
	w.equal("the token's mode", info.Mode().Perm(), os.FileMode(0o600))
	token := strings.TrimSpace(w.read(path))

	w.has(s.do(200, "GET /health", nil), `"protocol":`, `"status":"ok"`)
	s.do(200, "GET /openapi.json", nil)
	w.has(s.do(401, "GET /v1/sessions", nil), `"code":"unauthorized"`)
	s.do(401, "GET /metrics", nil, "Authorization", "")
	w.has(s.do(401, "POST /run", "{}"), `"ok":false`)
	s.do(200, "GET /v1/sessions", nil, "Authorization", "Bearer "+token)
	w.has(s.do(404, "GET /nowhere", nil, "X-Agenta-Runner-Token", token), `"ok":false`)

	s.do(403, "GET /health", nil, "Host", "other.example")
	s.do(200, "GET /health", nil, "Host", "belay.example:80")
	s.do(403, "POST /v1/sessions", nil, "Authorization", "Bearer "+token, "Origin", "https://other.example")
	preflight := s.open("OPTIONS /v1/sessions", nil, "Origin", "https://app.example", "Access-Control-Request-Method", "POST")
	w.equal("the preflight", preflight.Status+preflight.Header.Get("Access-Control-Allow-Origin"), "204 No Contenthttps://app.example")
	w.lacks(s.stderr.String(), token)
	s.kill()

	w.serveAPI("all").do(200, "GET /v1/sessions", nil, "Authorization", "Bearer "+token)
	open := w.serveAPI("all", "--no-auth")
	open.do(200, "GET /v1/sessions", nil)
	open.do(403, "GET /v1/sessions", nil, "Origin", "null")
}

func TestServeLimits(t *testing.T) {
	w := newWorld(t, hang("busy"))
	s := w.serveAPI("all", "--max-turns", "1", "--max-body", "1")
	s.create(args{})
	w.has(s.do(413, "POST /v1/sessions/s/prompts", args{"text": strings.Repeat("x", 1<<20)}), "too_large")
	w.has(s.do(400, "POST /run", strings.Repeat("[", 200)), "nested", `"ok":false`)
	for _, bad := range []any{"{", args{"unknown": "x"}, args{"id": "a/b"}, args{"agent": "x"}, args{"approve": "x"}, args{"max_steps": -1}} {
		w.has(s.do(400, "POST /v1/sessions", bad), `"code":"invalid"`)
	}
	s.do(409, "POST /v1/sessions", args{"id": "s"})
	s.do(400, "GET /v1/sessions?after=x", nil)
	s.do(404, "POST /v1/sessions/none/prompts", args{"text": "x"})
	s.do(404, "POST /v1/approvals/none", args{"decision": "allow"})

	s.prompt(`\"` + strings.Repeat("[", 200))
	s.do(201, "POST /v1/sessions", args{"id": "next"})
	refused := s.open("POST /v1/sessions/next/prompts", args{"text": "x"})
	w.equal("past the limit", refused.Status+refused.Header.Get("Retry-After"), "429 Too Many Requests1")
}

func TestServeKeepsRequestsInItsRoots(t *testing.T) {
	w := newWorld(t, calls(bash("touch made")), calls(bash("touch made")))
	outside := filepath.Join(w.root, "outside")
	w.must(os.Mkdir(outside, 0o700))
	w.must(os.Symlink(outside, w.path("link")))
	w.belay(3, "run", "--session", "far", "--dir", outside, "--approve", "ask", "go")
	far := w.approval()
	w.belay(3, "run", "--session", "loose", "--approve", "ask", "--allow", "write", "go")
	s := w.serveAPI("ask")
	s.create(args{"approve": "all"})
	w.has(s.do(200, "GET /v1/sessions/s", nil), `"approve":"ask"`)

	for _, dir := range []string{outside, "../outside", "link", "link/new", w.home} {
		s.do(403, "POST /v1/sessions", args{"dir": dir})
		s.do(403, "POST /v1/sessions/s/prompts", args{"text": "x", "settings": args{"dir": dir}})
		s.do(403, "POST /v1/sessions/s/fork", args{"dir": dir})
		s.do(403, "POST /v1/imports?dir="+dir, "bundle")
	}
	for _, route := range []string{"GET ", "DELETE ", "GET /log", "GET /events", "GET /diff", "POST /undo", "POST /export", "POST /resume", "POST /cancel"} {
		s.do(403, strings.Replace(route, " ", " /v1/sessions/far", 1), nil)
	}
	s.do(403, "POST /v1/approvals/"+far, args{"decision": "allow"})
	w.lacks(s.do(200, "GET /v1/sessions", nil)+s.do(200, "GET /v1/approvals", nil), `"far"`)
	w.has(s.do(403, "POST /v1/sessions/loose/prompts", args{"text": "x"}), "looser")
	s.do(403, "POST /v1/sessions/loose/resume", nil)
}

func TestServeKeepsItsKeyFromARequestsEndpoint(t *testing.T) {
	w := newWorld(t)
	theirs := modeltest.New(t, func(modeltest.Request) reply { return say("done") })
	s := w.serveAPI("all")
	s.create(args{"base_url": theirs.URL})
	f := s.follow("")
	s.prompt("go")
	f.until("turn.finished")
	s.do(400, "POST /v1/sessions/s/prompts", args{"text": "x", "settings": args{"kit": args{"endpoint": args{"key": "${OPENAI_API_KEY}"}}}})
	s.do(202, "POST /v1/sessions/s/prompts", args{"text": "x", "settings": args{"kit": args{"endpoint": args{"key": "their-own-dummy-key"}}}})
	f.until("turn.finished")

	w.equal("requests", len(theirs.Requests()), 2)
	w.equal("with no key", theirs.Requests()[0].Header.Get("Authorization"), "")
	w.equal("with theirs", theirs.Requests()[1].Header.Get("Authorization"), "Bearer their-own-dummy-key")
	w.lacks(s.do(200, "GET /v1/sessions/s/log", nil), "their-own-dummy-key")
}
