package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/belay/belay/internal/tool"
)

// maxFileSize bounds the files that write and edit hold in memory.
const maxFileSize = 8 << 20

// change is what write and edit have in common: new content from old.
type change struct {
	name string

	// whole is set if the change does not build on the old content, and so
	// would lose whatever in it the model has not seen.
	whole bool

	// apply has no effects. It returns the new text and a report for the model.
	apply func(doc document, exists bool) (text, report string, err error)
}

func (c change) action() (tool.Action, error) {
	if c.name == "" {
		return tool.Action{}, errNoPath
	}
	return tool.Action{
		Path: c.name,
		Change: func(old tool.File) ([]byte, error) {
			data, _, err := c.compute(old.Data, old.Exists)
			return data, err
		},
		Run: c.run,
	}, nil
}

func (c change) compute(old []byte, exists bool) (data []byte, report string, err error) {
	if len(old) > maxFileSize {
		return nil, "", tooLarge(c.name + " is")
	}
	doc, err := decode(c.name, old)
	if err != nil {
		return nil, "", err
	}
	text, report, err := c.apply(doc, exists)
	if err != nil {
		return nil, "", err
	}
	if data, err = doc.encode(c.name, text); len(data) > maxFileSize {
		return nil, "", tooLarge(c.name + " would be")
	}
	return data, report, err
}

func tooLarge(subject string) error {
	return fmt.Errorf("%s over %d MB, the limit of write and edit; use bash", subject, maxFileSize>>20)
}

func (c change) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	old, exists, err := c.load(call)
	if err != nil {
		return tool.Result{}, err
	}
	data, report, err := c.compute(old, exists)
	if err != nil {
		return tool.Result{}, err
	}
	if exists && bytes.Equal(data, old) {
		return tool.Result{Text: c.name + " already has that content.", Seen: fingerprint(data)}, nil
	}
	// A file that is gone holds no work to lose.
	stale := exists && call.Seen != "" && call.Seen != fingerprint(old)
	if stale && c.whole {
		return tool.Result{}, fmt.Errorf("%s has changed since you last saw it, so nothing was written; read it again, without offset or limit, and keep those changes", c.name)
	}
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	if err := call.Sandbox.WriteFile(call.Path, data); err != nil {
		return tool.Result{}, failure("write", c.name, err)
	}
	if stale {
		return tool.Result{Text: report + " The file also has changes that you have not read.", Seen: call.Seen}, nil
	}
	result := tool.Result{Text: report, Seen: fingerprint(data)}
	if exists && c.whole {
		result.Before, result.After = old, data
	}
	return result, nil
}

// load reads the file, up to one byte past the limit.
func (c change) load(call tool.Call) (data []byte, exists bool, err error) {
	f, info, err := open(call, c.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	if info.IsDir() {
		return nil, false, fmt.Errorf("%s is a folder; give the path of a file", c.name)
	}
	if data, err = io.ReadAll(io.LimitReader(f, maxFileSize+1)); err != nil {
		return nil, false, failure("read", c.name, err)
	}
	return data, true, nil
}
