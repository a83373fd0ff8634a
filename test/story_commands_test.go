package test

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// outcome is what a command of a story printed, and its exit code.
type outcome struct {
	result
	code int
}

func prints(text string) outcome { return outcome{result: result{stdout: text}} }

type storyCommand func(ts *testscript.TestScript, args []string) outcome

// commands returns the commands that stories have in addition to testscript's own.
func (s *story) commands() map[string]func(*testscript.TestScript, bool, []string) {
	own := map[string]storyCommand{
		"model":        s.replies.add,
		"and":          s.replies.extend,
		"belay":        s.runBelay,
		"await":        s.awaitCondition,
		"sh":           s.runShell,
		"conversation": s.printConversation,
		"request":      s.printRequest,
		"extends":      s.checkExtends,
		"stored":       s.printStored,
		"turns":        s.printTurns,
	}
	own["quiet"] = func(ts *testscript.TestScript, args []string) outcome { return own[args[0]](ts, args[1:]) }

	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range own {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s takes no !, since its exit code is part of its output", name)
			}
			s.followScript(ts)
			got := command(ts, args)
			_, _ = io.WriteString(ts.Stdout(), got.stdout) // Both streams are in memory.
			_, _ = io.WriteString(ts.Stderr(), got.stderr)
			s.names.learn(ts, got.stderr+got.stdout)
			if name == "quiet" {
				got.result = result{}
			}
			s.printed = append(s.printed, s.format(got))
		}
	}
	return commands
}

// followScript gives the world the script's folder and variables. An empty variable counts as unset.
func (s *story) followScript(ts *testscript.TestScript) {
	s.dir, s.home = ts.MkAbs("."), ts.Getenv("BELAY_HOME")
	for _, name := range s.variables {
		s.env[name] = ts.Getenv(name)
	}
	maps.DeleteFunc(s.env, func(_, value string) bool { return value == "" })
}

// format gives the lines that stand under a command in a script.
func (s *story) format(got outcome) string {
	var b strings.Builder
	for _, stream := range []struct{ mark, text string }{{"#2>", got.stderr}, {"#1>", got.stdout}} {
		for line := range strings.Lines(s.names.replace(stream.text)) {
			if !strings.HasSuffix(line, "\n") {
				line += " (no newline)"
			}
			fmt.Fprintln(&b, strings.TrimRight(stream.mark+" "+line, " \n"))
		}
	}
	if got.code != 0 {
		fmt.Fprintln(&b, "#exit", got.code)
	}
	return b.String()
}

// runBelay runs "belay ARG... [< FILE] [&]".
func (s *story) runBelay(ts *testscript.TestScript, args []string) outcome {
	if last := len(args) - 1; last >= 0 && args[last] == "&" {
		s.background = s.start(args[:last]...)
		return outcome{}
	}
	if i := slices.Index(args, "<"); i >= 0 {
		return finish(s.command(args[:i]...).stdin(ts.ReadFile(args[i+1])).start())
	}
	return finish(s.start(args...))
}

func finish(p *process) outcome {
	code := p.exitCode()
	return outcome{result{p.stdout.String(), p.stderr.String()}, code}
}

// awaitCondition waits for the belay in the background to get somewhere.
func (s *story) awaitCondition(ts *testscript.TestScript, args []string) outcome {
	switch args[0] {
	case "exit":
		return finish(s.background)
	case "stdout":
		s.background.shows(args[1])
	case "file":
		s.await(args[1], func() bool { return s.read(args[1]) != "" })
	case "no-processes":
		s.awaitNoProcesses()
	default:
		ts.Fatalf("usage: await exit | stdout TEXT | file NAME | no-processes")
	}
	return outcome{}
}

func (s *story) runShell(_ *testscript.TestScript, args []string) outcome {
	return prints(s.sh(strings.Join(args, " ")))
}

// printConversation prints the messages of the last request, after the system prompt.
func (s *story) printConversation(*testscript.TestScript, []string) outcome {
	var b strings.Builder
	for _, m := range s.lastRequest().Messages[1:] {
		text := strings.TrimSuffix(m.Content, "\n")
		for _, c := range m.Calls {
			text += " [calls " + c.Tool + "]"
		}
		fmt.Fprintf(&b, "%s: %s\n", m.Role, strings.ReplaceAll(strings.TrimPrefix(text, " "), "\n", "\n  "))
	}
	return prints(b.String())
}

// printRequest prints the headers and the body of the last request, or of request N.
func (s *story) printRequest(ts *testscript.TestScript, args []string) outcome {
	request := s.lastRequest()
	if len(args) > 0 {
		request = s.model.Requests()[number(ts, args[0])-1]
	}
	var b strings.Builder
	ts.Check(request.Header.Write(&b))
	return prints(b.String() + string(request.Body))
}

// checkExtends checks that the last request repeats request N byte for byte.
func (s *story) checkExtends(ts *testscript.TestScript, args []string) outcome {
	ts.Check(s.lastRequest().Extends(s.model.Requests()[number(ts, args[0])-1]))
	return outcome{}
}

// printStored says whether the database's files hold a text.
func (s *story) printStored(_ *testscript.TestScript, args []string) outcome {
	return prints(fmt.Sprintln(s.stored(args[0])))
}

// printTurns checks the log of the session "s", and prints each turn's prompt, its calls' statuses and its ending.
func (s *story) printTurns(*testscript.TestScript, []string) outcome {
	log, results := s.checkedLog(), map[string]event{}
	for _, e := range log.of("call.finished") {
		results[e.Call] = e
	}
	var b strings.Builder
	for _, e := range log {
		switch e.Type {
		case "turn.started":
			fmt.Fprintf(&b, "%q: ", e.Prompt)
		case "step.finished":
			// Calls are listed in the model's order, since those that run together may finish in any.
			for _, part := range e.Parts {
				if result, isCall := results[part.Call]; isCall {
					fmt.Fprintf(&b, "%s %s, ", result.Tool, result.Status)
				}
			}
		case "turn.finished":
			fmt.Fprintf(&b, "%s/%s\n", e.Outcome, e.Reason)
		}
	}
	return prints(b.String())
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

// machineHas answers the condition [watcher], which holds where the writes of commands can be watched.
func machineHas(condition string) (bool, error) {
	if condition != "watcher" {
		return false, fmt.Errorf("there is no condition named %s", condition)
	}
	return whyUnwatched() == nil, nil
}
