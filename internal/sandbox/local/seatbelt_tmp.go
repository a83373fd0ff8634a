package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// seatbeltTmp is the real path of /tmp on macOS, and seatbeltPrefix begins the names of sessions' own folders.
	seatbeltTmp    = "/private/tmp"
	seatbeltPrefix = "belay-"

	// maxOthers bounds the size of a profile, which is compiled for each command.
	maxOthers = 512
)

// sharedTmp is what a session may change in macOS's /tmp. Seatbelt cannot tell who made
// a file, so that is every name which was free when the session first looked.
type sharedTmp struct {
	Open   bool     // It is false if the names could not be read, or are too many for a profile.
	Others []string // These were taken.
}

func readSharedTmp(dir string) sharedTmp {
	folder, err := os.Open(dir)
	if err != nil {
		return sharedTmp{}
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxOthers + 1)
	if isUnreadable := err != nil && !errors.Is(err, io.EOF); isUnreadable || len(names) > maxOthers {
		return sharedTmp{}
	}
	return sharedTmp{Open: true, Others: names}
}

// allows reports whether the session may change an entry. It ignores case, as the file system does.
func (t sharedTmp) allows(top string) bool {
	name := strings.ToLower(filepath.Base(top))
	isTaken := slices.ContainsFunc(t.Others, func(other string) bool { return strings.EqualFold(other, name) })
	return t.Open && !isTaken && !strings.HasPrefix(name, seatbeltPrefix)
}

// addRules allows no sockets, since launchd and databases put theirs in /tmp at any time.
func (t sharedTmp) addRules(p *profile) {
	if !t.Open {
		return
	}
	fmt.Fprintf(&p.text, "(allow file-write* (regex #\"^%s/\"))\n", seatbeltTmp)
	fmt.Fprintf(&p.text, "(deny file-write* (regex #\"^%s/%s\"))\n", seatbeltTmp, seatbeltPrefix)
	for _, name := range t.Others {
		p.add(seatbeltRule(mount{Kind: readOnly}), seatbeltTmp+"/"+name)
	}
}
