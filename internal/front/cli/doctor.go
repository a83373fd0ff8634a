package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

func (a *app) doctorCommand(cmd *cobra.Command) {
	cmd.Example = `  belay doctor
  belay doctor 'rm -rf build && make'
  belay doctor --approve ask git push origin main`
	var flags settings.Layer
	settingsFlags(cmd, settings.AllCommands, &flags)
	id := cmd.Flags().String("session", "", "judge with the settings and grants of the session with this `ID`, in place of the flags")
	cmd.Flags().SetInterspersed(false) // The flags after COMMAND are its own.
	a.jsonFlag(cmd)
	cmd.RunE = a.localAction(func(ctx context.Context, c *local.Service, args []string) error {
		if len(args) > 0 {
			return a.explain(ctx, c, *id, flags, strings.Join(args, " "))
		}
		if *id != "" {
			return fmt.Errorf("%w flags: --session needs a COMMAND to judge", session.ErrInvalid)
		}
		return a.examine(ctx, c, flags)
	})
}

// check is a line of the doctor's report.
type check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// examine exits 1 only if the sandbox breaks a promise, or is missing and nobody chose that, so that a
// script can tell that from a machine that merely has no key yet.
func (a *app) examine(ctx context.Context, c *local.Service, flags settings.Layer) error {
	r, err := c.Machine.Doctor.Examine(ctx, flags)
	if err != nil {
		return err
	}
	s := r.Settings
	checks := []check{
		{"version", true, version.String()},
		{"sessions", true, r.Paths.Home},
		{"config folder", true, r.Paths.Config},
		{"workspace", true, s.Dir},
		{"model", true, strings.TrimSpace(s.Model + " " + r.Route)},
	}
	if r.ModelErr != nil {
		checks[len(checks)-1] = check{"model", false, strings.ReplaceAll(r.ModelErr.Error(), "\n", " ")}
	}
	for _, p := range r.Projects {
		checks = append(checks, check{"project config", true, p.Path + map[bool]string{true: ", trusted", false: ", not trusted"}[p.Trusted]})
	}
	for _, warning := range r.Warnings {
		checks = append(checks, check{"warning", false, warning})
	}
	checks = append(checks, check{"withheld variables", true, cmp.Or(strings.Join(r.Withheld, " "), "none")})
	checks = append(checks, check{"policy", true, fmt.Sprintf("approve %s; rules: %d", s.Approve, r.Rules)})
	switch {
	case config.IsRemote(s.Sandbox):
		checks = append(checks, check{"sandbox", true, s.Sandbox + " is configured; it is on another machine, and was not tried"})
	case r.FellBack:
		err = exit(exitFailed)
		checks = append(checks, check{"sandbox", false, "none, so commands run with your rights: " + r.SandboxErr.Error() +
			". To accept that, give --sandbox none"})
	case s.Sandbox == "none":
		checks = append(checks, check{"sandbox", false, "turned off, so commands run with your rights"})
	default:
		checks = append(checks, check{"sandbox", true, s.Sandbox})
	}
	checks = append(checks, undoCheck(r))
	if r.Limits != "" {
		checks = append(checks, check{"limits", true, r.Limits})
	}
	for _, promise := range r.Checks {
		checks = append(checks, check{promise.Name, promise.Enforced, promise.Detail})
		if !promise.Enforced {
			err = exit(exitFailed)
		}
	}

	if a.json {
		return cmp.Or(listed(a, checks, "", nil), err)
	}
	table := newTable()
	for _, c := range checks {
		fmt.Fprintf(table, "%s\t%s\t%s\n", map[bool]string{true: "ok", false: "NO"}[c.OK], c.Name, display.Safe(c.Detail))
	}
	return cmp.Or(table.Flush(), err)
}

func undoCheck(r machine.Report) check {
	switch {
	case r.Settings.NoCheckpoints:
		return check{"undo", false, "turned off, so nothing can be taken back"}
	case r.WatchErr != nil:
		return check{"undo", true, "changes are inferred from scans, so an undo asks first: " + r.WatchErr.Error()}
	}
	return check{"undo", true, "writes are watched, and their old bytes saved first"}
}

type finding struct {
	Subject  string    `json:"subject"`
	Verdict  string    `json:"verdict"`
	Reason   string    `json:"reason"`
	Findings []finding `json:"findings,omitempty"`
	Grants   []string  `json:"grants,omitempty"`
}

func (a *app) explain(ctx context.Context, c *local.Service, id string, flags settings.Layer, command string) error {
	v, s, err := c.Machine.Doctor.Explain(ctx, id, flags, command)
	if err != nil {
		return err
	}
	whole := finding{Subject: command, Verdict: v.Effect.String(), Reason: v.Reason, Grants: v.Grants}
	for _, f := range v.Findings {
		whole.Findings = append(whole.Findings, finding{Subject: f.Subject, Verdict: f.Effect.String(), Reason: f.Reason})
	}
	if a.json {
		return writeJSON(whole)
	}
	fmt.Fprintf(&stdout, "%s, with approve %s and sandbox %s\n", display.Safe(strings.TrimSuffix(whole.Verdict+": "+v.Reason, ": ")), s.Approve, s.Sandbox)
	table := newTable()
	for _, f := range whole.Findings {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", f.Verdict, display.Line(f.Subject, 100), display.Safe(f.Reason))
	}
	err = table.Flush()
	for _, grant := range v.Grants {
		fmt.Fprintln(&stdout, "  for the session or project, it would grant:", display.Safe(grant))
	}
	return err
}
