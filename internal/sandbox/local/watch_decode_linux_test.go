package local_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

func describe(writes []sandbox.Write) string {
	names := map[sandbox.Op]string{
		sandbox.Modify: "modify", sandbox.ModifyOrCreate: "write", sandbox.Create: "create", sandbox.Remove: "remove",
		sandbox.Rename: "rename", sandbox.Exchange: "exchange", sandbox.Link: "link", sandbox.Chmod: "chmod", sandbox.Unseen: "unseen",
	}
	var lines []string
	for _, w := range writes {
		lines = append(lines, strings.TrimSpace(names[w.Op]+" "+w.Path+" "+w.To))
	}
	return strings.Join(lines, "; ")
}

func mustOpen(path string, flags int) int {
	fd, err := unix.Open(path, flags, 0o600)
	if err != nil {
		panic(err)
	}
	return fd
}

func opens(path string, flags int) func() error {
	return func() error {
		_, err := unix.Open(path, flags, 0o600)
		return err
	}
}

func opens2(path string, how unix.OpenHow) func() error {
	return func() error {
		_, err := unix.Openat2(mustOpen("d", unix.O_PATH), path, &how)
		return err
	}
}

const cwd = unix.AT_FDCWD

// rawWrites are what "tool write" can do.
var rawWrites = map[string]func() error{
	"open":        opens("lf", unix.O_RDWR),
	"read":        opens("f", unix.O_RDONLY),
	"read-create": opens("dangling", unix.O_RDONLY|unix.O_CREAT),
	"read-trunc":  opens("f", unix.O_RDONLY|unix.O_TRUNC),
	"exclusive":   opens("dangling", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL),
	"nofollow":    opens("lf", unix.O_WRONLY|unix.O_NOFOLLOW),
	"openat2":     opens2("g", unix.OpenHow{Flags: unix.O_WRONLY}),
	"read2":       opens2("g", unix.OpenHow{Flags: unix.O_RDONLY}),
	"in-root":     opens2("/../g", unix.OpenHow{Flags: unix.O_WRONLY, Resolve: unix.RESOLVE_IN_ROOT}),
	"truncate":    func() error { return unix.Truncate("lf", 0) },
	"unlinkat":    func() error { return unix.Unlinkat(mustOpen("ld", unix.O_PATH), "../g", 0) },
	"rmdir-link":  func() error { return unix.Rmdir("ld/") },
	"rename":      func() error { return unix.Rename("lf", "ld/new") },
	"rename-dir":  func() error { return unix.Rename("d/", "new/") },
	"rename-out":  func() error { return unix.Rename("d", "/dev/shm/belay-never") },
	"noreplace":   func() error { return unix.Renameat2(cwd, "f", cwd, "d/g", unix.RENAME_NOREPLACE) },
	"exchange":    func() error { return unix.Renameat2(cwd, "f", cwd, "d", unix.RENAME_EXCHANGE) },
	"link":        func() error { return unix.Link("dangling", "new") },
	"link-follow": func() error { return unix.Linkat(cwd, "lf", cwd, "new", unix.AT_SYMLINK_FOLLOW) },
	"link-empty":  func() error { return unix.Linkat(mustOpen("f", unix.O_RDONLY), "", cwd, "new", unix.AT_EMPTY_PATH) },
	"link-out":    func() error { return unix.Link("f", "/dev/shm/belay-never") },
	"tmpfile": func() error {
		unnamed := fmt.Sprint("/proc/self/fd/", mustOpen("d", unix.O_TMPFILE|unix.O_WRONLY))
		return unix.Linkat(cwd, unnamed, cwd, "new", unix.AT_SYMLINK_FOLLOW)
	},
	"chmod":       func() error { return unix.Chmod("ld/", 0o700) },
	"fchmod":      func() error { return unix.Fchmod(mustOpen("lf", unix.O_RDONLY), 0o600) },
	"chmod-link":  func() error { return unix.Fchmodat(cwd, "lf", 0o600, unix.AT_SYMLINK_NOFOLLOW) },
	"chmod-empty": func() error { return unix.Fchmodat(mustOpen("f", unix.O_PATH), "", 0o600, unix.AT_EMPTY_PATH) },
	"acl":         func() error { return unix.Setxattr("lf", "system.posix_acl_access", nil, 0) },
	"facl":        func() error { return unix.Fsetxattr(mustOpen("d", unix.O_RDONLY), "system.posix_acl_default", nil, 0) },
	"no-acl":      func() error { return unix.Removexattr("f", "system.posix_acl_access") },
	"xattr":       func() error { return unix.Setxattr("f", "user.note", nil, 0) },
	"bad-pointer": func() error {
		_, _, errno := unix.Syscall(unix.SYS_MKDIRAT, 0, 1, 0)
		return errno
	},
	"io_uring": func() error {
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0)
		return errno
	},
	"chroot": func() error {
		return errors.Join(unix.Chroot("d"), unix.Chdir("/"), unix.Mkdir("/../a", 0o700), unix.Mkdir("../b", 0o700))
	},
	"undumpable": func() error {
		return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Mkdir("new", 0o700))
	},
}

