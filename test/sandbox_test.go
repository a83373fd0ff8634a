package test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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
	w.belay(0, run("all", "again")...) // Nothing asks, and the sandbox holds.
	w.equal("statuses", w.checkedLog().statuses(), "error, ok, error, denied")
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

// refuseNamespaces has belay run in a user namespace in which no further ones may be made, unless that is so already.
func refuseNamespaces(w *world) {
	if !local.HasNamespaces() {
		return
	}
	w.wrap = []string{"unshare", "--user", "--map-root-user", "sh", "-c", `echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"`, "sh"}
	if exec.Command(w.wrap[0], append(w.wrap[1:], "true")...).Run() != nil {
		w.Skip("this needs unshare and user namespaces")
	}
}

func TestSandboxWithoutNamespacesConfinesAndUndoes(t *testing.T) {
	needSandbox(t)
	if runtime.GOOS != "linux" {
		t.Skip("this is about Linux")
	}
	w := newWorld(t, calls(write("run.sh", "echo new > a; echo out > ../outside; cat ../.ssh/key; ls ../home/*; true"), bash("sh run.sh")), say("done"))
	refuseNamespaces(w)
	w.write("a", "old")
	w.write("../.ssh/key", "private words")
	w.write("../outside", "mine")

	stderr := w.belay(0, "run", "--session", "s", "go").stderr
	w.has(stderr, "approve auto", "sandbox os")
	w.lacks(stderr, "warning")
	w.equal("inside", w.read("a"), "new\n")
	w.equal("outside", w.read("../outside"), "mine")
	w.has(w.seen(), "outside was refused", "read_paths")
	w.lacks(w.seen(), "private words")
	w.belay(0, "undo", "s")
	w.equal("undone", w.read("a"), "old")

	report := w.belay(0, "doctor").stdout
	w.has(report, "no namespaces", "(Landlock)", "stops accidents")
	w.lacks(report, "NO ")
}

// A belay that a confined command starts has no namespaces, and cannot have a supervisor either.
func TestSandboxThatIsMissingFailsDoctorUnlessNoneWasChosen(t *testing.T) {
	needSandbox(t)
	if runtime.GOOS != "linux" {
		t.Skip("this is about Linux")
	}
	w := newWorld(t, calls(bash("sh inner.sh")), say("done"))
	w.must(os.Link(binary, w.path("belay")))
	w.write("inner.sh", `export BELAY_HOME=$TMPDIR/inner
		./belay doctor; echo "by default: $?"
		./belay doctor --sandbox none >/dev/null; echo "if chosen: $?"
		./belay run --model openai/m --sandbox os go; echo "if demanded: $?"`)
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "approve ask", "your rights", "by default: 1", "if chosen: 0", "sandbox is not available", "if demanded: 2")
}

func TestSandboxGivesCommandsAndFileToolsOneTmp(t *testing.T) {
	needSandbox(t)
	if runtime.GOOS != "linux" {
		t.Skip("commands cannot write to /tmp on macOS")
	}
	name := "/tmp/belay-" + rand.Text()
	t.Cleanup(func() { _, _ = os.Remove(name+".sh"), os.Remove(name+".log") })
	w := newWorld(t, calls(write(name+".sh", "echo $((6*7)) is the result")), calls(bash("sh "+name+".sh > "+name+".log")),
		calls(read(name+".log")), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.log("s").statuses(), "ok, ok, ok")
	w.has(w.seen(), "42 is the result")
}

func TestSandboxKeepsTemporaryFilesWhileATurnIsParked(t *testing.T) {
	needSandbox(t)
	const prepare = `mkdir $TMPDIR/d; echo 'echo $((6*7))' > $TMPDIR/d/run; chmod +x $TMPDIR/d/run; ln -s $TMPDIR/d/run link`
	wide := use("bash", args{"command": "./link > ../shared/out", "write_paths": []string{"../shared"}})
	w := newWorld(t, calls(bash(prepare)), calls(wide), say("done"), calls(bash("./link")), say("done"))
	w.write("../shared/out", "")
	w.belay(3, run("auto", "go")...)
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("the result", w.read("../shared/out"), "42\n")
	w.belay(0, run("auto", "again")...) // They last for one turn.
	w.equal("statuses", w.log("s").statuses(), "ok, ok, error")
}

func TestSandboxKeepsAnEditToAPackageOutOfTheStoreThatItIsLinkedTo(t *testing.T) {
	needSandbox(t)
	if runtime.GOOS != "linux" {
		t.Skip("macOS does not let belay see a write")
	}
	w := newWorld(t, calls(bash("echo patched >> node_modules/a/index.js")), say("done"))
	w.write("../store/file", "code\n")
	w.sh("git init -q .; echo node_modules > .gitignore; mkdir -p node_modules/a; ln ../store/file node_modules/a/index.js")
	w.belay(0, run("auto", "go")...)
	w.equal("the package", w.read("node_modules/a/index.js"), "code\npatched\n")
	w.equal("the store", w.read("../store/file"), "code\n")
	w.belay(0, "undo", "s")
	w.equal("undone", w.read("node_modules/a/index.js"), "code\n")
}

func TestSandboxSaysHowToAskForWhatItRefusedEvenOnSuccess(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(bash("sh run.sh")), say("done"))
	w.write("run.sh", "cat ../.aws/key; (echo x > ../shared/log) 2>/dev/null; true")
	w.write("../.aws/key", "private words")
	w.write("../shared/log", "")
	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.log("s").statuses(), "ok")
	w.has(w.seen(), ".aws/key was refused", "read_paths")
	if runtime.GOOS == "linux" {
		w.has(w.seen(), "shared/log was refused", "write_paths")
	}
}
