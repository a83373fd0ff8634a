package local

import (
	"os"
	"syscall"
)

const (
	adoptsOrphans  = false // Orphans go to launchd.
	descriptorsDir = "/dev/fd"
	fionread       = 0x4004667f // This is FIONREAD in <sys/filio.h>.
)

func executable() (string, error) { return os.Executable() }

// namespaces is nil, as macOS has none.
func namespaces(bool) *syscall.SysProcAttr { return nil }

func prepareOS(setup) error { return nil }

func shedPrivileges(setup) error { return nil }
