package files

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// removal deletes a file. Like a move, it runs as a command, so that the sandbox confines it and undo follows it.
type removal struct {
	Path string `json:"path"`
}

func prepareRemoval(in removal) (tool.Action, error) {
	check := func(old tool.File) ([]byte, error) {
		if !old.Exists {
			return nil, missingError{in.Path, leadFrom(old.Files, old.Path)}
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
	process, err := call.Sandbox.Start(ctx, sandbox.Command{Script: script, Call: call.ID, Output: &output})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	exit, err := process.Wait()
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("%s; bash can ask for the access that this needs", strings.TrimSpace(output.String()))
	}
	return err
}
