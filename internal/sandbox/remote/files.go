package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/sandbox/listing"
)

const (
	firstRead  = 256 << 10 // firstRead bytes come when a file is opened, and are all of most files.
	nextRead   = 4 << 20
	maxListing = 64 << 20
)

// errorForCode gives the error that an exit code of the scripts below stands for, or nil.
func errorForCode(code int) error {
	return map[int]error{
		70: fs.ErrNotExist,
		71: errors.New("the path now leads through a symbolic link"),
		72: errors.New("is a pipe, a socket or a device, not a regular file"),
		73: fs.ErrPermission,
		74: syscall.EISDIR,
		75: fmt.Errorf("the file is read-only: %w", fs.ErrPermission),
		76: errors.New("the file has other hard links, and replacing it would break them; use a shell command to change it"),
		77: syscall.ENOTDIR,
	}[code]
}

const noLinks = `[ ! -L "$p" ] && [ "$(realpath -m -- "$p"; echo .)" = "$p"$'\n.' ] || exit 71
`

// opening leaves the file on descriptor 3, and checks afterwards that it is the one that was named.
const opening = noLinks + `[ -e "$p" ] || exit 70
[ -f "$p" ] || [ -d "$p" ] || exit 72
exec 3<"$p" || exit 73
[ "$(readlink /proc/self/fd/3; echo .)" = "$p"$'\n.' ] || exit 71
`

const writing = noLinks + `mkdir -p -- "${p%/*}/" 2>/dev/null || { [ -e "${p%/*}/" ] || [ ! -e "${p%/*}" ] && exit 73; exit 77; }
cd -P -- "${p%/*}/" || exit 73
[ "${PWD%/}" = "${p%/*}" ] || exit 71
name=./${p##*/} draft=./.belay-$$.tmp
if [ -e "$name" ]; then
	[ -d "$name" ] && exit 74
	[ -f "$name" ] || exit 72
	[ -n "$(find "$name" -perm /222)" ] && [ -w "$name" ] || exit 75
	[ -z "$(find "$name" -links +1)" ] || exit 76
	cp --attributes-only --preserve=mode,ownership "$name" "$draft" 2>/dev/null
fi
[ -w . ] || exit 73
cat >"$draft" && mv -fT "$draft" "$name" || { rm -f "$draft"; exit 1; }`

// execOn runs a script with a real path in $p.
func (s *Sandbox) execOn(op, real, script string, input []byte, limit int64) (out []byte, err error) {
	if !isReal(real) {
		return nil, &fs.PathError{Op: op, Path: real, Err: fmt.Errorf("not a resolved path: %w", fs.ErrInvalid)}
	}
	out, err = s.exec(s.life, "p="+quote(real)+"\n"+script, input, limit)
	if f, ok := errors.AsType[failure](err); ok && errorForCode(f.code) != nil {
		err = errorForCode(f.code)
	}
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: real, Err: err}
	}
	return out, nil
}

// WriteFile implements [sandbox.Files].
func (s *Sandbox) WriteFile(real string, data []byte) error {
	defer s.changed()
	_, err := s.execOn("write", real, writing, data, 0)
	return err
}

// Open implements [sandbox.Files]. A large file is read in pieces, and fails if it is replaced meanwhile.
func (s *Sandbox) Open(real string) (fs.File, error) {
	out, err := s.execOn("open", real, opening+fmt.Sprintf(`find -H /proc/self/fd/3 -maxdepth 0 -printf %[1]s || exit
if [ -d "$p" ]; then find -H /proc/self/fd/3 -mindepth 1 -maxdepth 1 -printf %[1]s; else head -c %[2]d <&3; fi`, listing.Format("%f"), firstRead), nil, maxListing)
	if err != nil {
		return nil, err
	}
	info, rest, err := listing.Next(out)
	info.Path = path.Base(real)
	if err == nil && info.IsDir() {
		var entries []listing.Entry
		if entries, err = listing.Parse(rest); err == nil {
			return listing.Folder(info, entries), nil
		}
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: real, Err: err}
	}
	return listing.File(info, io.MultiReader(bytes.NewReader(rest), &remainder{box: s, path: real, inode: info.Inode, at: len(rest), ended: len(rest) < firstRead})), nil
}

