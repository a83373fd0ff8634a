package test

import (
	"syscall"
	"testing"
	"time"
)

func TestTheModelIsToldWhichLimitStoppedACommand(t *testing.T) {
	for name, c := range map[string]struct{ sandbox, script, told string }{
		"memory":               {"os", "dd if=/dev/zero bs=300M count=1 | sleep 1000", "memory limit of 128 MiB"},
		"processes":            {"os", "for i in $(seq 60); do sleep 1000 & done", "limit of 40 processes"},
		"tmp":                  {"os", `head -c 20M /dev/zero >"$TMPDIR/big"; true`, "limit of 8 MiB"},
		"memory unconfined":    {"none", "dd if=/dev/zero bs=300M count=1 | sleep 1000", "memory limit of 128 MiB"},
		"processes unconfined": {"none", "for i in $(seq 60); do sleep 1000 & done", "limit of 40 processes"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.sandbox == "os" {
				needSandbox(t)
			}
			w := newWorld(t, calls(bash(c.script)), say("done"))
			w.configure("[limits]\nmemory = \"128MiB\"\nprocesses = 40\ntmp = \"8MiB\"\n")
			w.belay(0, run("all", "--sandbox", c.sandbox, "go")...)
			w.has(w.seen(), "[Sandbox: ", c.told, "[limits] in config.toml")
		})
	}
}

func TestDoctorGivesTheLimits(t *testing.T) {
	needSandbox(t)
	w := newWorld(t)
	w.configure("[limits]\nmemory = \"4GiB\"\nprocesses = \"none\"\ntmp = \"1GiB\"\n")
	w.has(w.belay(0, "doctor").stdout, "limits", "memory 4 GiB (", "no limit on processes", "tmp 1 GiB (")
	w.has(w.belay(0, "doctor", "--sandbox", "none").stdout, "limits", "memory 4 GiB (", "no limit on tmp")
}

func TestTimeForWhichBelayIsStoppedIsNotACommands(t *testing.T) {
	// The script uses only the shell's own commands, so that it needs next to none of its time.
	const script = "echo >began; until [ -e go ]; do :; done; echo finished"
	for name, c := range map[string]struct {
		config string
		call   reply
	}{
		"a command": {"", calls(use("bash", args{"command": script, "timeout": 2}))},
		"a hook":    {"[[hooks]]\non = 'after_call'\ntimeout = '2s'\ncommand = '" + script + "'\n", calls(bash("true"))},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.call, say("done"))
			w.configure(c.config)
			p := w.start(run("all", "go")...)
			w.await("the script to begin", func() bool { return w.read("began") != "" })
			w.must(p.cmd.Process.Signal(syscall.SIGSTOP))
			w.write("go", "")
			time.Sleep(2500 * time.Millisecond) // The stop has to outlast the timeout.
			w.must(p.cmd.Process.Signal(syscall.SIGCONT))
			w.lacks(p.wait(0).stderr+w.seen(), "timed out", "did not finish")
			w.equal("statuses", w.log("s").statuses(), "ok")
		})
	}
}
