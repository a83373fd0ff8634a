package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/platform/patch"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// PatchTool returns apply_patch. Each file of a patch is a call of edit or write
// in all but form, so it passes the same rules and checks.
func PatchTool() tool.Tool {
	return tool.Tool{
		Tool: tool.Declare("apply_patch", "Add, update, move or delete files, from *** Begin Patch to *** End Patch.",
			`"input":{"type":"string"}`, "input"),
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
			if hunks, _ := patch.Hunks(s.Body); len(hunks) > 0 { // Parse has checked the hunks.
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
	input, _ := json.Marshal(in) // The input holds only strings, which always encode.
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

// removal deletes a file. Like a move, it runs as a command, so that the sandbox confines it and undo follows it.
type removal struct {
	Path string `json:"path"`
}

func prepareRemoval(in removal) (tool.Action, error) {
	check := func(old tool.File) ([]byte, error) {
		if !old.Exists {
			return nil, missingError{in.Path, missingAdvice(old.Files, old.Path)}
		}
		return nil, refuseLink(old.Files, in.Path)
	}
	run := func(ctx context.Context, call tool.Call) (tool.Result, error) {
		if err := runScript(ctx, call, "rm -- "+sandbox.Quote(call.Path)); err != nil {
			return tool.Result{}, failure("delete", in.Path, err)
		}
		return tool.Result{Text: "Deleted " + in.Path + ".", Seen: seenMissing}, nil
	}
	return tool.Action{Path: in.Path, Locate: locate, Change: check, Removes: true, Contained: true, Run: run}, nil
}

// move renames a file, which keeps its mode.
type move struct {
	Path string `json:"path"`
	From string `json:"from"`
}

func prepareMove(in move) (tool.Action, error) {
	if strings.HasSuffix(in.Path, "/") {
		return tool.Action{}, fmt.Errorf("%s names a folder; give the whole path to move %s to", in.Path, in.From)
	}
	check := func(there tool.File) ([]byte, error) {
		if there.Exists {
			return nil, fmt.Errorf("%s cannot be moved to %s, which exists; delete that first if it is to be replaced", in.From, in.Path)
		}
		if err := refuseLink(there.Files, in.Path); err != nil {
			return nil, err
		}
		return nil, refuseLink(there.Files, in.From)
	}
	run := func(ctx context.Context, call tool.Call) (tool.Result, error) {
		script := fmt.Sprintf("mkdir -p -- %s && mv -- %s %s", sandbox.Quote(filepath.Dir(call.Path)), sandbox.Quote(call.From), sandbox.Quote(call.Path))
		if err := runScript(ctx, call, script); err != nil {
			return tool.Result{}, failure("move", in.From, err)
		}
		return tool.Result{Text: fmt.Sprintf("Moved %s to %s.", in.From, in.Path)}, nil
	}
	return tool.Action{Path: in.Path, From: in.From, Locate: locate, Change: check, Contained: true, Run: run}, nil
}

// refuseLink keeps the removal or renaming of a link from falling on the file that it leads to.
func refuseLink(files sandbox.Files, name string) error {
	dir, err := files.Resolve(filepath.Dir(name))
	if err != nil {
		return err
	}
	entry := lookalike(files, filepath.Join(locate(files, dir), filepath.Base(name)))
	real, err := files.Resolve(entry)
	if err == nil && real != entry {
		return fmt.Errorf("%s is a symbolic link; remove or move it with bash", name)
	}
	return err
}

func runScript(ctx context.Context, call tool.Call, script string) error {
	var output strings.Builder
	exit, err := sandbox.Run(ctx, call.Sandbox, sandbox.Command{Script: script, Call: call.ID, Output: &output})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("%s; bash can ask for the access that this needs", strings.TrimSpace(output.String()))
	}
	return err
}