// remainder is what a file holds beyond its first read.
type remainder struct {
	box   *Sandbox
	path  string
	inode uint64
	at    int
	piece []byte
	ended bool
}

func (r *remainder) Read(p []byte) (_ int, err error) {
	if len(r.piece) == 0 && !r.ended {
		r.piece, err = r.box.execOn("read", r.path, opening+fmt.Sprintf(`[ "$(stat -Lc %%i /proc/self/fd/3)" = %d ] || { echo the file was replaced >&2; exit 1; }
dd bs=%d skip=%d count=1 iflag=fullblock,skip_bytes status=none <&3`, r.inode, nextRead, r.at), nil, nextRead)
		if err != nil {
			return 0, err
		}
		r.at, r.ended = r.at+len(r.piece), len(r.piece) < nextRead
	}
	if len(r.piece) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}

// paths spares policy a round trip for each of the many paths that it resolves for every call:
// those that were asked for before are asked for together. An answer that has gone stale
// is harmless, since Open and WriteFile follow no link.
type paths struct {
	mu       sync.Mutex
	expected []string // expected paths are in every request, however many they are.
	asked    map[string]bool
	real     map[string]string
	at       time.Time
	era      int // era counts the times that answers were forgotten.
}

const (
	maxAsked = 256 // maxAsked bounds the paths beyond those that are expected.
	freshFor = time.Second
	maxPath  = 4096
)

func (p *paths) expect(names []string) {
	p.expected = names
	p.asked = map[string]bool{}
	for _, name := range names {
		p.asked[name] = true
	}
}

func (p *paths) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.real = nil
	p.era++
}

// resolve answers from memory, or else has ask resolve some names, in order.
func (p *paths) resolve(name string, ask func([]string) ([]string, error)) (string, error) {
	p.mu.Lock()
	if real, ok := p.real[name]; ok && time.Since(p.at) < freshFor {
		p.mu.Unlock()
		return real, nil
	}
	if len(p.asked) >= len(p.expected)+maxAsked {
		p.expect(p.expected)
	}
	p.asked[name] = true
	names, era := slices.Collect(maps.Keys(p.asked)), p.era
	p.mu.Unlock()

	reals, err := ask(names)
	if _, refused := errors.AsType[failure](err); refused { // Another of the names may have caused the failure.
		names = []string{name}
		reals, err = ask(names)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		delete(p.asked, name)
		return "", err
	}
	answers := map[string]string{}
	for i, name := range names {
		answers[name] = reals[i]
	}
	if era == p.era {
		p.real, p.at = answers, time.Now()
	}
	return answers[name], nil
}

// Resolve implements [sandbox.Files].
func (s *Sandbox) Resolve(name string) (real string, err error) {
	full := name
	switch {
	case strings.ContainsRune(name, 0):
		err = errors.New("contains a NUL byte")
	case len(name) > maxPath:
		err = errors.New("file name too long")
	case name == "~" || strings.HasPrefix(name, "~/"):
		full = s.home + name[1:]
		if !path.IsAbs(s.home) {
			err = errors.New("the sandbox's user has no home")
		}
	case !path.IsAbs(name):
		full = s.dir + "/" + name
	}
	if err == nil {
		real, err = s.paths.resolve(full, s.realPaths)
	}
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: err}
	}
	return real, nil
}

func (s *Sandbox) realPaths(names []string) ([]string, error) {
	maxAnswers := int64(2 * len(names) * maxPath)
	out, err := s.exec(s.life, "xargs -0 realpath -mz --", []byte(strings.Join(names, "\x00")), maxAnswers)
	reals := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	if err == nil && (len(reals) != len(names) || slices.ContainsFunc(reals, func(name string) bool { return !isReal(name) })) {
		err = errors.New("the sandbox gave no real path")
	}
	return reals, err
}

func isReal(name string) bool {
	return path.IsAbs(name) && path.Clean(name) == name && len(name) <= maxPath && !strings.ContainsRune(name, 0)
}
