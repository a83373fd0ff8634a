package turn

import (
	"encoding/json"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/tool/charset"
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
	fileText := t.text(j.path, source)
	var args map[string]json.RawMessage // The other arguments, numbers among them, keep their very digits.
	if err := json.Unmarshal(j.request.Input, &args); err != nil {
		return err
	}
	for name, value := range args {
		var text string
		if json.Unmarshal(value, &text) != nil || text == j.action.Path || !redact.HasMask(text) {
			continue
		}
		if text, err = t.log.redactor.Load().Restore(text, fileText); err != nil {
			return err
		}
		if args[name], err = json.Marshal(text); err != nil {
			return err
		}
	}
	input, err := json.Marshal(args)
	if err == nil {
		j.action, err = j.tool.Prepare(input)
	}
	return err
}

// text gives the content of the file at a real path as the model reads it. That of a binary file stays as it is.
func (t *turn) text(path string, data []byte) string {
	file := charset.NewProject(t.Sandbox).Decode(path, data)
	if file.Kind == charset.Binary {
		return string(data)
	}
	return file.Text
}
