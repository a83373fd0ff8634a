package tui

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/guard/redact"
)

// The history is a JSON string a line. It is only appended to, so terminals can share it.
const (
	maxHistory = 256 << 10 // This many bytes are read from the end of the file.
	maxEntry   = 16 << 10
)

// readHistory gives what it can: a terminal is of use without a history.
func readHistory(path string) (entries []string) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	_, _ = f.Seek(-maxHistory, io.SeekEnd) // A shorter file is read from its start.
	data, _ := io.ReadAll(f)
	for line := range bytes.Lines(data) {
		var entry string
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// remember adds to the history, unless the text holds a secret.
func (a *app) remember(text string) {
	if len(text) > maxEntry || a.History == "" {
		return
	}
	hasOwnSecret := redact.New(redact.FromEnv(a.Env)...).Text(text) != text
	hasProjectSecret := a.Local != nil && a.Local.Machine.Terminal.Mask(a.next.Dir, text) != text
	if hasOwnSecret || hasProjectSecret {
		return
	}
	if err := appendHistory(a.History, text); err != nil {
		a.warn("the history is not saved: " + err.Error())
	}
}

func appendHistory(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	line, err := json.Marshal(text)
	if err != nil {
		return err
	}
	// A full disk may have cut the last entry short, which would spoil this entry too.
	if end, err := f.Seek(-1, io.SeekEnd); err == nil {
		var last [1]byte
		if _, err := f.ReadAt(last[:], end); err == nil && last[0] != '\n' {
			line = append([]byte("\n"), line...)
		}
	}
	_, err = f.Write(append(line, '\n'))
	return err
}
