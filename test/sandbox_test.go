package test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
)

// The sandbox's own package tests each promise. These test that a run gets them.

func needSandbox(t *testing.T) {
	if err := local.Available(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func TestByDefaultConfinedWorkRunsAndCredentialsAsk(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(write("run.sh", "mkdir build; echo in > build/a; echo out > ../outside; cat ../.ssh/key; ls ../home"), bash("sh run.sh")), calls(bash("cat ../.ssh/key")))
	w.write("../.ssh/key", "private words")
	w.write("../outside", "mine")
	w.has(w.belay(3, "run", "--session", "s", "go").stderr, "approve auto", "sandbox os")
	w.equal("inside", w.read("build/a"), "in\n")
	w.equal("outside", w.read("../outside"), "mine")
	w.lacks(w.seen(), "private words", "belay.db")
}

func TestAnAgentCannotApproveItself(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(write("a", "x")), calls(bash("sh try.sh"), read("../home/config.toml"), write("../home/config.toml", ""), write(".belay/config.toml", "")), say("done"))
	w.configure("# the user's\n")
	w.belay(3, "run", "--approve", "ask", "go")
	id := w.approval()
	w.must(os.Link(binary, w.path("belay")))
	w.write("try.sh", "./belay --version; ./belay approve "+id)

	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "belay version")
	w.equal("the approval", w.approval(), id)
	w.equal("statuses", w.log("s").statuses(), "error, denied, denied, denied")
}

func TestEachWideningIsAnApproval(t *testing.T) {
	needSandbox(t)
	var hits atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	wide := use("bash", args{"command": "bash try.sh", "host_ports": []int{port}, "write_paths": []string{"../shared"}})
	w := newWorld(t, calls(bash("bash try.sh"), wide, bash("bash try.sh")), say("done"), calls(wide), say("done"))
	w.write("../shared/log", "")
	w.write("try.sh", fmt.Sprintf(`echo x >> ../shared/log; exec 3<>/dev/tcp/127.0.0.1/%d && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3`, port))

	w.belay(3, run("auto", "go")...)
	for _, part := range []string{fmt.Sprint(port), filepath.Join(w.root, "shared")} {
		w.has(w.approvals()[0].Preview, part)
	}
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.belay(0, run("all", "again")...) // nothing asks, and the sandbox holds
	w.equal("statuses", w.settled().statuses(), "error, ok, error, denied")
	w.equal("requests", hits.Load(), int64(1))
	w.equal("writes", w.read("../shared/log"), "x\n")
}

func TestDoctorTriesEachPromise(t *testing.T) {
	needSandbox(t)
	w := newWorld(t)
	report := w.belay(0, "doctor").stdout
	w.lacks(report, "NO ")
	w.has(report, "approve auto", "sandbox")
	w.has(w.belay(0, "doctor", "--sandbox", "none").stdout, "approve ask", "NO ", "turned off")
}

func TestWithoutIsolation(t *testing.T) {
	// A user namespace of our own, in which no further namespaces may be made.
	wrap := []string{"unshare", "--user", "--map-root-user", "sh", "-c",
		`echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"`, "sh"}
	if runtime.GOOS != "linux" || exec.Command(wrap[0], append(wrap[1:], "true")...).Run() != nil {
		t.Skip("this needs unshare and user namespaces")
	}
	w := newWorld(t, calls(bash("touch a")))
	w.wrap = wrap
	w.has(w.belay(2, "run", "--sandbox", "os", "go").stderr, "sandbox is not available", "--sandbox none")
	stderr := w.belay(3, "run", "go").stderr
	w.has(stderr, "unconfined", "approve ask", "sandbox none")
	w.equal("warnings", strings.Count(stderr, "warning"), 1)
	w.has(w.belay(0, "doctor").stdout, "NO ", "your rights")
}
