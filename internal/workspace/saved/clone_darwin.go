package saved

import (
	"errors"
	"os"
)

// clone is not supported on macOS, where only the small files of write and edit are copied.
func clone(_, _ *os.File) error { return errors.ErrUnsupported }
