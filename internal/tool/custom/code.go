package custom

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
)

// Each of these reads a job on stdin, calls its main, and writes the result to descriptor 3.
var (
	//go:embed main.py
	pythonMain string
	//go:embed main.js
	nodeMain string
)

const (
	inherited  = "PATH HOME NODE_PATH LANG LANGUAGE LC_ALL LC_CTYPE TMPDIR TMP TEMP"
	maxPrinted = 8 << 10 // of what failed code printed
)

// runCode sends the variables on stdin, because other commands can read a process's
// arguments and the environment that it started with.
func runCode(ctx context.Context, box sandbox.Sandbox, def kit.Tool, args json.RawMessage) (string, error) {
	job, err := json.Marshal(object{"code": def.Code, "env": def.Env, "args": args})
	if err != nil {
		return "", err
	}
	result, printed := tool.NewBuffer(maxReply), tool.NewBuffer(maxPrinted)
	process, err := box.Start(ctx, sandbox.Command{Script: script(def.Runtime), Input: bytes.NewReader(job), Output: result, Errors: printed})
	if err != nil {
		return "", err
	}
	defer process.Stop() // a child that it left would still hold its secrets
	defer context.AfterFunc(ctx, process.Stop)()
	exit, err := process.Wait()
	switch {
	case err != nil || exit.Code != 0:
		return printed.String(), cmp.Or(err, fmt.Errorf("the code failed with exit code %d", exit.Code))
	case result.Total() == 0:
		return printed.String(), errors.New("the code exited before main returned")
	case result.Total() > maxReply:
		return "", errTooLong
	}
	return result.String(), nil
}

func script(runtime string) string {
	text := "exec env -i"
	for _, name := range append(strings.Fields(inherited), sandbox.NetworkVariables()...) {
		text += fmt.Sprintf(` ${%[1]s+"%[1]s=$%[1]s"}`, name)
	}
	program, source := "python3 -B -c", pythonMain
	if runtime == "node" {
		program, source = "node -e", nodeMain
	}
	return fmt.Sprintf("%s %s %s 3>&1 1>&2", text, program, sandbox.Quote(source))
}
