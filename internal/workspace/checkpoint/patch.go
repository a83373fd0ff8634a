package checkpoint

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Net gives, for each path, one change with the effect of all of its changes and without what
// others did between them. It lists as mixed the paths where the others' edits cannot be merged out.
func (o *Objects) Net(ctx context.Context, changes []Change) (net []Change, mixed []string, _ error) {
	p := planner{Objects: o, ctx: ctx}
	histories := byPath(changes)
	for _, path := range slices.Sorted(maps.Keys(histories)) {
		history := histories[path]
		c := history[len(history)-1]
		for _, earlier := range slices.Backward(history[:len(history)-1]) {
			var err error
			if c.Before, err = p.merge(earlier, c.Before); err != nil {
				c.Before, mixed = history[0].Before, append(mixed, path)
				break
			}
		}
		if c.Before != c.After {
			net = append(net, c)
		}
	}
	return net, mixed, p.err
}

// MaxPatched is the size of the largest file that a patch holds.
const MaxPatched = 64 << 20

// WritePatch writes the changes to files and links in the form that git apply takes, with a
// prefix to each path. It returns the changes that it leaves out.
func (o *Objects) WritePatch(ctx context.Context, w io.Writer, prefix string, changes []Change) (left []Loss, _ error) {
	for _, c := range changes {
		text, err := o.patch(ctx, prefix, c)
		switch {
		case errors.Is(err, errLeftOut):
			left = append(left, Loss{c, nil})
		case Unavailable(err) || errors.Is(err, ErrTooLong):
			left = append(left, Loss{c, err})
		case err != nil:
			return nil, err
		}
		if _, err := io.WriteString(w, text); err != nil {
			return nil, err
		}
	}
	return left, nil
}

// ErrTooLong marks a file that is over [MaxPatched].
var ErrTooLong = fmt.Errorf("a patch holds no file over %d MiB", MaxPatched>>20)

var errLeftOut = errors.New("its content is not held")

func (o *Objects) patch(ctx context.Context, prefix string, c Change) (string, error) {
	if c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() {
		return "", errLeftOut
	} else if max(c.Before.Size, c.After.Size) > MaxPatched {
		return "", ErrTooLong
	}
	before, err := o.version(ctx, c.Path, c.Before)
	if err != nil {
		return "", err
	}
	after, err := o.version(ctx, c.Path, c.After)
	if err != nil {
		return "", err
	}
	if before.mode != "" && after.mode != "" && c.Before.Kind != c.After.Kind {
		return patch(prefix+c.Path, before, version{}) + patch(prefix+c.Path, version{}, after), nil
	}
	return patch(prefix+c.Path, before, after), nil
}

// version is a file as git knows it. An absent file has no mode.
type version struct {
	mode string
	data []byte
}

func (o *Objects) version(ctx context.Context, path string, e Entry) (v version, err error) {
	switch {
	case e.Kind == Link:
		v.mode = "120000"
	case e.Kind == File && e.Mode&0o100 != 0:
		v.mode = "100755"
	case e.Kind == File:
		v.mode = "100644"
	}
	v.data, err = o.Content(ctx, path, e)
	return v, err
}

// id is git's name for the content, which a binary patch must give.
func (v version) id() []byte {
	if v.mode == "" {
		return make([]byte, sha1.Size)
	}
	sum := sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(v.data)), v.data...))
	return sum[:]
}

func patch(path string, before, after version) string {
	same := bytes.Equal(before.data, after.data)
	if same && before.mode == after.mode {
		return ""
	}
	from, to := Quote("a/"+path), Quote("b/"+path)
	if strings.Contains(path, " ") && from[0] != '"' { // Without quotes, the header could be read in two ways.
		from, to = `"`+from+`"`, `"`+to+`"`
	}
	head, mode := fmt.Sprintf("diff --git %s %s\n", from, to), ""
	switch {
	case before.mode == "":
		head, from = head+"new file mode "+after.mode+"\n", "/dev/null"
	case after.mode == "":
		head, to = head+"deleted file mode "+before.mode+"\n", "/dev/null"
	case before.mode != after.mode:
		head += "old mode " + before.mode + "\nnew mode " + after.mode + "\n"
	default:
		mode = " " + after.mode
	}
	switch {
	case same:
		return head
	case isBinary(before.data) || isBinary(after.data):
		return head + fmt.Sprintf("index %x..%x%s\nGIT binary patch\n", before.id(), after.id(), mode) + literal(after.data) + literal(before.data)
	}
	return head + fmt.Sprintf("index %.4x..%.4x%s\n", before.id(), after.id(), mode) + udiff.Unified(from, to, string(before.data), string(after.data))
}

// literal gives data deflated and in git's own base 85, each line after a letter for its length.
func literal(data []byte) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	var packed bytes.Buffer
	z := zlib.NewWriter(&packed)
	_, _ = z.Write(data) // A write to a buffer never fails.
	_ = z.Close()
	b := fmt.Appendf(nil, "literal %d\n", len(data))
	for line := range slices.Chunk(packed.Bytes(), 52) {
		b = append(b, digits[9+len(line)])
		for group := range slices.Chunk(line, 4) {
			n := binary.BigEndian.Uint32(append(group, 0, 0, 0))
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				b = append(b, digits[n/unit%85])
			}
		}
		b = append(b, '\n')
	}
	return string(b) + "\n"
}
