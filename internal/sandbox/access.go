package sandbox

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Access is what one command may reach beyond its confinement. It lasts as long
// as that command and its children do, and never uncovers belay's own folders.
type Access struct {
	Network      bool     // Network reaches any other machine, unless Hosts names some, and none of this machine's ports.
	Hosts        []string // Hosts are other machines, as globs of names.
	HostPorts    []int    // HostPorts are TCP ports on this machine's loopback.
	PublishPorts []int    // PublishPorts are the sandbox's TCP ports, to be reached on this machine's loopback.
	ReadPaths    []string // ReadPaths are credential files and folders to uncover.
	WritePaths   []string // WritePaths are files and folders outside the workspace.

	// WriteHosts and SSHHosts let a command act in the user's name, and end as soon as its shell does.
	WriteHosts []string // Any request to these machines gets the user's login, and not only a read.
	SSHHosts   []string // Git reaches these machines through the user's ssh.

	// NoUndo lets writes in the workspace go ahead during its call, even if their old bytes cannot be saved.
	NoUndo bool

	// Permit, if policy has set it, decides on each host in place of [Access.Names].
	// It is safe for concurrent use.
	Permit func(host string) Permit

	// Logins has the proxy add the user's logins to requests. Policy sets it for a call that can reach some host.
	Logins bool
}

// Permit says whether a command may reach one host.
type Permit struct {
	Allowed bool

	// Barred gives the reason for a refusal, if a new call that named the host would be denied too.
	Barred string
}

// Online reports whether the access asks for any other machine.
func (a Access) Online() bool {
	return a.Network || len(a.Hosts)+len(a.WriteHosts)+len(a.SSHHosts) > 0
}

// Names reports whether the access itself asks to reach a clean host.
func (a Access) Names(host string) bool {
	anyHost := a.Network && len(a.Hosts) == 0
	return anyHost || slices.Contains(a.WriteHosts, host) ||
		slices.ContainsFunc(a.Hosts, func(glob string) bool { return MatchHost(glob, host) })
}

// None reports whether the access asks for nothing.
func (a Access) None() bool {
	return !a.Online() && len(a.HostPorts)+len(a.PublishPorts)+len(a.ReadPaths)+len(a.WritePaths) == 0
}

// maxHost is the length of the longest name that DNS can hold.
const maxHost = 253

// CleanHost gives the one spelling of a machine's name or address in which rules,
// approvals and the proxy compare it. It reports false for anything else, such as a URL.
func CleanHost(text string) (host string, ok bool) {
	host = strings.TrimSuffix(text, ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.WithZone("").Unmap().String(), true
	}
	if len(host) > maxHost {
		return "", false
	}
	foreign := func(c rune) bool {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		return !alphanumeric && c != '-' && c != '_'
	}
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || label[0] == '-' || strings.ContainsFunc(label, foreign) {
			return "", false
		}
	}
	return strings.ToLower(host), true
}

// MatchHost reports whether a glob matches a clean host. A star crosses dots.
func MatchHost(glob, host string) bool {
	return doublestar.MatchUnvalidated(strings.ToLower(glob), host)
}
