package surroundings

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// ThisMachine describes the system, and the shell that runs commands on it.
func ThisMachine(shell string) string {
	return fmt.Sprintf("System: %s, %s. Shell: %s", systemName(), runtime.GOARCH, filepath.Base(shell))
}

// RemoteMachine stands for [ThisMachine] where commands run on another, which may not have started yet.
const RemoteMachine = "System: Linux. Shell: bash"

// systemName adds a Linux's distribution, which says how its packages are installed.
func systemName() string {
	if runtime.GOOS == "darwin" {
		return "macOS"
	}
	release, _ := os.ReadFile("/etc/os-release") // A minimal container has none.
	for line := range strings.Lines(string(release)) {
		if name, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			return fmt.Sprintf("Linux (%.60s)", strings.Trim(name, "\"'\r\n"))
		}
	}
	return "Linux"
}
