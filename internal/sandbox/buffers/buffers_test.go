package buffers

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox/local"
)

// editor has one text for every file.
type editor struct {
	text  string
	write func(text string) error
}

func (e editor) Read(string) (string, error) { return e.text, nil }
func (e editor) Write(_, text string) error  { return e.write(text) }

func TestAChangeThroughAnEditor(t *testing.T) {
	for name, c := range map[string]struct {
		save  string // what the editor puts on disk
		err   error
		want  string
		fails bool
	}{
		"that formats":         {save: "a\nmine\nnew;\n", want: "a\r\nmine\r\nnew;\r\n"},
		"that takes no writes": {err: errors.ErrUnsupported, want: "a\r\nmine\r\nnew\r\n"},
		"that refuses":         {err: errors.New("read only"), want: "a\r\nmine\r\n", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			disk, err := local.New(local.Options{Dir: t.TempDir()})
			must(t, err)
			path := filepath.Join(disk.Dir(), "f")
			must(t, os.WriteFile(path, []byte("a\r\n"), 0o600))
			must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
			var saved []byte
			o := Over(disk, editor{"a\nmine\n", func(string) error {
				if c.err != nil {
					return c.err
				}
				return os.WriteFile(path, []byte(c.save), 0o600)
			}}, func(string) (err error) {
				saved, err = os.ReadFile(path)
				return err
			})

			f, err := o.Open(path)
			must(t, err)
			old, err := io.ReadAll(f)
			must(t, err)
			err = o.WriteFile(path, append(old, "new\r\n"...))
			if got, _ := os.ReadFile(path); string(got) != c.want || (err != nil) != c.fails || string(saved) != "a\r\nmine\r\n" {
				t.Errorf("the disk had %q and then %q, with the error %v; want %q", saved, got, err, c.want)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
