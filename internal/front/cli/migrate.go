package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// database gives nil unless a flag or the environment names a database.
func database(flag string, env config.Env) *local.Database {
	url := cmp.Or(flag, strings.TrimSpace(env.Get("BELAY_DATABASE_URL")))
	if url == "" {
		return nil
	}
	return &local.Database{URL: url, Keys: strings.Fields(strings.ReplaceAll(env.Get("BELAY_DATABASE_KEY"), ",", " "))}
}

func (a *app) migrateCommand(cmd *cobra.Command) {
	cmd.Long = `Copy this home's sessions, with their checkpoints, approvals and unsent webhooks, into a cluster's database.

Stop the home's server first. The home stays as it is, and a second run copies only what the first did not.`
	url := cmd.Flags().String("database", "", "the `URL` of the cluster's Postgres (default: $BELAY_DATABASE_URL)")
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object for each session")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		db := database(*url, os.Environ())
		if db == nil {
			return fmt.Errorf("%w flags: give --database URL, or set BELAY_DATABASE_URL", session.ErrInvalid)
		}
		db.Announce = true // A node with no webhook drops the announcements.
		c, err := local.Open(local.Options{Database: db})
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		var copied, already, failed int
		err = c.Machine.Migrator.Migrate(ctx, func(m machine.Migrated) {
			switch {
			case m.Error != "":
				failed++
				fmt.Fprintf(os.Stderr, "belay: session %s was not copied: %s\n", m.Session, m.Error)
			case m.Already:
				already++
			default:
				copied++
			}
			if a.json {
				_ = json.NewEncoder(os.Stdout).Encode(m) // The copy matters more than its report.
			}
		})
		if !a.json && err == nil {
			fmt.Fprintf(&stdout, "Sessions copied: %d. There already: %d. Not copied: %d.\n", copied, already, failed)
		}
		if err == nil && failed > 0 {
			return exit(exitFailed)
		}
		return err
	}
}
