package assemble

import (
	"crypto/rand"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/platform/secretfile"
)

// maskKey gives the key of this process's masks: its cluster's, or else its home's.
func (h *Home) maskKey() string {
	if h.Node != nil {
		return h.Node.maskKey
	}
	key, err := keptMaskKey(h.Paths.Home)
	if err != nil { // A secret must be masked even on a full disk.
		h.Warn(fmt.Sprint("masks will differ after a restart, since their key cannot be kept: ", err))
		return rand.Text()
	}
	return key
}

// keptMaskKey reads a home's key, and makes it if there is none.
func keptMaskKey(home string) (string, error) {
	const shortest = 16
	path := filepath.Join(home, "mask.key")
	key, err := secretfile.Keep(path, rand.Text())
	if err == nil && len(key) < shortest {
		err = fmt.Errorf("%s is damaged; delete it to have a new one made", path)
	}
	return key, err
}
