package test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// process is one run of belay.
type process struct {
	w              *world
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
	awaited        bool // The test has waited for the exit, and so has seen the output.
}

// output may be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type result struct{ stdout, stderr string }

// killed is the exit code of a process that died of a signal.
const killed = -1

// command prepares a process, whose cmd may be changed before it starts.
func (w *world) command(args ...string) *process {
	args = slices.Concat(w.wrap, []string{binary}, args)
	p := &process{w: w, cmd: exec.Command(args[0], args[1:]...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.dir, &p.stdout, &p.stderr
	for name, value := range w.env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	return p
}

func (w *world) start(args ...string) *process { return w.command(args...).start() }

// belay runs a command, which must exit with the code.
func (w *world) belay(code int, args ...string) result {
	w.Helper()
	return w.start(args...).wait(code)
}

// run gives the arguments of a turn in the session "s".
func run(approve string, rest ...string) []string {
	return append([]string{"run", "--session", "s", "--approve", approve}, rest...)
}

func (p *process) stdin(text string) *process {
	p.cmd.Stdin = strings.NewReader(text)
	return p
}

func (p *process) start() *process {
	p.w.Helper()
	p.w.must(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // The test checks the exit code.
	}()
	p.w.Cleanup(func() {
		p.kill()
		if p.w.Failed() && !p.awaited {
			p.w.Logf("%.200q was in the background\nstdout: %.4000s\nstderr: %.4000s", p.cmd.Args[1:], &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// exitCode waits for the process to exit.
func (p *process) exitCode() int {
	p.w.Helper()
	p.awaited = true
	select {
	case <-p.done:
	case <-time.After(patience):
		p.w.Fatalf("%.200q did not exit\nstdout: %.4000s\nstderr: %.4000s", p.cmd.Args[1:], &p.stdout, &p.stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

// wait requires the process to exit with one of the codes.
func (p *process) wait(codes ...int) result {
	p.w.Helper()
	if code := p.exitCode(); !slices.Contains(codes, code) {
		p.w.Fatalf("%.200q exited with %d, want %v\nstdout: %.4000s\nstderr: %.4000s", p.cmd.Args[1:], code, codes, &p.stdout, &p.stderr)
	}
	return result{p.stdout.String(), p.stderr.String()}
}

// kill sends SIGKILL to belay alone, and not to its group.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // The process may have exited.
	<-p.done
}

// shows waits for text on stdout.
func (p *process) shows(text string) *process {
	p.w.Helper()
	if !eventually(func() bool { return strings.Contains(p.stdout.String(), text) }) {
		p.w.Fatalf("%q never came\nstdout: %s\nstderr: %s", text, &p.stdout, &p.stderr)
	}
	return p
}

// processes lists the command lines of the processes that inherited this world's environment.
// They cannot report their own IDs, which differ inside a PID namespace.
func (w *world) processes() (found []string) {
	mark := "BELAY_HOME=" + w.home
	if runtime.GOOS != "linux" {
		out, err := exec.Command("ps", "-axEww", "-o", "command").Output()
		w.must(err)
		return slices.DeleteFunc(strings.Split(string(out), "\n"), func(line string) bool { return !strings.Contains(line, mark) })
	}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// The environment is read only for belay and for processes that work in this world's folder.
		if cwd, _ := os.Readlink(dir + "/cwd"); !strings.HasPrefix(cwd, w.root) && !isBelay(dir) {
			continue
		}
		if env, _ := os.ReadFile(dir + "/environ"); bytes.Contains(env, []byte(mark)) {
			args, _ := os.ReadFile(dir + "/cmdline")
			found = append(found, strings.ReplaceAll(string(args), "\x00", " "))
		}
	}
	return found
}

func isBelay(proc string) bool {
	exe, _ := os.Readlink(proc + "/exe")
	return exe == binary
}

func (w *world) awaitNoProcesses() {
	w.Helper()
	if !eventually(func() bool { return len(w.processes()) == 0 }) {
		w.Errorf("processes outlived belay: %q", w.processes())
	}
}