// isRefusedByOldLandlock tells the scripts whose calls could empty any file before ABI 3, were they allowed without namespaces.
func isRefusedByOldLandlock(script string) bool {
	abi, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	mayTruncate := strings.Contains(script, "read-trunc") || strings.Contains(script, "openat2") || strings.Contains(script, "in-root")
	return abi < 3 && !local.HasNamespaces() && mayTruncate
}

func TestWatchDecodesWrites(t *testing.T) {
	long := strings.Repeat(strings.Repeat("n", 200)+"/", 5)
	const files = `rm -rf [a-su-z]*; mkdir -p d/e; echo 1 >f; echo 2 >d/g
		ln -s f lf; ln -s d/e ld; ln -s d/missing dangling; ln -s "$PWD/d" absolute; ln -s loop loop; mkdir -p `
	cases := []struct{ script, want string }{
		{`echo >f; echo >>new; echo >"$PWD/d/e/new"`, "write f; write new; write d/e/new"},
		{`echo >lf; echo >dangling; echo >absolute/g`, "write f; write d/missing; write d/g"},
		{`echo >ld/../g; echo >./d//e/./new; echo >absolute/e/x`, "write d/g; write d/e/new; write d/e/x"},
		{`cd ld; echo >../g`, "write d/g"},
		{"echo >" + long + "x", "write " + long + "x"},
		{`exec 7<f; echo >/dev/fd/7; echo >/proc/self/fd/7; echo >/proc/thread-self/fd/7; echo >/proc/$$/fd/7`, "write f; write f; write f; write f"},
		{`exec 7<d; echo >/dev/fd/7/g; echo >/proc/self/cwd/f`, "write d/g; write f"},
		{`(echo >/dev/stdout) >f`, "write f; write f"},
		{`exec 7<f; rm f; echo >/dev/fd/7`, "remove f"},
		{`exec 7>"f (deleted)"; echo >/dev/fd/7`, "write f (deleted); write f (deleted)"},
		{`echo >/dev/stdout; echo >/dev/null; cat f`, ""},
		{`echo >missing/x || echo >d/missing/deep/x || echo >f/x || echo >loop || echo >d || echo >f/ || :`, ""},
		{`mkdir new/; mkfifo pipe; ln -s f sym`, "create new; create pipe; create sym"},
		{`rm lf; rmdir d/e/`, "remove lf; remove d/e"},
	}
	for name, want := range map[string]string{
		"open": "modify f", "read": "", "read-create": "create d/missing", "read-trunc": "modify f",
		"exclusive": "create dangling", "nofollow": "", "openat2": "modify d/g", "read2": "", "in-root": "modify d/g",
		"truncate": "modify f", "unlinkat": "remove d/g", "rmdir-link": "",
		"rename": "rename lf d/e/new", "rename-dir": "rename d new", "rename-out": "", "noreplace": "", "exchange": "exchange f d",
		"link": "link dangling new", "link-follow": "link f new", "link-empty": "link f new", "link-out": "", "tmpfile": "link  new",
		"chmod": "chmod d/e", "fchmod": "chmod f", "chmod-link": "chmod lf", "chmod-empty": "chmod f",
		"acl": "chmod f", "facl": "chmod d", "no-acl": "chmod f", "xattr": "", "bad-pointer": "",
	} {
		isRefused := os.Getenv(setupVar) == "restricted" && (name == "openat2" || name == "in-root")
		if !isRefused {
			cases = append(cases, struct{ script, want string }{"./tool write " + name + " || :", want})
		}
	}
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(nil)
		b.host(installTool())
		for _, c := range cases {
			if strings.HasSuffix(t.Name(), "/confined") && isRefusedByOldLandlock(c.script) {
				continue
			}
			b.host(files + long)
			output := b.do("", c.script)
			if got := describe(b.take()); got != c.want {
				t.Errorf("%s\n got %s\nwant %s\n%s", c.script, got, c.want, output)
			}
		}
		if got := b.do("", "! ./tool write io_uring"); !strings.Contains(got, unix.ENOSYS.Error()) {
			t.Errorf("io_uring: %s", got)
		}
	})
}

