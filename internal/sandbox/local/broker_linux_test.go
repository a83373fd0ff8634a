package local_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/sandbox/supervise"
)

func loopbackPort(text string) *unix.SockaddrInet4 {
	port, _ := strconv.Atoi(text)
	return &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}
}

// hostActs are what "$R/tool act NAME ARG" does.
var hostActs = map[string]func(args []string) error{
	"truncate": func(args []string) error { return unix.Truncate(args[0], 1) },
	"empty": func(args []string) error {
		_, err := unix.Open(args[0], unix.O_RDONLY|unix.O_TRUNC, 0)
		return err
	},
	"attribute": func(args []string) error { return unix.Setxattr(args[0], "user.a", []byte("b"), 0) },
	"limit": func(args []string) error {
		pid, _ := strconv.Atoi(args[0])
		return unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	},
	"datagram": func(args []string) error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		return errors.Join(err, unix.Sendto(fd, []byte("x"), 0, loopbackPort(args[0])))
	},
	"fastopen": func(args []string) error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		return errors.Join(err, unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, loopbackPort(args[0])))
	},
	"hidden": func(args []string) error {
		return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), os.WriteFile(args[0], nil, 0o600))
	},
	"freeport": func([]string) error { // It finds a port as many test suites do, more often than copies are kept.
		for range 300 {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			if err = errors.Join(err, unix.Bind(fd, loopbackPort("0"))); err != nil {
				return err
			}
			at, err := unix.Getsockname(fd)
			if err = errors.Join(err, unix.Close(fd)); err != nil {
				return err
			}
			fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			if err = errors.Join(err, unix.Bind(fd, at), unix.Close(fd)); err != nil {
				return err
			}
		}
		return nil
	},
	"close": func([]string) error { // Each end must see the other close, and a port must be free afterwards.
		l, err := net.Listen("tcp", ":0")
		if err != nil {
			return err
		}
		near, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			return err
		}
		far, err := l.Accept()
		if err = errors.Join(err, near.Close(), l.Close()); err != nil {
			return err
		}
		if _, err := io.ReadAll(far); err != nil {
			return err
		}
		_, err = net.Listen("tcp", l.Addr().String())
		return err
	},
}

// told runs a script, and gives all that the model would be told of it.
func (b box) told(script string) string {
	b.t.Helper()
	var mu sync.Mutex
	var lines []string
	p, err := b.Start(b.t.Context(), sandbox.Command{Script: script, Output: io.Discard, Refused: func(r sandbox.Refusal) {
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, r.What+". "+r.Remedy)
	}})
	must(b.t, err)
	_, err = p.Wait()
	must(b.t, err)
	mu.Lock()
	defer mu.Unlock()
	return strings.ReplaceAll(strings.Join(slices.Compact(lines), "\n"), b.root, "$R")
}

