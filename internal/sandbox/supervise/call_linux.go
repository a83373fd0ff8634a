package supervise

import (
	"bytes"
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// Call is a system call that waits for its answer.
type Call struct {
	// Thread is the caller's ID in the supervisor's PID namespace.
	Thread int

	signature
	abi  abi
	args [6]uint64

	listener int
	id       uint64
	done     bool // done says that the supervisor has made the call itself.
	result   int  // result is what the call returns if it is done.
	buffer   [unix.PathMax]byte

	plain plainPath // plain is kept from one call to the next.
}

// waiting reports false once the caller has been killed, after which its ID may be another's.
func (c *Call) waiting() bool { return isValid(c.listener, c.id) }

// succeed is a [Handler]'s answer to a call that it has made itself, and that is to return 0.
func (c *Call) succeed() unix.Errno {
	c.done = true
	return 0
}

// made answers a call that the supervisor has made itself, with that outcome.
func (c *Call) made(err error) unix.Errno {
	if err != nil {
		return errnoOf(err)
	}
	return c.succeed()
}

// int gives an argument of the C type int.
func (c *Call) int(arg int) int { return int(int32(c.args[arg])) }

// intOr gives an argument of the C type int, or a usual value if the call lacks that argument.
func (c *Call) intOr(arg, usual int) int {
	if arg == none {
		return usual
	}
	return c.int(arg)
}

// proc gives the path of an entry in the caller's folder of /proc.
func (c *Call) proc(entry string) string { return procfs.Path(c.Thread, entry) }

// read fills a buffer from the caller's memory.
func (c *Call) read(address uint64, into []byte) error {
	if runtime.GOARCH == "arm64" {
		address &^= 0xff << 56 // The top byte of a pointer may hold a tag.
	}
	local := [1]unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	remote := [1]unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}
	n, err := unix.ProcessVMReadv(c.Thread, local[:], remote[:], 0)
	if err == nil && n < len(into) {
		return unix.EFAULT
	}
	return err
}

// words reads the first three fields of the structure that an argument points to.
func (c *Call) words(arg int) (words [3]uint64, err error) {
	data := c.buffer[:8*len(words)]
	err = c.read(c.args[arg], data)
	for i := range words {
		words[i] = binary.NativeEndian.Uint64(data[8*i:])
	}
	return words, err
}

// text reads the string that an argument points to.
func (c *Call) text(arg int) (string, error) {
	// No read crosses the end of a page, since the next may not be mapped. Most paths fit in the first.
	const page, step = 4096, 512
	for have := 0; have < len(c.buffer); {
		address := c.args[arg] + uint64(have)
		size := min(step, page-int(address%page), len(c.buffer)-have)
		part := c.buffer[have : have+size]
		if err := c.read(address, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(c.buffer[:have+end]), nil
		}
		have += size
	}
	return "", errMustFail
}
