package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// needs checks that a command has its named arguments, and no others unless the
// last name ends in "...".
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s needs %s", cmd.Name(), strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && !strings.HasSuffix(strings.Join(names, ""), "...") {
			return fmt.Errorf("%s does not take the argument %q", cmd.Name(), args[len(names)])
		}
		return nil
	}
}

func (a *app) jsonFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object a line")
	return cmd
}

func sessionFlags(cmd *cobra.Command, id *string, latest *bool) {
	cmd.Flags().StringVar(id, "session", "", "continue the session with this `ID`, creating it if it is new")
	cmd.Flags().BoolVar(latest, "continue", false, "continue the latest session in this workspace")
	_ = cmd.RegisterFlagCompletionFunc("session", completeSessions) // it fails only for a flag that does not exist
}

func checkSessionFlags(cmd *cobra.Command, id string, latest bool) error {
	if cmd.Flags().Changed("session") && (latest || id == "") {
		return fmt.Errorf("%w flags: --session needs an ID, and does not go with --continue", session.ErrInvalid)
	}
	return nil
}

func settingsFlags(cmd *cobra.Command, s *session.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&s.Model, "model", "", "the model, as `PROVIDER/ID`")
	flags.StringVar(&s.BaseURL, "base-url", "", "the `URL` of the provider's API, such as http://localhost:8080/v1")
	flags.IntVar(&s.ContextWindow, "context-window", 0, "the model's context window, in `tokens`")
	flags.StringVar(&s.Dir, "dir", "", "the workspace `PATH` (default: the session's, or the current directory)")
	flags.StringVar(&s.Approve, "approve", "", "what needs approval: `MODE` is ask, auto, all or none (default: auto in a sandbox, else ask)")
	flags.StringVar(&s.Sandbox, "sandbox", "", "where commands run: `NAME` is os, none, daytona or one of [sandboxes] (default: os if it works here)")
	flags.StringVar(&s.Agent, "agent", "", "have an ACP agent run the turn: `NAME` is claude, codex, gemini, opencode, pi, one in config.toml, or native")
	flags.StringArrayVar(&s.Allow, "allow", nil, "let what a `RULE` matches run, such as 'bash(go test)'; may be repeated")
	flags.StringArrayVar(&s.Ask, "ask", nil, "ask about what a `RULE` matches; may be repeated")
	flags.StringArrayVar(&s.Deny, "deny", nil, "deny what a `RULE` matches, such as 'write(*.lock)'; may be repeated")
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("dir")
	_ = cmd.RegisterFlagCompletionFunc("approve", cobra.FixedCompletions(config.ApproveModes(), cobra.ShellCompDirectiveNoFileComp))
}

// turnFlags are the model's options and the budgets.
func turnFlags(cmd *cobra.Command, s *session.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&s.Thinking, "thinking", "", "how hard the model reasons: `LEVEL` is off, low, medium or high")
	flags.IntVar(&s.MaxOutput, "max-output-tokens", 0, "cap each reply at `N` tokens")
	flags.BoolVar(&s.NoCompaction, "no-compaction", false, "fail when the context window is full, and do not summarise")
	flags.BoolVar(&s.NoCheckpoints, "no-checkpoints", false, "save no old bytes, so that nothing can be undone; mode auto then asks before writes")
	flags.IntVar(&s.MaxSteps, "max-steps", 0, "end the turn after `N` steps")
	flags.Int64Var(&s.MaxTokens, "max-tokens", 0, "end the turn once it has used `N` tokens, in and out")
	flags.Float64Var(&s.MaxCost, "max-cost", 0, "end the turn once it has cost this many US `DOLLARS`")
	flags.StringArrayVar(&s.Fallback, "fallback", nil, "a `MODEL` that takes over on an outage or with no quota left; may be repeated")
	flags.StringVar(&s.ToolCalls, "tool-calls", "", "`HOW` the model calls tools: native, or text for one that has no tool calls of its own")
	flags.StringArrayVar(&s.LlamaArgs, "llama-arg", nil, "an `ARGUMENT` for the llama-server that belay starts; may be repeated")
	flags.StringArrayVar(&s.Skills, "skill", nil, "load the skill of this `NAME` before the model asks; may be repeated")
	flags.Func("timeout", "end the turn after this `TIME`, such as 20m", milliseconds(&s.TimeoutMS))
	flags.Func("approval-timeout", "deny a call whose approval has waited this `TIME`, such as 30m (default: never)", milliseconds(&s.ApprovalTimeoutMS))
}

func milliseconds(ms *int64) func(string) error {
	return func(text string) error {
		d, err := time.ParseDuration(text)
		*ms = config.Milliseconds(d)
		return err
	}
}
