package redact_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/redact"
)

// goSource reads the Go files under some folders of the standard library.
func goSource(t testing.TB, dirs ...string) map[string]string {
	t.Helper()
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Skip("no Go source:", err)
	}
	src := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	files := map[string]string{}
	for _, dir := range dirs {
		err := fs.WalkDir(src, dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") {
				return err
			}
			data, err := fs.ReadFile(src, path)
			files[path] = string(data)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestGoSourceStays(t *testing.T) {
	for path, text := range goSource(t, "cmd/go", "crypto", "database", "encoding", "go", "net", "os") {
		masked := redactor.Text(text)
		if masked == text {
			continue
		}
		// Tests there have real private keys, and passwords in URLs.
		hasKey := strings.Contains(text, "PRIVATE KEY-----\n")
		lines := strings.Split(text, "\n")
		for i, line := range strings.Split(masked, "\n") {
			ofKey := hasKey && len(line) == len(mask(""))
			ofURL := strings.HasSuffix(path, "_test.go") && strings.Contains(line, "]@")
			if line != lines[i] && !ofKey && !ofURL {
				t.Errorf("%s:%d: %s", path, i+1, line)
			}
		}
	}
}

func benchmarkText(b *testing.B) string {
	return goSource(b, "net/http/server.go")["net/http/server.go"]
}

// typical holds what a session does: a few keys.
var typical = keyed(held, tokens[2])

func BenchmarkText(b *testing.B) {
	for name, text := range map[string]string{
		"source":  benchmarkText(b),
		"base64":  strings.Join(keyLines(100_000), "\n"),
		"dashes":  strings.Repeat("-", 100_000),
		"secrets": strings.Repeat("a line of a log with "+held+" and "+tokens[0]+"\n", 1000),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				typical.Text(text)
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	text := benchmarkText(b)
	for name, c := range map[string]struct {
		open func() *redact.Stream
		text string
	}{"text": {typical.Stream, text}, "arguments": {typical.ArgumentStream, quoted(text)}} {
		b.Run(name, func(b *testing.B) {
			s, rest := c.open(), c.text
			for b.Loop() {
				if len(rest) < 4 {
					s, rest = c.open(), c.text
				}
				s.Write(rest[:4])
				rest = rest[4:]
			}
		})
	}
}

func BenchmarkJSON(b *testing.B) {
	input := []byte(`{"path":"a.go","content":` + quoted(benchmarkText(b)) + `}`)
	b.SetBytes(int64(len(input)))
	for b.Loop() {
		typical.JSON(input)
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		keyed(tokens[:3]...)
	}
}

func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		keyed(tokens[:3]...).Text("hello")
	}
}
