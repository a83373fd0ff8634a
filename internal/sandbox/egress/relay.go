package egress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
)

const (
	// relayVariable holds the proxy's address for the relay, which works whatever a script does with HTTP_PROXY.
	relayVariable = "BELAY_SSH_PROXY"
	relayPath     = "/ssh"

	// sshFailed is the exit code with which ssh reports a failure of its own.
	sshFailed = 255
)

// What ssh prints comes back in frames: a kind, a length of four bytes, and the data.
const (
	frameOutput byte = iota
	frameErrors
	frameExit
)

type frames struct {
	to   io.Writer
	kind byte
	mu   *sync.Mutex
}

func (f frames) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	buffers := net.Buffers{binary.BigEndian.AppendUint32([]byte{f.kind}, uint32(len(p))), p}
	if _, err := buffers.WriteTo(f.to); err != nil {
		return 0, err
	}
	return len(p), nil
}

// RelaySSH stands in for ssh inside the sandbox, given the arguments that git gave, and returns its exit code.
func RelaySSH(args, env []string, input io.Reader, output, errs io.Writer) (code int) {
	code, err := relay(args, env, input, output, errs)
	if err != nil {
		fmt.Fprintln(errs, strings.TrimSpace(err.Error()))
		return sshFailed
	}
	return code
}

func relay(args, env []string, input io.Reader, output, errs io.Writer) (code int, err error) {
	asked, err := parseSSH(args)
	if err != nil {
		return 0, err
	}
	asked.Set("protocol", sandbox.Getenv(env, "GIT_PROTOCOL"))
	proxy, err := url.Parse(sandbox.Getenv(env, relayVariable))
	if err != nil || proxy.User == nil {
		return 0, errors.New("belay: git over ssh needs a call with ssh_hosts")
	}
	c, err := net.DialTimeout("tcp", proxy.Host, dialTimeout)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	fmt.Fprintf(c, "POST %s?%s HTTP/1.1\r\nHost: belay\r\nProxy-Authorization: %s\r\n\r\n", relayPath, asked.Encode(), basic(proxy.User))
	answer, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(answer.Body)
		return 0, errors.New(string(reason))
	}
	go func() {
		_, _ = io.Copy(c, input) // It fails if ssh has ended, which the frames tell.
		_ = closeWrite(c)
	}()
	code, err = readFrames(answer.Body, output, errs)
	_ = c.Close() // Closing the body first would wait for its end.
	return code, err
}

func readFrames(from io.Reader, output, errs io.Writer) (code int, err error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(from, head[:]); err != nil {
			return 0, fmt.Errorf("belay: ssh was cut off: %w", err)
		}
		to := output
		switch head[0] {
		case frameErrors:
			to = errs
		case frameExit:
			_, err := io.ReadFull(from, head[:1])
			return int(head[0]), err
		}
		if _, err := io.CopyN(to, from, int64(binary.BigEndian.Uint32(head[1:]))); err != nil {
			return 0, err
		}
	}
}

// parseSSH reads the arguments that git and Git LFS give to OpenSSH. Of the options it keeps only the port.
func parseSSH(args []string) (url.Values, error) {
	asked := url.Values{}
	for len(args) > 2 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		if option == "-p" {
			asked.Set("port", args[0])
		}
		if option == "-p" || option == "-o" {
			args = args[1:]
		}
	}
	if len(args) < 2 {
		return nil, errors.New("belay: this stands in for ssh, and needs a host and one of git's commands")
	}
	asked.Set("destination", args[0])
	asked.Set("command", strings.Join(args[1:], " "))
	return asked, nil
}
