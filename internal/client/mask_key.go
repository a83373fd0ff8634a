package client

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
)

// Masker gives a redactor that makes the same masks of these values as a session's log does.
func (c *Client) Masker(values ...string) *redact.Redactor { return c.redactor.Only(values...) }

// maskKey gives the key of this client's masks: its cluster's, or else its home's.
func (c *Client) maskKey() string {
	if c.node != nil {
		return c.node.maskKey
	}
	key, err := keptMaskKey(c.paths.Home)
	if err != nil { // a secret must be masked even on a full disk
		c.opts.Warn(fmt.Sprint("masks will differ after a restart, since their key cannot be kept: ", err))
		return rand.Text()
	}
	return key
}

// keptMaskKey reads a home's key, and makes it if there is none.
func keptMaskKey(home string) (string, error) {
	const shortest = 16
	path := filepath.Join(home, "mask.key")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createWhole(path, rand.Text()+"\n"); err == nil || errors.Is(err, fs.ErrExist) {
			data, err = os.ReadFile(path)
		}
	}
	key := strings.TrimSpace(string(data))
	if err == nil && len(key) < shortest {
		err = fmt.Errorf("%s is damaged; delete it to have a new one made", path)
	}
	return key, err
}

// createWhole makes a file of mode 0600 that no other process sees half written. It fails if the file exists.
func createWhole(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err = os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(draft.Name(), path) // the file system has no hard links
	}
	return err
}
