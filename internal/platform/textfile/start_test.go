package textfile

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestReadStartReadsOnlyRegularFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("abcdef"), 0o600), os.Symlink("file", "link"), syscall.Mkfifo("pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path  string
		flags int
		want  string
	}{{"file", 0, "abcd"}, {"link", 0, "abcd"}, {"link", syscall.O_NOFOLLOW, ""}, {"pipe", 0, ""}, {".", 0, ""}, {"missing", 0, ""}} {
		if got, ok := ReadStart(c.path, 4, c.flags); got != c.want || ok != (c.want != "") {
			t.Errorf("%s with flags %#x: got %q, %v, want %q", c.path, c.flags, got, ok, c.want)
		}
	}
}
