package acp

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

//go:embed tunnel.cjs
var tunnelProgram string

const (
	maxTunnelLine  = 1 << 20 // Node reads 64 KiB at a time.
	maxConnections = 256
)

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
	if g.keyPort = port; g.Remote {
		g.keyPort, err = g.openTunnel(ctx, port)
	}
	return err
}

// openTunnel has a port of a remote sandbox lead to one of this machine. It goes over
// a command's input and output, so nothing here has to be reachable from there.
func (g *guest) openTunnel(ctx context.Context, here int) (there int, _ error) {
	input, toTunnel := io.Pipe()
	fromTunnel, output := io.Pipe()
	stderr := tool.NewBuffer(1 << 10)
	p, err := g.Sandbox.Start(ctx, sandbox.Command{Script: "exec node -e " + sandbox.Words(tunnelProgram), Input: input, Output: output, Errors: stderr})
	if err != nil {
		return 0, err
	}
	go func() {
		_, err := p.Wait()
		output.CloseWithError(cmp.Or(err, errors.New(strings.TrimSpace(stderr.String()))))
	}()
	g.closeTunnel = func() {
		_, _ = input.Close(), fromTunnel.Close()
		p.Stop()
	}
	defer context.AfterFunc(ctx, func() { fromTunnel.CloseWithError(context.Cause(ctx)) })()
	lines := bufio.NewScanner(fromTunnel)
	if lines.Buffer(nil, maxTunnelLine); !lines.Scan() {
		return 0, fmt.Errorf("the key stays on this machine, and the sandbox needs Node.js to reach it: %w", cmp.Or(lines.Err(), io.EOF))
	}
	if there, err = strconv.Atoi(lines.Text()); err == nil {
		go func() {
			carry(lines, toTunnel, here)
			g.fail(broke("has lost its way to the provider: %v", lines.Err()))
		}()
	}
	return there, err
}

// carry makes a connection to a port for each that a tunnel has, until the tunnel ends.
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

// carryBack writes each line in one call, so that those of several connections do not mix.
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