func TestAFutileWriteGetsTheKernelsOwnError(t *testing.T) {
	const script = `mkdir -p d; echo 1 >f; echo 2 >d/g; ln -sf f lf; ln -sf d/missing dangling
		{ mkdir d; mkdir f; mkdir a/b; mkdir d/a/b/c; mkdir f/a/b; rmdir a; unlink a; unlink a/b; ln f d/g; ln -s f lf; ln a f; mv a b; mv f a/b; chmod 600 dangling
		  truncate -c -s 0 a; echo >a/b; echo >dangling/x; ./tool write exclusive; ./tool write noreplace; } 2>&1 | sed 's/^.*line [0-9]*: //'`
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(func(sandbox.Write) error { return sandbox.ErrFutile })
		b.host(installTool())
		b.host("cat > script <<'END'\n" + script + "\nEND\n" + toolVar + "=1 LC_ALL=C bash script > unwatched")
		want, err := os.ReadFile(b.Dir() + "/unwatched")
		if got := b.do("", "LC_ALL=C bash script"); err != nil || got != string(want) || strings.Count(got, "\n") < 18 {
			t.Errorf("got\n%s\nwant\n%s%v", got, want, err)
		}
	})
}

func TestWatchFollowsChroot(t *testing.T) {
	t.Parallel()
	b := openWatched(t, false, nil)
	b.skipUnless("chroot / true")
	b.host(installTool() + "mkdir d")
	b.do("", "./tool write chroot")
	if got := describe(b.take()); got != "create d/a; create d/b" {
		t.Error(got)
	}
}

func TestWatchReportsWhatItCannotRead(t *testing.T) {
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(nil)
		b.host(installTool())
		b.do("call", "./tool write undumpable; test -d new")
		// Root can read any process, and the owner of a user namespace can read those in it.
		writes := b.take()
		if got := describe(writes); got != "unseen" && got != "create new" || writes[0].Call != "call" {
			t.Errorf("%+v", writes)
		}
	})
}

func TestWatchDecodes32BitCalls(t *testing.T) {
	t.Parallel()
	b := openWatched(t, false, nil)
	b.compile("-no-pie -fno-pie")
	b.skipUnless("./signals i386 && rmdir narrow")
	b.do("", "./signals i386")
	if got := describe(b.take()); got != "create narrow" {
		t.Error(got)
	}
}
