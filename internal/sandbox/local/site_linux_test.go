package local_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

const (
	toolVar    = "BELAY_TEST_TOOL"    // makes this binary act as a tool
	confineVar = "BELAY_TEST_CONFINE" // makes actAsParent confine its script
)

// available forks, which is slow under the race detector.
var available = sync.OnceValue(local.Available)

func needConfinement(t testing.TB) {
	t.Helper()
	switch err := available(); {
	case err == nil:
	case os.Getenv("CI") == "true" && os.Getenv(setupVar) != "no landlock":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}

func needNamespaces(t testing.TB) {
	t.Helper()
	if !local.HasNamespaces() {
		t.Skip("needs namespaces")
	}
}

func needNoNamespaces(t testing.TB) {
	t.Helper()
	if local.HasNamespaces() {
		t.Skip("is for where there are no namespaces")
	}
}

// site describes a made-up machine. Its paths are relative to its root, which
// scripts know as $R, and its HOME is $R/home.
type site struct {
	parent    string // of the root; by default the usual temporary folder
	setup     string // a script, run on the host in the root
	workspace string // by default "w"
	private   []string
	env       []string
}

// box is a sandbox on a site.
type box struct {
	*local.Sandbox
	t    testing.TB
	root string
	env  []string
}

func (c site) open(t testing.TB, confine bool) box {
	t.Helper()
	needConfinement(t)
	if c.parent == "" && !local.HasNamespaces() && unix.Access("/var/tmp", unix.W_OK) == nil {
		c.parent = "/var/tmp" // In /tmp, only the guard would be tested, and not Landlock.
	}
	root, err := os.MkdirTemp(c.parent, "belay") // short enough for a socket's path
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	b := box{t: t, root: root, env: []string{
		"PATH=" + os.Getenv("PATH"), "R=" + root, "HOME=" + root + "/home", toolVar + "=1", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}}
	t.Cleanup(func() { b.host(`chmod -R u+rwX "$R"; rm -rf "$R"`) })
	b.env = append(b.env, b.expand(c.env)...)
	b.host("mkdir home w; " + c.setup)
	opts := local.Options{Dir: root + "/w", Env: b.env, Confine: confine}
	if c.workspace != "" {
		opts.Dir = root + "/" + c.workspace
	}
	for _, path := range c.private {
		opts.Private = append(opts.Private, root+"/"+path)
	}
	b.Sandbox, err = local.New(opts)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func (b box) expand(texts []string) (expanded []string) {
	for _, text := range texts {
		expanded = append(expanded, strings.ReplaceAll(text, "$R", b.root))
	}
	return expanded
}

// host runs a script as the person would.
func (b box) host(script string) {
	b.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = b.root, b.env
	if output, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (b box) try(script string, a sandbox.Access) (output string, ok bool, err error) {
	a.ReadPaths, a.WritePaths = b.expand(a.ReadPaths), b.expand(a.WritePaths)
	var buf bytes.Buffer
	p, err := b.Start(b.t.Context(), sandbox.Command{Script: "set -e; " + script, Access: a, Output: &buf})
	if err != nil {
		return "", false, err
	}
	exit, err := p.Wait()
	return buf.String(), exit.Code == 0, err
}

func (b box) expect(want bool, a sandbox.Access, scripts ...string) {
	b.t.Helper()
	for _, script := range scripts {
		if output, ok, err := b.try(script, a); err != nil || ok != want {
			b.t.Errorf("%s\nsucceeded: %v, want %v; error: %v\n%s", script, ok, want, err, output)
		}
	}
}

func (b box) can(scripts ...string) {
	b.t.Helper()
	b.expect(true, sandbox.Access{}, scripts...)
}

func (b box) cannot(scripts ...string) {
	b.t.Helper()
	b.expect(false, sandbox.Access{}, scripts...)
}

// forbids checks that each script fails confined, and works on a fresh site
// that is not. It returns the confined sandbox.
func (c site) forbids(t *testing.T, scripts ...string) box {
	t.Helper()
	b := c.open(t, true)
	b.cannot(scripts...)
	if os.Getenv(setupVar) != "" {
		return b // the run that started this one shows that the scripts work
	}
	// Putting the files back costs far less than another setup and another helper.
	control, fresh := c.open(t, false), sandbox.Quote(t.TempDir())
	if len(scripts) > 1 {
		control.host("cp -a . " + fresh)
	}
	for i, script := range scripts {
		if i > 0 {
			control.host(`chmod -R u+rwX .; shopt -s dotglob; rm -rf ./*; cp -a ` + fresh + `/. .`)
		}
		control.can(script)
	}
	must(t, control.Close())
	return b
}

// installTool is a setup script that makes this binary $R/tool.
func installTool() string { return fmt.Sprintf("cp /proc/%d/exe tool; ", os.Getpid()) }

// actAsTool does what a shell cannot, and exits with 0 if that worked.
func actAsTool(verb string, args []string) {
	var err error
	switch verb {
	case "dial":
		var conn net.Conn
		if conn, err = net.Dial(args[0], args[1]); err == nil {
			_, err = conn.Write([]byte("x"))
		}
	case "serve":
		var l net.Listener
		if l, err = net.Listen(args[0], args[1]); err == nil {
			err = os.WriteFile(args[2], nil, 0o600)
		}
		for err == nil {
			_, err = l.Accept()
		}
	case "pair": // a datagram pair is not tied to its other half
		var fds [2]int
		if fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); err == nil {
			err = unix.Sendto(fds[0], []byte("x"), 0, &unix.SockaddrUnix{Name: args[0]})
		}
	case "shm":
		var id int
		_, _ = fmt.Sscan(args[0], &id)
		_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &unix.SysvShmDesc{})
	case "trace": // seizing stops nothing, and ends with this process
		var id int
		_, _ = fmt.Sscan(args[0], &id)
		err = unix.PtraceSeize(id)
	case "write":
		err = rawWrites[args[0]]()
	case "act":
		err = hostActs[args[0]](args[1:])
	case "nest":
		err = actAsInnerBelay()
	case "calls":
		for name, call := range filteredCalls {
			_, _, errno := unix.Syscall6(call[0], call[1], call[2], call[3], 0, 0, 0)
			fmt.Printf("%s: %s\n", name, unix.ErrnoName(errno))
		}
	}
	if err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

const invalid = ^uintptr(0)

// filteredCalls have arguments with which they fail anyway, but for another
// reason: number, three arguments, and the filter's error.
var filteredCalls = map[string][5]uintptr{
	"io_uring":       {unix.SYS_IO_URING_SETUP, 0, 0, 0, uintptr(unix.ENOSYS)},
	"clone3":         {unix.SYS_CLONE3, 0, 0, 0, uintptr(unix.ENOSYS)},
	"keyctl":         {unix.SYS_KEYCTL, invalid, 0, 0, uintptr(unix.EPERM)},
	"add_key":        {unix.SYS_ADD_KEY, 0, 0, 0, uintptr(unix.EPERM)},
	"open_by_handle": {unix.SYS_OPEN_BY_HANDLE_AT, invalid, 0, 0, uintptr(unix.EPERM)},
	"mount":          {unix.SYS_MOUNT, 0, 0, 0, uintptr(unix.EPERM)},
	"umount":         {unix.SYS_UMOUNT2, 0, invalid, 0, uintptr(unix.EPERM)},
	"mount_setattr":  {unix.SYS_MOUNT_SETATTR, invalid, 0, invalid, uintptr(unix.EPERM)},
	"setns":          {unix.SYS_SETNS, invalid, 0, 0, uintptr(unix.EPERM)},
	"unshare user":   {unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1, 0, 0, uintptr(unix.EPERM)},
	"clone user":     {unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS, 0, 0, uintptr(unix.EPERM)},
	"TIOCSTI":        {unix.SYS_IOCTL, invalid, unix.TIOCSTI, 0, uintptr(unix.EPERM)},
	"vsock":          {unix.SYS_SOCKET, unix.AF_VSOCK, invalid, 0, uintptr(unix.EACCES)},
}
