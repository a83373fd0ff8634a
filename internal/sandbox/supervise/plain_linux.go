package supervise

import (
	"time"

	"golang.org/x/sys/unix"
)

// plainPath remembers the last path that led to a folder through no link, since a program
// that unpacks files makes several in each. Only a removal or a rename can put a link there.
type plainPath struct {
	from    place
	folders string
	checked time.Time
}

// plainFor bounds how long a change by someone who is not watched can go unnoticed.
const plainFor = 2 * time.Millisecond

func (p *plainPath) forget() { *p = plainPath{} }

func (p *plainPath) check(dir place, folders string) error {
	if p.from == dir && p.folders == folders && time.Since(p.checked) < plainFor {
		return nil
	}
	err := checkPlain(dir, folders)
	if err == nil {
		*p = plainPath{dir, folders, time.Now()}
	}
	return err
}

// checkPlain succeeds if a path leads to a folder through no link. It saves a look at each part.
func checkPlain(dir place, folders string) error {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	start, err := unix.Open(dir.via, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(start)
	fd, err := unix.Openat2(start, folders, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
