// Package runner serves Agenta's runner contract, over HTTP and on stdio.
//
// A request becomes a plan, and a turn's updates become events, with no I/O.
// Both transports go through [Runner.serve], which joins the two to the client.
// The package reaches sessions only through that client, and shows only the items of package view.
package runner

import (
	"sync"

	"github.com/belay/belay/internal/platform/version"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/settings/config"
)

// Runner runs requests on a client.
type Runner struct {
	// Dir, if it is set, is every run's workspace. It must be under one of the host's roots.
	Dir string

	client *admit.Service
	env    config.Env
	busy   sync.Map // It holds a [visit] for each session that is serving a request.
}

// New makes a runner whose requests are bounded by h.
func New(c *admit.Service, env config.Env) *Runner {
	return &Runner{client: c, env: env}
}

// Health gives what the contract adds to the server's /health.
func (r *Runner) Health() map[string]any {
	return map[string]any{"runner": version.String(), "protocol": 1, "engines": []string{"sandbox-agent"}, "harnesses": harnesses()}
}