func listenOnHost(t *testing.T, network, address string) net.Listener {
	t.Helper()
	l, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestServersInsideWorkAcrossCommands(t *testing.T) {
	for _, landlock := range []int{0, oldLandlock} {
		if landlock != 0 && local.HasNamespaces() && !supervise.CanTakeSockets() {
			continue
		}
		b := site{setup: installTool()}.open(t, true)
		b.LimitLandlock(landlock)
		free := listenOnHost(t, "tcp", "127.0.0.1:0")
		must(t, free.Close())
		addresses := []string{"tcp " + free.Addr().String(), "unix s", "unix $TMPDIR/s", "unix @$R"}
		if local.HasNamespaces() {
			addresses = append(addresses, "tcp 127.0.0.1:80")
		}
		for i, address := range addresses {
			b.can(fmt.Sprint("$R/tool serve ", address, " ready", i, " &"))
			eventually(t, "it listens", func() bool { return unix.Access(fmt.Sprint(b.Dir(), "/ready", i), 0) == nil })
		}
		b.can("git init -q", "echo >~/../w/x") // The first adds mounts.
		b.host("echo >home/new")               // This calls for a new fence.
		for _, address := range addresses {
			b.can("$R/tool dial " + address)
			// Where belay cannot make the connection, Landlock keeps a command with paths of its own from others' sockets.
			if !local.HasNamespaces() || supervise.CanTakeSockets() || strings.HasPrefix(address, "tcp") {
				b.expect(true, sandbox.Access{WritePaths: []string{"$R/home"}}, "$R/tool dial "+address)
			}
		}
		b.can("ln -s s link; $R/tool dial unix link", "$R/tool act close")
		if inEmulator := testing.Short() && os.Getenv(setupVar) != ""; !inEmulator {
			b.can("$R/tool act freeport")
		}
	}
}

func TestPythonsProcessPoolsWork(t *testing.T) {
	if exec.Command("/usr/bin/python3", "-c", "import multiprocessing").Run() != nil {
		t.Skip("needs /usr/bin/python3")
	}
	if local.HasNamespaces() && !supervise.CanTakeSockets() {
		t.Skip("an old Landlock allows no Unix sockets here")
	}
	b := site{}.open(t, true)
	b.LimitLandlock(oldLandlock)
	must(t, os.WriteFile(b.Dir()+"/pool.py", []byte(`import multiprocessing as m, os, pty
if __name__ == "__main__":
    m.set_start_method("forkserver")
    with m.Manager() as manager, m.Pool(1) as pool:
        assert manager.list(pool.map(abs, [-1]))[0] == 1
    assert os.isatty(pty.openpty()[1])
`), 0o644))
	b.can("/usr/bin/python3 pool.py")
}

func TestANameThatWasBoundDoesNotLeadToAHostSocket(t *testing.T) {
	b := site{setup: installTool()}.open(t, true)
	b.LimitLandlock(oldLandlock)
	listenOnHost(t, "unix", b.root+"/s")
	listenOnHost(t, "unix", b.root+"/w/taken")
	b.cannot("$R/tool serve unix taken ready", "$R/tool dial unix taken", "ln -s $R/s link; $R/tool dial unix link")
}

func TestNoOtherWayLeadsToAHostPort(t *testing.T) {
	needNoNamespaces(t) // With them, the port is another's.
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer datagrams.Close()
	port := listenOnHost(t, "tcp", ":0").Addr().(*net.TCPAddr).Port
	b := site{setup: installTool()}.forbids(t,
		fmt.Sprint("$R/tool act datagram ", datagrams.LocalAddr().(*net.UDPAddr).Port),
		fmt.Sprint("$R/tool dial tcp 127.0.0.2:", port), fmt.Sprint("$R/tool dial tcp 0.0.0.0:", port))
	b.cannot(fmt.Sprint("$R/tool act fastopen ", port), fmt.Sprint("$R/tool dial tcp [::ffff:127.0.0.1]:", port))
}

func TestTheModelIsToldOfARefusedDatagram(t *testing.T) {
	needNoNamespaces(t)
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer datagrams.Close()
	b := site{setup: installTool()}.open(t, true)
	for _, script := range []string{"$R/tool pair $R/d", fmt.Sprint("$R/tool act datagram ", datagrams.LocalAddr().(*net.UDPAddr).Port)} {
		if got := b.told(script); !strings.Contains(got, "a datagram socket was refused") {
			t.Errorf("%s: told %q", script, got)
		}
	}
}

func TestOnlyTheSessionsProcessesCanBeSignalled(t *testing.T) {
	needNoNamespaces(t) // With them, no other has an ID.
	outsider := exec.CommandContext(t.Context(), "sleep", "300")
	outsider.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	must(t, outsider.Start())
	t.Cleanup(func() { _ = outsider.Wait() })
	pid := strconv.Itoa(outsider.Process.Pid)

	b := site{setup: installTool()}.forbids(t, "kill -CONT "+pid, "kill -CONT -- -"+pid, "kill -CONT $PPID",
		"$R/tool act limit "+pid, "cat /proc/"+pid+"/environ")
	if got, want := b.told("kill "+pid), "process "+pid+" is not this session's"; !strings.HasPrefix(got, want) {
		t.Errorf("told %q", got)
	}
	b.can("sleep 300 & echo $! >child; echo $$ >group; setsid sleep 300 & echo $! >daemon")
	b.host("echo >home/new") // The next command is in another Landlock domain.
	b.can("kill -CONT $(cat child); $R/tool act limit $(cat child); kill -- -$(cat group); kill $(cat daemon)", "kill -CONT 0")
}

func TestWhatLandlockLeavesOpenIsRefused(t *testing.T) {
	for _, landlock := range []int{0, oldLandlock} {
		b := site{setup: installTool() + "echo text >home/file; git init -q w"}.open(t, true)
		b.LimitLandlock(landlock)
		b.cannot("$R/tool act truncate ~/file", "$R/tool act empty ~/file", "$R/tool act attribute ~/file",
			"exec 3<~/file; touch /proc/self/fd/3", "$R/tool act hidden .git/hooks/pre-commit")
		b.can("echo text >file; $R/tool act truncate file; test $(wc -c <file) = 1", "$R/tool act hidden new", "touch -d 2001-01-01 file")
		b.host("grep -q text home/file")
	}
}

func TestThePersonsTerminalIsOutOfReach(t *testing.T) {
	needNoNamespaces(t) // With them, terminals are numbered afresh.
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer master.Close()
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	site{}.forbids(t, fmt.Sprint("echo >/dev/pts/", number), fmt.Sprint("head -c0 /dev/pts/", number))
}

func TestAFileThatThePersonMakesLaterCanBeRead(t *testing.T) {
	b := site{setup: "mkdir home/.ssh; echo >home/.ssh/key"}.open(t, true)
	b.can("sleep 0.05", "true") // The second takes the home to be at rest.
	b.host("echo >home/later; mkdir -p home/.aws home/.config/gh; echo >home/.aws/key; echo >home/.config/gh/key")
	b.can("cat ~/later")
	b.cannot("cat ~/.aws/key", "cat ~/.config/gh/key")
}

func TestTheModelIsToldWhatWasRefusedWhateverTheExitCode(t *testing.T) {
	b := site{setup: installTool() + "mkdir w/.belay"}.open(t, true)
	host := listenOnHost(t, "tcp", "127.0.0.1:0").Addr().(*net.TCPAddr)
	listenOnHost(t, "unix", b.root+"/s")
	for script, want := range map[string]string{
		"mkdir -p ~/.tool/a":                   `a write to $R/home/.tool was refused, as it is outside the workspace. If it is needed, ask in a new call with write_paths: ["$R/home"]`,
		"echo >.belay/config.toml":             "a write to $R/w/.belay/config.toml was refused. Only the user can change belay's settings",
		"$R/tool dial tcp " + host.String():    fmt.Sprintf("the server on port %d is the user's, and a connection to it was refused. If it is needed, ask in a new call with host_ports: [%[1]d]", host.Port),
		"$R/tool dial unix $R/s":               "a connection to the socket $R/s was refused, as this session did not make it. No approval lifts this",
		"mkdir -p ~ /usr; rm -f ~/missing; id": "",
	} {
		if got := b.told(script + "; true"); got != want {
			t.Errorf("%s\n got %s\nwant %s", script, got, want)
		}
	}
}

func TestARemedyLeadsSomewhere(t *testing.T) {
	const setup = `mkdir -p out w/sub home/.gnupg; echo >out/f; cd w; git init -q; echo >top; echo >sub/a; git add .; git commit -qm first`
	b := site{setup: setup}.open(t, true)
	for script, want := range map[string]string{
		"echo x >>top; git stash":         "",
		"rm $R/out/f":                     `write_paths: ["$R/out"]`,
		"git config --global user.name a": "with --local",
		"chmod 700 ~/.gnupg":              "--no-gpg-sign",
	} {
		if got := b.told(script); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\n got %s\nwant %s", script, got, want)
		}
	}
	b = site{setup: setup + "; git init -q --bare ../origin.git"}.open(t, true)
	const push = "git push -q $R/origin.git HEAD:refs/heads/main"
	if got := b.told(push); !strings.Contains(got, `write_paths: ["$R/origin.git"]`) {
		t.Errorf("told %q", got)
	}
	b.expect(true, sandbox.Access{WritePaths: []string{"$R/origin.git"}}, push)

	b = site{setup: setup + "; echo x >>top", workspace: "w/sub"}.open(t, true)
	if got := b.told("git reset --hard"); !strings.Contains(got, `a commit would revert them. If it is needed, ask in a new call with write_paths: ["$R/w"]`) {
		t.Errorf("told %q", got)
	}
	b.expect(true, sandbox.Access{WritePaths: []string{"$R/w"}}, "git reset --hard; git diff --quiet")
}

