package acpagent

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/coder/acp-go-sdk"
)

// These say how long an editor may take. An editor may ask the person before it writes.
const (
	readTime  = 10 * time.Second
	writeTime = 5 * time.Minute
)

// editorFiles are the editor's buffers, for as long as a run lasts.
type editorFiles struct {
	*run
	writable bool
}

func (f editorFiles) Read(path string) (string, error) {
	ctx, cancel := context.WithTimeout(f.ctx, readTime)
	defer cancel()
	r, err := f.agent.conn.ReadTextFile(ctx, acp.ReadTextFileRequest{SessionId: f.id, Path: filepath.Join(f.cwd, path)})
	return r.Content, err
}

func (f editorFiles) Write(path, text string) error {
	if !f.writable {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(f.ctx, writeTime)
	defer cancel()
	_, err := f.agent.conn.WriteTextFile(ctx, acp.WriteTextFileRequest{SessionId: f.id, Path: filepath.Join(f.cwd, path), Content: text})
	return err
}
