package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// checkArguments holds a command to its usage line. A last name that is in brackets, or ends in "...", may stand for many words.
func checkArguments(cmd *cobra.Command, args []string) error {
	required, _, hasOptional := strings.Cut(cmd.Use, "[")
	required, repeats := strings.CutSuffix(required, "...")
	names := strings.Fields(required)[1:]
	switch {
	case len(args) < len(names):
		return fmt.Errorf("%s needs %s", cmd.Name(), names[len(args)])
	case len(args) > len(names) && !hasOptional && !repeats:
		return fmt.Errorf("%s does not take the argument %q", cmd.Name(), args[len(names)])
	}
	return nil
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object a line")
}

func sessionFlags(cmd *cobra.Command, id *string, latest *bool) {
	cmd.Flags().StringVar(id, "session", "", "continue the session with this `ID`, creating it if it is new")
	cmd.Flags().BoolVar(latest, "continue", false, "continue the latest session in this workspace")
	_ = cmd.RegisterFlagCompletionFunc("session", completeSessions) // Registering fails only for a flag that does not exist.
}

func checkSessionFlags(cmd *cobra.Command, id string, latest bool) error {
	if cmd.Flags().Changed("session") && (latest || id == "") {
		return fmt.Errorf("%w flags: --session needs an ID, and does not go with --continue", session.ErrInvalid)
	}
	return nil
}

// settingsFlags gives a command the flags that the table of settings has for its group of commands.
func settingsFlags(cmd *cobra.Command, group settings.Commands, l *settings.Layer) {
	for _, s := range settings.Table {
		if s.Flag == "" || s.Commands < group {
			continue
		}
		value := settingFlag{s, l}
		flag := cmd.Flags().VarPF(value, s.Flag, "", s.Help)
		switch value.Type() {
		case "bool":
			flag.NoOptDefVal = "true"
		case "stringArray":
			flag.Usage += "; may be repeated"
		}
	}
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("dir")
	_ = cmd.RegisterFlagCompletionFunc("approve", cobra.FixedCompletions(settings.Find("approve").Choices, cobra.ShellCompDirectiveNoFileComp))
}

// settingFlag is the value of a setting's flag.
type settingFlag struct {
	setting *settings.Setting
	layer   *settings.Layer
}

func (f settingFlag) Set(text string) error { return f.setting.SetFlag(f.layer, text) }
func (settingFlag) String() string          { return "" }

// Type gives the names by which cobra knows a switch and a flag that may be repeated.
func (f settingFlag) Type() string {
	switch f.setting.Get(f.layer).(type) {
	case bool:
		return "bool"
	case []string:
		return "stringArray"
	}
	return "string"
}

func completeSessions(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return complete(cmd, func(c service.Service) (found []cobra.Completion, err error) {
		sessions, err := c.Sessions(cmd.Context(), 200)
		for _, s := range sessions {
			found = append(found, cobra.CompletionWithDesc(s.ID, s.Status+": "+display.Line(s.Title, 60)))
		}
		return found, err
	})
}

func completeApprovals(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return complete(cmd, func(c service.Service) (found []cobra.Completion, err error) {
		events, err := c.Approvals(cmd.Context())
		for _, e := range events {
			request, _ := e.Body.(session.ApprovalRequested)
			found = append(found, cobra.CompletionWithDesc(request.Approval, request.Tool+" "+display.RequestSubject(request)))
		}
		return found, err
	})
}

func complete(cmd *cobra.Command, list func(service.Service) ([]cobra.Completion, error)) ([]cobra.Completion, cobra.ShellCompDirective) {
	c, err := open(serverOf(cmd), local.Options{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer c.Close()
	found, err := list(c)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for i := range found {
		found[i] = display.Safe(found[i])
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// first completes only a command's first argument.
func first(f cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return f(cmd, args, prefix)
	}
}

// refuseUnknownShells makes cobra's completion command check its argument. It
// would print its help with exit code 0, for a shell to run as a script.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}
