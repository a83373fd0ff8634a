package acp

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

//go:embed tunnel.cjs
var tunnelProgram string

const maxConnections = 256

// openKeyRelay starts the relay that holds the agent's keys, and sets the port on which the agent reaches it.
func (g *guest) openKeyRelay(ctx context.Context) error {
	if g.KeyRelay.Idle() {
		return nil
	}
	port, stop, err := g.KeyRelay.Serve()
	if err != nil {
		return err
	}
	context.AfterFunc(g.life, stop)
	g.keyPort = port
	if g.Remote {
		g.keyPort, err = g.openTunnel(ctx, port)
	}
	return err
}

// openTunnel connects a port in a remote sandbox to a port on this machine. The tunnel runs over
// a command's input and output, so nothing here has to be reachable from there.
func (g *guest) openTunnel(ctx context.Context, here int) (there int, _ error) {
	input, toTunnel := io.Pipe()
	g.stopHelpers = append(g.stopHelpers, func() { _ = input.Close() })
	cmd := sandbox.Command{Script: "exec node -e " + sandbox.Words(tunnelProgram), Input: input}
	lines, err := g.startHelper(ctx, cmd, "the key stays on this machine, and the sandbox needs Node.js to reach it: ")
	if err != nil {
		return 0, err
	}
	if there, err = strconv.Atoi(lines.Text()); err == nil {
		go func() {
			carry(lines, toTunnel, here)
			g.fail(fault("has lost its way to the provider: %v", lines.Err()))
		}()
	}
	return there, err
}

// carry makes a local connection to a port for each connection that comes through a tunnel, until the tunnel ends.
func carry(lines *bufio.Scanner, toTunnel io.Writer, port int) {
	open := map[string]net.Conn{}
	for lines.Scan() {
		id, encoded, more := strings.Cut(lines.Text(), " ")
		if more && open[id] == nil && len(open) < maxConnections {
			if conn, err := net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
				open[id] = conn
				go carryBack(id, conn, toTunnel)
			}
		}
		data, _ := base64.StdEncoding.DecodeString(encoded) // The relay refuses what is garbled.
		switch conn := open[id]; {
		case conn == nil:
			_, _ = fmt.Fprintln(toTunnel, id)
		case more:
			_, _ = conn.Write(data) // A failure ends carryBack too.
		default:
			_ = conn.Close()
			delete(open, id)
		}
	}
	for _, conn := range open {
		_ = conn.Close()
	}
}

// carryBack writes each line in one call, so that the lines of several connections do not mix.
func carryBack(id string, conn net.Conn, toTunnel io.Writer) {
	send := func(data []byte) { _, _ = fmt.Fprintln(toTunnel, id, base64.StdEncoding.EncodeToString(data)) }
	_, _ = io.Copy(writerFunc(send), conn)
	_, _ = fmt.Fprintln(toTunnel, id)
}

// throughKeyRelay points a command of the agent's at the relay, wherever it names a provider's endpoint.
func (g *guest) throughKeyRelay(cmd sandbox.Command) sandbox.Command {
	if g.KeyRelay.Idle() {
		return cmd
	}
	for i, entry := range cmd.Env {
		cmd.Env[i] = g.KeyRelay.Redirect(entry, g.keyPort)
	}
	const direct = `no_proxy=${no_proxy:-$NO_PROXY}; export no_proxy="127.0.0.1${no_proxy:+,$no_proxy}"; export NO_PROXY="$no_proxy"` + "\n"
	cmd.Script = direct + g.KeyRelay.Redirect(cmd.Script, g.keyPort)
	if !g.Remote {
		cmd.Access.HostPorts = append([]int{g.keyPort}, cmd.Access.HostPorts...)
	}
	return cmd
}
