package sandbox

// Access is what one command may reach beyond its confinement. It lasts as long
// as that command and its children do, and never uncovers belay's own folders.
type Access struct {
	Network      bool     // other machines, and not this one's ports
	Hosts        []string // if any, the only machines that Network reaches, as globs of names
	HostPorts    []int    // TCP ports on this machine's loopback
	PublishPorts []int    // the sandbox's TCP ports, to be reached on this machine's loopback
	ReadPaths    []string // credential files and folders to uncover
	WritePaths   []string // files and folders outside the workspace

	// NoUndo lets writes in the workspace go ahead during its call, even if their old bytes cannot be saved.
	NoUndo bool
}

// None reports whether the access asks for nothing.
func (a Access) None() bool {
	return !a.Network && len(a.HostPorts)+len(a.PublishPorts)+len(a.ReadPaths)+len(a.WritePaths) == 0
}
