package local

import (
	"net"
	"time"
)

// probeFlag makes this program try one thing for [Sandbox.Inspect] and exit,
// as no client for sockets can be counted on to be installed.
const probeFlag = "--belay-probe"

// refused is the exit code of an attempt that was made and failed, as opposed
// to one that never ran.
const refused = 77

func runProbe(network, address string) (exitCode int) {
	if network == "interfaces" {
		return probeInterfaces()
	}
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	if err != nil {
		return refused
	}
	_ = conn.Close()
	return 0
}

// probeInterfaces looks for a way to other machines, and sends nothing.
func probeInterfaces() (exitCode int) {
	if tiedToLoopback() {
		return refused
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return 1
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return 0
		}
	}
	return refused
}
