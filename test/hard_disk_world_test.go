//go:build hard && linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
)

// saysFull matches a message that names a full disk as the cause.
var saysFull = regexp.MustCompile(`disk is full|no space left on device`)

// inOwnMounts reports whether the test may mount. If not, it has run the test again in a process that may.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv("BELAY_TEST_OWN_MOUNTS") != "" {
		return true
	}
	again := exec.Command("unshare", append([]string{"-rm", os.Args[0]}, append(os.Args[1:], "-test.run", "^"+t.Name()+"$/"+os.Getenv("BELAY_TEST_DISK"))...)...)
	again.Env = append(os.Environ(), "BELAY_TEST_OWN_MOUNTS=1")
	out, err := again.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Error(err)
	}
	return false
}

// disk is a tmpfs whose size the test sets.
type disk struct {
	w   *world
	dir string
}

func (w *world) mountDisk(dir string) disk {
	w.must(os.MkdirAll(dir, 0o700))
	w.must(syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m,nr_inodes=10000,mode=700"))
	w.Cleanup(func() { w.must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk{w, dir}
}

// leave leaves room for so many more "pages" or "files".
func (d disk) leave(room int, unit string) {
	d.w.Helper()
	d.w.write(d.dir+"/ballast", "a size of 0 would mean no limit")
	var s syscall.Statfs_t
	d.w.must(syscall.Statfs(d.dir, &s))
	if unit == "files" {
		d.remount(fmt.Sprint("nr_inodes=", int(s.Files-s.Ffree)+room))
	} else {
		d.remount(fmt.Sprint("nr_blocks=", int(s.Blocks-s.Bfree)+room))
	}
}

func (d disk) free() {
	d.remount("size=64m,nr_inodes=10000")
	d.w.must(os.Remove(d.dir + "/ballast"))
}

func (d disk) remount(options string) {
	d.w.Helper()
	d.w.must(syscall.Mount("", d.dir, "", syscall.MS_REMOUNT, options))
}

// shell runs a command of the test's own in the world's root.
func (w *world) shell(command string) {
	w.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir = w.root
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", command, err, out)
	}
}