func TestThePersonsWorktreeInTmpIsNotPruned(t *testing.T) {
	other := site{parent: "/tmp"}.open(t, false)
	b := site{setup: "cd w; git init -q; git commit -qm first --allow-empty; git worktree add -q " + other.root + "/tree"}.open(t, true)
	b.can("git worktree prune")
	b.host("git -C " + other.root + "/tree status")
}

// sharedName gives a name in /tmp that no other test has.
func sharedName(b box, suffix string) string {
	name := "/tmp/" + filepath.Base(b.root) + suffix
	b.t.Cleanup(func() { _ = os.RemoveAll(name) })
	return name
}

func (b box) read(path string) (string, error) {
	real, err := b.Resolve(path)
	if err != nil {
		return "", err
	}
	f, err := b.Open(real)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return string(data), err
}

func TestCommandsAndFileToolsSeeOneTmp(t *testing.T) {
	b := site{}.open(t, true)
	script, log := sharedName(b, ".d")+"/repro.sh", sharedName(b, ".log")
	if _, err := b.read(log); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("before any command: %v", err)
	}
	must(t, b.WriteFile(script, []byte("echo ran")))
	b.can("sh "+script+" >"+log, "sed -i s/ran/again/ "+script, "ln -s "+log+" $TMPDIR/link; ln -s $TMPDIR/link link")
	for path, want := range map[string]string{log: "ran\n", script: "echo again", "link": "ran\n"} {
		if got, err := b.read(path); got != want || err != nil {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
	if !b.Scratch(log) || !b.Scratch(script) || b.Scratch(b.root+"/home/x") || b.Scratch(b.Dir()+"/x") {
		t.Error("Scratch is wrong")
	}
}

func TestAFileToolSaysThatTheHostsTmpIsAnother(t *testing.T) {
	needNamespaces(t)
	b := site{}.open(t, true)
	theirs := sharedName(b, ".theirs")
	b.host("echo theirs >" + theirs)
	if _, err := b.read(theirs); !errors.Is(err, sandbox.ErrOnlyOnHost) {
		t.Errorf("got %v", err)
	}
	must(t, b.WriteFile(theirs, []byte("ours")))
	b.can("grep -q ours " + theirs)
	b.host("grep -q theirs " + theirs)
}

func TestInTheHostsTmpASessionChangesOnlyWhatItMade(t *testing.T) {
	needNoNamespaces(t)
	b := site{}.open(t, true)
	theirs, ours, retaken := sharedName(b, ".theirs"), sharedName(b, ".ours"), sharedName(b, ".retaken")
	b.host("mkdir " + theirs + "; echo text >" + theirs + "/file")
	opts := local.Options{Dir: b.Dir(), Env: b.env, Confine: true, Made: b.root + "/made"}
	reopen := func(opts local.Options) {
		must(t, b.Close())
		var err error
		b.Sandbox, err = local.New(opts)
		must(t, err)
	}
	defer func() { must(t, b.Close()) }()

	reopen(opts)
	b.can("echo >"+ours, "sed -i 1d "+ours, "echo >"+retaken+"; rm "+retaken, "echo $TMPDIR >temp; mkdir -m 500 $TMPDIR/locked")
	b.host("echo text >" + retaken)
	b.cannot("echo >"+theirs+"/file", "echo >"+theirs+"/new", "rm -r "+theirs, "mv "+theirs+" .", "mv -T "+ours+" "+retaken,
		"chmod 700 "+theirs, "touch "+theirs, "ln "+theirs+"/file $TMPDIR/hard", "echo >"+retaken, "touch /tmp")
	if b.Scratch(theirs+"/new") || b.Scratch(retaken) {
		t.Error("file tools would change them unasked")
	}
	if got := b.told("echo >" + retaken); !strings.Contains(got, "Use another name, or $TMPDIR") {
		t.Errorf("told %q", got)
	}

	reopen(opts)
	b.host("test ! -e $(cat w/temp); grep -q text " + theirs + "/file " + retaken)
	b.can("echo >>" + ours)
	opts.Made = ""
	reopen(opts)
	b.cannot("echo >>" + ours)
}
