package walk

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzIgnore holds the reading of a .gitignore to git's own.
func FuzzIgnore(f *testing.F) {
	for _, text := range []string{"*.o\n!b.o\n", "/a/**\n", "**/b\r\n", "a/*/c", "[!a-b]", "[[:alpha:]].?", "\\#\n{a,b}", "a\\  ", "a/\n!a/b", "[]-]"} {
		f.Add(text)
	}
	dir := f.TempDir()
	git := func(args ...string) *exec.Cmd {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		return cmd
	}
	if err := git("init", "-q").Run(); err != nil {
		f.Fatal(err)
	}
	paths := []string{"#", "-", "0", "]", "a ", "a.o", "a/0", "a/b/c", "a/b.o", "ab", "b", "b.o", "c/a/b", "{a,b}"}
	for _, path := range paths {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700)
		if err := os.WriteFile(filepath.Join(dir, path), nil, 0o600); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		kept, err := git("ls-files", "-z", "--others", "--exclude-standard").Output()
		if err != nil {
			t.Fatal(err)
		}
		r := (*rules)(nil).with("/w", text)
		for _, path := range paths {
			ignored := r.match("/w/"+path, false)
			for above := filepath.Dir(path); above != "."; above = filepath.Dir(above) {
				ignored = ignored || r.match("/w/"+above, true)
			}
			// Git ends a line at a NUL.
			if ignored == strings.Contains("\x00"+string(kept), "\x00"+path+"\x00") && !strings.Contains(text, "\x00") {
				t.Fatalf("%q ignores %q: %v, and git disagrees", text, path, ignored)
			}
		}
	})
}
