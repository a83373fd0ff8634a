package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
)

// loggedIn gives a world a login for far.invalid, and a proxy that says whether a request had it.
func loggedIn(t *testing.T, replies ...reply) *world {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	} else if err := local.Available(); err != nil {
		t.Skip(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _, signed := req.BasicAuth()
		fmt.Fprintf(w, "%s has the login: %v\n", req.Host, signed)
	}))
	t.Cleanup(proxy.Close)
	w := newWorld(t, replies...)
	w.env["HTTP_PROXY"], w.env["PIP_INDEX_URL"] = proxy.URL, "http://me:tango@far.invalid/simple"
	w.configure(`allow = ["network(far.*)"]` + "\n" + `deny = ["network(no.invalid)"]`)
	return w
}

func TestHostRulesHoldAtTheProxy(t *testing.T) {
	w := loggedIn(t,
		calls(use("bash", args{"command": "curl -s far.invalid near.invalid"})),
		calls(use("bash", args{"command": "curl -s near.invalid no.invalid", "network": true})), say("done"))
	w.belay(3, run("auto", "--sandbox", "os", "go")...)
	w.has(w.seen(), "far.invalid has the login: true", `[Sandbox: a request to near.invalid was refused. To reach it, make a new call with hosts: ["near.invalid"]`)
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.has(w.seen(), "near.invalid has the login: false", "no.invalid was refused: network(no.invalid) matches the deny rule")
}

func TestAServerAddsNoLogin(t *testing.T) {
	w := loggedIn(t, calls(use("bash", args{"command": "curl -s far.invalid"})), say("done"))
	s := w.serveAPI("auto", "--sandbox", "os")
	s.create(args{})
	events := s.follow("")
	s.prompt("go")
	events.until("turn.finished")
	w.has(w.seen(), "far.invalid has the login: false")
}
