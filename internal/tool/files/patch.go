package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/platform/patch"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// PatchTool returns apply_patch. Each file of a patch is a call of edit or write
// in all but form, so it passes the same rules and checks.
func PatchTool() tool.Tool {
	return tool.Tool{
		Tool: model.Tool{
			Name:        "apply_patch",
			Description: "Add, update, move or delete files, from *** Begin Patch to *** End Patch.",
			Schema:      json.RawMessage(`{"type":"object","properties":{"input":{"type":"string"}},"required":["input"],"additionalProperties":false}`),
		},
		StandsFor: []string{"edit", "write"},
		Prepare:   tool.Typed(preparePatch),
	}
}

type patchInput struct {
	Input string `json:"input"`
}

func preparePatch(in patchInput) (action tool.Action, _ error) {
	sections, err := patch.Parse(in.Input)
	if err != nil {
		return action, err
	}
	for i, s := range sections {
		switch s.Op {
		case patch.Add:
			action.Parts = append(action.Parts, part("write", prepareWrite, writeInput{Path: s.Path, Content: s.Body}))
		case patch.Delete:
			// A file that is deleted and added again is replaced, and so keeps its mode and encoding.
			if isReplaced := i+1 < len(sections) && sections[i+1].Op == patch.Add && sections[i+1].Path == s.Path; !isReplaced {
				action.Parts = append(action.Parts, part("write", prepareRemoval, removal{Path: s.Path}))
			}
		case patch.Update:
			if hunks, _ := patch.Hunks(s.Body); len(hunks) > 0 { // They have been checked.
				action.Parts = append(action.Parts, part("edit", prepareUpdate, updateInput{Path: s.Path, Hunks: s.Body}))
			}
			if s.MoveTo != "" && filepath.Clean(s.MoveTo) != filepath.Clean(s.Path) {
				action.Parts = append(action.Parts, part("write", prepareMove, move{Path: s.MoveTo, From: s.Path}))
			}
		}
	}
	if len(action.Parts) == 0 {
		return action, errors.New("the patch changes nothing")
	}
	return action, nil
}

// part makes a call that rules see under the name of the tool whose work it does.
func part[In any](name string, prepare func(In) (tool.Action, error), in In) tool.Part {
	input, _ := json.Marshal(in) // It has only strings.
	return tool.Part{Tool: tool.Tool{Tool: model.Tool{Name: name}, Unchecked: true, Prepare: tool.Typed(prepare)}, Input: input}
}

type updateInput struct {
	Path  string `json:"path"`
	Hunks string `json:"hunks"`
}

func prepareUpdate(in updateInput) (tool.Action, error) {
	hunks, err := patch.Hunks(in.Hunks)
	if err != nil {
		return tool.Action{}, err
	}
	return change{name: in.Path, apply: func(doc document, exists bool) (text, report string, err error) {
		if !exists {
			return "", "", fmt.Errorf("%s does not exist; check the path, or create the file with %q", in.Path, patch.Add)
		}
		return applyHunks(in.Path, doc.text, hunks)
	}}.action()
}
