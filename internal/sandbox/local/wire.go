package local

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/limit"
)

// setup is the first message to a helper. It answers with one [reply], whose
// Err is empty once it is ready for requests.
type setup struct {
	Dir string
	Env []string

	// Isolated says that the helper was started in namespaces of its own.
	Isolated bool

	Confine bool
	Watch   watchMode

	// Temp, unless it is empty or taken, is the path for the folder that [readiness.Temp] names.
	Temp string

	// Sockets says that belay rules on the sockets of confined commands, if their writes can be watched.
	Sockets bool

	Limits limit.Set
	Cgroup limit.Cgroup

	// Made has the session's entries in the host's /tmp on Linux, and SharedTmp those of others on macOS.
	Made      []string
	SharedTmp sharedTmp

	Layers layers

	// MaxLandlock, unless 0, makes the kernel seem older, for tests.
	MaxLandlock int
}

type op int

const (
	opStart op = iota // opStart comes with the command's ends of its pipes: output, then errors and input if it has them.
	opStop
	opClose
	opSocket // opSocket is answered with a TCP socket of the helper's network.
	opStage  // opStage is answered with the folder that holds the private /tmp.
	opCount  // opCount has a path count towards the limit on /tmp.
)

// request is a message from belay to the helper.
type request struct {
	Op      op
	ID      string // ID names the command.
	Script  string
	Env     []string
	Errors  bool     // Errors says that stderr has a pipe of its own.
	Input   bool     // Input says that stdin has a pipe.
	Mounts  []mount  // Mounts are what a confined command sees.
	Wide    bool     // Wide says that the mounts are for this command alone.
	Granted []string // Granted lists the paths that the command was approved to write.
	Path    string   // Path is the path for opCount.
	Family  int      // Family is the address family for opSocket.

	Unlisted bool // Unlisted is as in [sandbox.Command].
}

type stage int

// A command passes through each stage once, in order. A reply with an Err is its last.
const (
	stageStarted stage = iota
	stageExited
	stageGone // At stageGone, the shell's children have ended too.
)

// reply is a message from the helper to belay.
type reply struct {
	ID    string
	Stage stage
	Shell int // Shell is the shell's PID, as the helper sees it.
	Exit  sandbox.Exit
	Err   string

	// Refusal is a limit that the command has run into. Such a reply says nothing else.
	Refusal *sandbox.Refusal

	// Listener says what the descriptor that comes with this reply is for. Such a reply says nothing else.
	Listener listenerKind

	Ready readiness // Ready is set only in the answer to [setup].
}

// readiness is what a helper has prepared for its commands.
type readiness struct {
	Unwatched string            // Unwatched says why the commands cannot be watched, if belay asked for that.
	Overlays  map[string]string // Overlays holds the [mount.Source] of each of the layers that could be mounted.
	Temp      string            // Temp is the commands' TMPDIR, where they share the host's /tmp.
}

// listenerKind says whose system calls a seccomp listener receives.
type listenerKind int

const (
	noListener listenerKind = iota
	probeListener
	commandListener
)

// wire carries messages and descriptors between belay and a helper. Both are
// the same program, and gob, unlike JSON, keeps bytes that are not UTF-8.
// Any goroutine may send; only one receives.
type wire struct {
	conn *net.UnixConn

	dec *gob.Decoder
	fds []int // fds were received and have yet to be taken.

	mu  sync.Mutex
	enc *gob.Encoder
	out bytes.Buffer
}

// socketPair returns two connected sockets that no child inherits by accident.
func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "helper"), os.NewFile(uintptr(fds[1]), "helper"), nil
}

// newWire takes over a socket.
func newWire(socket *os.File) (*wire, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(unix.ENOTSOCK, conn.Close())
	}
	w := &wire{conn: unixConn}
	w.dec, w.enc = gob.NewDecoder(w), gob.NewEncoder(&w.out)
	return w, nil
}

func (w *wire) send(message any, fds ...int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.out.Reset()
	if err := w.enc.Encode(message); err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := w.conn.WriteMsgUnix(w.out.Bytes(), rights, nil)
	if err == nil && n < w.out.Len() {
		_, err = w.conn.Write(w.out.Bytes()[n:])
	}
	return err
}

func (w *wire) receive(message any) error { return w.dec.Decode(message) }

// Read feeds the decoder, and sets aside the descriptors that arrive.
func (w *wire) Read(p []byte) (int, error) {
	oob := make([]byte, unix.CmsgSpace(3*4))
	n, oobn, _, _, err := w.conn.ReadMsgUnix(p, oob)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	if messages, err := unix.ParseSocketControlMessage(oob[:oobn]); err == nil && len(messages) > 0 {
		fds, _ := unix.ParseUnixRights(&messages[0])
		w.fds = append(w.fds, fds...)
	}
	return n, nil
}

// takeFD hands over the oldest descriptor received.
func (w *wire) takeFD() (int, error) {
	if len(w.fds) == 0 {
		return -1, unix.EMFILE // The kernel drops a descriptor that there is no room for.
	}
	fd := w.fds[0]
	w.fds = w.fds[1:]
	return fd, nil
}
