package shell

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

const (
	confinedDescription = " Sandboxed: its /tmp may not outlast this turn, it " +
		"has its own localhost, reaches only allowed hosts, where a proxy adds the user's logins, " +
		"and cannot read credentials. Widen only what a command needs; that asks the user."
	accessProperties = `,"hosts":{"type":"array","items":{"type":"string"},"description":"Such as pypi.org"},` +
		`"write_hosts":{"type":"array","items":{"type":"string"},"description":"To push or post as the user"},` +
		`"ssh_hosts":{"type":"array","items":{"type":"string"},"description":"For git over ssh"},` +
		`"network":{"type":"boolean","description":"Any host"},` +
		`"host_ports":{"type":"array","items":{"type":"integer"},"description":"User's localhost ports to reach"},` +
		`"publish_ports":{"type":"array","items":{"type":"integer"},"description":"Ports to show the user"},` +
		`"read_paths":{"type":"array","items":{"type":"string"},"description":"Credentials"},` +
		`"write_paths":{"type":"array","items":{"type":"string"}}`
)

// These limits are low because a person has to read all that a call asks for.
const (
	maxEntries = 16
	maxPath    = 4096
)

type confinedInput struct {
	bashInput
	Network      bool     `json:"network"`
	Hosts        []string `json:"hosts"`
	WriteHosts   []string `json:"write_hosts"`
	SSHHosts     []string `json:"ssh_hosts"`
	HostPorts    []int    `json:"host_ports"`
	PublishPorts []int    `json:"publish_ports"`
	ReadPaths    []string `json:"read_paths"`
	WritePaths   []string `json:"write_paths"`
}

// access checks what the call asks for, and sorts it so that the same request
// always looks the same.
func (in confinedInput) access() (a sandbox.Access, err error) {
	a.NoUndo = in.NoUndo
	a.Network = in.Network && len(in.Hosts) == 0 // A call that gives both has said which hosts it needs.
	var errs [8]error                            // The model is told of the first.
	a.Hosts, errs[0] = checkHosts("hosts", in.Hosts, cleanDomain)
	a.WriteHosts, errs[1] = checkHosts("write_hosts", in.WriteHosts, sandbox.CleanHost)
	a.SSHHosts, errs[2] = checkHosts("ssh_hosts", in.SSHHosts, sandbox.CleanHost)
	a.HostPorts, errs[3] = checkPorts("host_ports", in.HostPorts)
	a.PublishPorts, errs[4] = checkPorts("publish_ports", in.PublishPorts)
	if i := slices.IndexFunc(a.HostPorts, func(port int) bool { return slices.Contains(a.PublishPorts, port) }); i >= 0 {
		errs[5] = fmt.Errorf("port %d is in both host_ports and publish_ports", a.HostPorts[i])
	}
	a.ReadPaths, errs[6] = checkPaths("read_paths", in.ReadPaths)
	a.WritePaths, errs[7] = checkPaths("write_paths", in.WritePaths)
	return a, cmp.Or(errs[:]...)
}

func checkHosts(name string, entries []string, clean func(string) (string, bool)) ([]string, error) {
	var hosts []string
	for _, entry := range entries {
		host, ok := clean(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("%s: %.300q is not a host; give a name such as example.com, with no scheme, user, port or path", name, entry)
		}
		hosts = append(hosts, host)
	}
	return distinct(name, hosts)
}

// cleanDomain takes a host, or all those under a domain, as in *.example.com.
func cleanDomain(entry string) (string, bool) {
	domain, hasStar := strings.CutPrefix(entry, "*.")
	if !hasStar {
		return sandbox.CleanHost(entry)
	}
	domain, ok := sandbox.CleanHost(domain)
	return "*." + domain, ok && strings.Contains(domain, ".")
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
