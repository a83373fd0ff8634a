package acp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// scratchScript makes a folder and prints its path. It then prints whatever is written to
// the pipe "knock" in that folder, and removes the folder when it is stopped.
const scratchScript = `d=$(mktemp -d "${TMPDIR:-/tmp}/belay-agent.XXXXXX") && mkfifo "$d/knock" || exit
trap 'rm -rf "$d"' EXIT; trap exit TERM
exec 3<>"$d/knock"; echo "$d"; cat <&3 & wait`

// makeScratch makes a temporary folder in the sandbox, and fills it with the files that the agent is launched with.
// It works through commands, since their /tmp may be one that belay itself cannot reach.
func (g *guest) makeScratch(ctx context.Context) error {
	lines, err := g.startHelper(ctx, sandbox.Command{Script: scratchScript}, "")
	if err != nil {
		return err
	}
	g.scratch = lines.Text()

	choice, files := g.Choice, map[string]string{}
	choice.Scratch = g.scratch
	if len(g.tools) > 0 {
		choice.Tools = g.relayCommand()
		files[relayName] = relay
		go g.serveTools(lines)
	}
	g.launch = g.Profile.Launch(choice)
	maps.Copy(files, g.launch.Files)
	if g.Home != nil {
		files["home/.keep"] = ""
	}
	for name, content := range g.Home {
		files["home/"+name] = content
	}
	for name, content := range files {
		file := g.scratch + "/" + name
		script := fmt.Sprintf("mkdir -p %s && cat >%s && chmod 700 %[2]s", sandbox.Words(path.Dir(file)), sandbox.Words(file))
		if _, err := g.output(ctx, sandbox.Command{Script: script, Input: strings.NewReader(content)}); err != nil {
			return err
		}
	}
	return nil
}

// startHelper starts a command that lasts as long as the agent does, and returns its output with the first line scanned.
// If the command prints no line, the error is ifSilent followed by the command's stderr.
func (g *guest) startHelper(ctx context.Context, cmd sandbox.Command, ifSilent string) (*bufio.Scanner, error) {
	printed, output := io.Pipe()
	stderr := tool.NewBuffer(1 << 10)
	cmd.Output, cmd.Errors = output, stderr
	p, err := g.Sandbox.Start(ctx, cmd)
	if err != nil {
		return nil, err
	}
	go func() {
		_, err := p.Wait()
		output.CloseWithError(cmp.Or(err, errors.New(strings.TrimSpace(stderr.String()))))
	}()
	g.stopHelpers = append(g.stopHelpers, func() { _ = printed.Close() }, p.Stop)
	defer context.AfterFunc(ctx, func() { output.CloseWithError(context.Cause(ctx)) })()
	lines := bufio.NewScanner(printed)
	lines.Buffer(nil, 1<<20) // The tunnel's lines are the longest, and Node reads 64 KiB at a time.
	if !lines.Scan() {
		return nil, fmt.Errorf("%s%w", ifSilent, lines.Err())
	}
	return lines, nil
}

// output runs a command to its end, and gives what it printed.
func (g *guest) output(ctx context.Context, cmd sandbox.Command) (string, error) {
	stdout, stderr := tool.NewBuffer(1<<20), tool.NewBuffer(1<<10)
	cmd.Output, cmd.Errors = stdout, stderr
	exit, err := sandbox.Run(ctx, g.Sandbox, cmd)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}
