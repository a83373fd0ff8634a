package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

const (
	confinedDescription = " Sandboxed: it writes only the workspace, caches and a /tmp that other tools do not see (emptied when the session parks or exits), " +
		"has its own localhost and no network, " +
		"and cannot read credentials. Widen only what a command needs; each widening needs the user's approval."
	accessProperties = `,"network":{"type":"boolean","description":"Via an HTTP proxy"},` +
		`"host_ports":{"type":"array","items":{"type":"integer"},"description":"User's localhost ports to reach"},` +
		`"publish_ports":{"type":"array","items":{"type":"integer"},"description":"Ports to show the user"},` +
		`"read_paths":{"type":"array","items":{"type":"string"},"description":"Credentials"},` +
		`"write_paths":{"type":"array","items":{"type":"string"}}`
)

// A person has to read all that a call asks for.
const (
	maxEntries = 16
	maxPath    = 4096
)

type confinedInput struct {
	bashInput
	Network      bool     `json:"network"`
	HostPorts    []int    `json:"host_ports"`
	PublishPorts []int    `json:"publish_ports"`
	ReadPaths    []string `json:"read_paths"`
	WritePaths   []string `json:"write_paths"`
}

// access checks what the call asks for, and sorts it so that the same request
// always looks the same.
func (in confinedInput) access() (a sandbox.Access, err error) {
	a.Network, a.NoUndo = in.Network, in.NoUndo
	if a.HostPorts, err = checkPorts("host_ports", in.HostPorts); err != nil {
		return a, err
	}
	if a.PublishPorts, err = checkPorts("publish_ports", in.PublishPorts); err != nil {
		return a, err
	}
	for _, port := range a.HostPorts {
		if slices.Contains(a.PublishPorts, port) {
			return a, fmt.Errorf("port %d is in both host_ports and publish_ports", port)
		}
	}
	if a.ReadPaths, err = checkPaths("read_paths", in.ReadPaths); err != nil {
		return a, err
	}
	a.WritePaths, err = checkPaths("write_paths", in.WritePaths)
	return a, err
}

func checkPorts(name string, ports []int) ([]int, error) {
	for _, port := range ports {
		if port < 1 || port > 65535 {
			return nil, fmt.Errorf("%s: %d is not between 1 and 65535", name, port)
		}
	}
	return distinct(name, ports)
}

func checkPaths(name string, paths []string) ([]string, error) {
	for _, path := range paths {
		switch {
		case strings.TrimSpace(path) == "":
			return nil, fmt.Errorf("%s: a path is empty", name)
		case len(path) > maxPath:
			return nil, fmt.Errorf("%s: a path is longer than %d bytes", name, maxPath)
		case strings.ContainsFunc(path, func(c rune) bool { return c < ' ' }):
			return nil, fmt.Errorf("%s: %q contains a control character", name, path)
		}
	}
	return distinct(name, paths)
}

func distinct[T int | string](name string, entries []T) ([]T, error) {
	entries = slices.Compact(slices.Sorted(slices.Values(entries)))
	if len(entries) > maxEntries {
		return nil, fmt.Errorf("%s has more than %d entries", name, maxEntries)
	}
	return entries, nil
}
