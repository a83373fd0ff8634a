package saved

import (
	"errors"
	"os"
)

// clone is of no use here, where only the small files of write and edit are copied.
func clone(_, _ *os.File) error { return errors.ErrUnsupported }
