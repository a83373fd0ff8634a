// Package textfile reads the files that people write for belay, and replaces a file whole. It parses none of them.
package textfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns up to limit bytes of text, and whether there was more. It takes
// UTF-8, or UTF-16 with a byte order mark, and gives lines that end in "\n".
func Read(r io.Reader, limit int) (text string, cut bool, err error) {
	r = transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	text = strings.ToValidUTF8(string(data[:min(len(data), limit)]), "")
	return strings.ReplaceAll(text, "\r\n", "\n"), len(data) > limit, err
}

// Decode gives a file's content as text: as it is, unless a byte order mark says UTF-16.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Bad input becomes U+FFFD.
	return string(text)
}

// Replace writes a file in one step, so that no reader sees half of it. It makes the file's folder if that is missing.
func Replace(path string, text []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(text)
	if err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
