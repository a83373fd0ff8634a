// Package local implements package service in this process. [Open] is where belay's parts are joined.
//
// A prompt goes from [Service.Submit] to the queue (package schedule), which has an owner claim the session (package owner). The
// owner has the session's parts made (package assemble), and drives the turn (package turn), whose engine asks the model.
// This package runs no turn itself, and knows nothing of front ends.
package local

import (
	"sync"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/schedule"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/internal/workspace/transfer"
)

type (
	// Options configures a service.
	Options = assemble.Options
	// Host is a server's own settings, which bound those of its requests.
	Host = assemble.Host
	// Database makes the service a node of a cluster.
	Database = assemble.Database
	// Loop replaces the policies of belay's own loop.
	Loop = assemble.Loop
)

// CustomModel names, in a session's settings, a model that the options bring.
func CustomModel(name string) string { return config.Custom + "/" + name }

// Service is a [service.Service] with more that only this process can do. It is safe for concurrent use.
type Service struct {
	turns
	commands
	index
	logs
	workspaces
	offerings
	Machine machine.Machine

	// Package admit builds a server on these. Front ends leave them alone.
	Home   *assemble.Home
	Worker schedule.Worker

	close func() error
}

// Open opens a home.
func Open(opts Options) (*Service, error) {
	roster := owner.NewRoster(opts.MaxTurns)
	home, err := assemble.Open(roster.Life, opts)
	if err != nil {
		return nil, err
	}
	parts := assemble.Assembler{Home: home, Models: assemble.NewModels(home), Remotes: &assemble.Remotes{Home: home, Roster: roster}}
	registry := &owner.Registry{
		Store: home.Store, Redactor: home.Redactor, Vault: &owner.Vault{Roster: roster}, Folders: home.Folders, Leftovers: parts.Remotes, Warn: home.Warn,
	}
	o := &owner.Owner{
		Registry: registry, Roster: roster, Settings: home, Make: parts.Make, Responder: opts.Responder, Env: home.Env, Linger: opts.Linger,
		Link: store.Embedded{}, Placement: place.Local{Folders: home.Folders, IsServer: opts.Host != nil, Warn: home.Warn},
	}
	var queue schedule.Queue = &schedule.Local{Owner: o, Chores: home.Chores}
	if node := home.Node; node != nil {
		queue = schedule.Cluster{Owner: o, Jobs: node, Here: queue}
		o.Link = node
		o.Placement = place.Cluster{Node: node, Folders: home.Folders, Home: node.Name, HasAll: node.HasAll}
		if node.Seals() {
			registry.Vault.Sealed = node
		} else {
			registry.Vault.Node = node
		}
	}
	recorder := commands{o, queue, home}
	return &Service{
		turns: turns{o, queue, recorder}, commands: recorder, index: index{registry, roster}, logs: logs{registry, roster},
		workspaces: workspaces{o, parts, transfer.Copier{Log: home.Store, Archive: home.Archive}}, offerings: offerings{o, parts},
		Machine: machine.New(parts, registry),
		Home:    home, Worker: schedule.Worker{Queue: queue, Owner: o, Reap: parts.Remotes.ReapAll},
		close: sync.OnceValue(func() error {
			roster.Close()
			parts.Models.Close()
			return home.Store.Close()
		}),
	}, nil
}

// Close interrupts the turns that this process runs, waits for them to be recorded, and closes the store.
func (s *Service) Close() error { return s.close() }
