package turn

import (
	"encoding/json"

	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/textfile"
)

// unmask gives a change to a file the secrets that the model saw in that same
// file only as masks. Any other mask is refused: writing it would destroy a
// secret, and putting it back would move one.
func (t *turn) unmask(j *job, files overlay) error {
	if j.action.Change == nil || j.action.Foreign || !redact.HasMask(string(j.request.Input)) {
		return nil
	}
	source, _, err := t.readFile(j.path, files)
	if err != nil {
		return err
	}
	var args map[string]any
	if err := json.Unmarshal(j.request.Input, &args); err != nil {
		return err
	}
	for name, value := range args {
		if text, ok := value.(string); ok && text != j.action.Path {
			if args[name], err = t.log.redactor.Load().Restore(text, textfile.Decode(source)); err != nil {
				return err
			}
		}
	}
	input, err := json.Marshal(args)
	if err == nil {
		j.action, err = j.tool.Prepare(input)
	}
	return err
}
