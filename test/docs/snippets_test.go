package docs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// checkTOML uses `belay models`, which reads the whole config but runs no key
// command and sends no request.
func checkTOML(t *testing.T, p page) error {
	var found faults
	for _, b := range p.blocksIn("toml") {
		home := t.TempDir()
		write(t, filepath.Join(home, "config.toml"), b.text())
		cmd := command(home, binary, "models", "claude")
		cmd.Env = append(cmd.Env, "BELAY_HOME="+home)
		var complaints strings.Builder
		cmd.Stderr = &complaints
		if err := cmd.Run(); err != nil || complaints.Len() > 0 {
			found.add(p, b.start, "belay does not accept this config: %s", &complaints)
		}
	}
	return found.err()
}

// checkGo builds each go block as a whole program, and runs it if it shows its output.
func checkGo(t *testing.T, p page) error {
	if p.path == "docs/architecture.md" {
		return nil // That page quotes parts of belay's own code.
	}
	var found faults
	for _, b := range p.blocksIn("go") {
		home := t.TempDir()
		source, program := filepath.Join(home, "main.go"), filepath.Join(home, "example")
		write(t, source, b.text())
		if out, err := goBuild(program, source); err != nil {
			found.add(p, b.start, "this program does not compile:\n%s", out)
			continue
		}
		_, comment, shown := strings.Cut(b.text(), "// Output:\n")
		if !shown {
			continue
		}
		want := strings.ReplaceAll(comment, "// ", "")
		if got, err := command(home, program).CombinedOutput(); err != nil || !matches(want, string(got)) {
			found.add(p, b.start, "this program (error: %v) printed:\n%s", err, got)
		}
	}
	return found.err()
}
