package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/postgres"
	"github.com/belay/belay/internal/store/sqlite"
)

// Database is the Postgres that the nodes of a cluster share.
type Database struct {
	URL      string
	Keys     []string // The first encrypts secrets and exact arguments, and any decrypts them.
	Announce bool     // Events are to be announced.
	Log      *slog.Logger
}

func (d *Database) secrets(env config.Env) []string {
	if d == nil {
		return nil
	}
	return append(slices.Clone(d.Keys), env.Get("PGPASSWORD"), postgres.Password(d.URL))
}

// Node is this process as one of a cluster.
type Node struct {
	*postgres.Store
	Name string // The other nodes know this home by this name.

	home    string
	salt    string // Remote sandboxes are named with this.
	maskKey string // This is the key of the first home to join, whose sessions may have been migrated.
	cluster string // This names the database. The salt cannot, since a home gives its own to every new database.
}

func joinCluster(d Database, home string) (*Node, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // Another node may be migrating the schema.
	defer cancel()
	name, nameErr := keptName(filepath.Join(home, "node"))
	salt, saltErr := keptName(saltFile(home))
	maskKey, keyErr := keptMaskKey(home)
	if err := cmp.Or(nameErr, saltErr, keyErr); err != nil {
		return nil, fmt.Errorf("belay's home: %w", err)
	}
	db, err := postgres.Open(ctx, postgres.Options{URL: d.URL, Keys: d.Keys, Home: name, Announce: d.Announce, Log: d.Log})
	if err != nil {
		return nil, err
	}
	n := &Node{Store: db, Name: name, home: home, salt: salt, maskKey: maskKey, cluster: store.NewID() + store.NewID()}
	for _, shared := range []struct {
		name  string
		value *string
	}{{"salt", &n.salt}, {"cluster", &n.cluster}, {"mask_key", &n.maskKey}} {
		if *shared.value, err = db.Setting(ctx, shared.name, *shared.value); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return n, nil
}

// HasAll reports whether this cluster's is the only database that the home has had, and so knows all of its workspaces.
func (n *Node) HasAll() bool {
	first := filepath.Join(n.home, "cluster")
	_ = os.Symlink(n.cluster, first) // The link goes on naming the first cluster.
	cluster, _ := os.Readlink(first)
	_, err := os.Stat(sqlite.Path(n.home))
	return err != nil && cluster == n.cluster
}

// HomeDatabase is the store that a migration moves sessions out of.
type HomeDatabase = sqlite.Store

// Adoptee is a session as a migration hands it to a cluster.
type Adoptee = postgres.Adoptee

// OpenHomeDatabase opens the database that the home had before it joined the cluster.
func (n *Node) OpenHomeDatabase() (*HomeDatabase, error) {
	if _, err := os.Stat(sqlite.Path(n.home)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no sessions; set BELAY_HOME to the home to move", n.home)
	}
	return sqlite.Open(n.home)
}
