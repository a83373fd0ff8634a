package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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
	_ = cmd.RegisterFlagCompletionFunc("session", completeSessions) // It fails only for a flag that does not exist.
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
