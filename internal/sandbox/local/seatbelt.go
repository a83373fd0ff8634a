package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/sandbox"
)

// seatbeltBase denies what it does not name. The services are those that the C library, TLS and the
// runtimes of Java and Node need. Any other, such as the keychain's, could act for a command outside the sandbox.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow mach-priv-task-port (target same-sandbox))
(allow pseudo-tty ipc-posix-sem ipc-posix-shm)

; The arguments of other processes come with their environment.
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
; Java asks about the processor through the first, and V8 sets the second for its own threads.
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))

(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.trustd.agent"))

(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (regex #"^/dev/fd/[0-9]+$"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
; F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file that was opened only to be read.
(deny system-fcntl (fcntl-command 80 110))

; A dual-stack socket has the address ::ffff:127.0.0.1, which "localhost" does not match.
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
`

// seatbelt is what a session's profiles have in common. It is built on every system, so that it can be tested on any.
type seatbelt struct {
	workspace string

	// own are the session's temporary folders.
	own []string

	tmp sharedTmp
}

// profile collects the options of sandbox-exec. Paths go in as parameters, so that none can be read as a part of the text.
type profile struct {
	options []string
	text    strings.Builder
}

// param gives the expression that stands for a path.
func (p *profile) param(path string) string {
	name := fmt.Sprint("P", len(p.options)/2)
	p.options = append(p.options, "-D", name+"="+path)
	return `(param "` + name + `")`
}

// add appends rules, in which PATH stands for a path.
func (p *profile) add(rules, path string) {
	p.text.WriteString(strings.ReplaceAll(rules, "PATH", p.param(path)) + "\n")
}

// args gives the options of sandbox-exec that stand in for mounts, for a command that was granted some
// paths to write. The last rule that matches wins, so the order of the mounts carries over.
func (s seatbelt) args(mounts []mount, granted []string) []string {
	var p profile
	p.text.WriteString(seatbeltBase + "\n")
	s.tmp.addRules(&p)
	for _, dir := range s.own {
		p.add(seatbeltRule(mount{Kind: temporary}), dir)
	}
	for _, m := range mounts {
		if isShared := m.Kind == temporary; !isShared {
			p.add(seatbeltRule(m), m.Path)
		}
	}
	s.guardGit(&p, granted)
	return append(p.options, "-p", p.text.String())
}

func seatbeltRule(m mount) string {
	const (
		allow = "(allow file-read* file-write* (subpath PATH))\n(deny file-write-unlink (literal PATH))"
		deny  = "(deny file-read* file-write* (subpath PATH))"

		sockets = "(allow network-bind (local unix-socket (subpath PATH)))\n" +
			"(allow network-inbound (local unix-socket (subpath PATH)))\n" +
			"(allow network-outbound (remote unix-socket (subpath PATH)))"
	)
	switch {
	case m.Kind == shown:
		return "(allow file-read* (subpath PATH))"
	case m.Kind == temporary:
		return allow + "\n" + sockets
	case m.Kind == writable:
		return allow
	case m.Kind == pinned:
		return "(deny file-write-unlink (literal PATH))"
	case m.Kind == readOnly:
		return "(deny file-write* (subpath PATH))"
	case m.Parent:
		return deny + "\n(allow file-read-metadata (require-all (subpath PATH) (vnode-type DIRECTORY)))"
	}
	return deny
}

// guardGit keeps commands from the hooks, config and pointers of any repository in the workspace,
// which the mounts do only for those that exist and have been found. A grant that names one lifts that.
func (s seatbelt) guardGit(p *profile, granted []string) {
	var exceptions strings.Builder
	for _, path := range granted {
		if namesGit := slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git"); namesGit {
			fmt.Fprintf(&exceptions, " (require-not (subpath %s))", p.param(path))
		}
	}
	p.add(`(deny file-write* (require-all (subpath PATH) (regex #"`+gitControlsPattern()+`")`+exceptions.String()+"))", s.workspace)
}

// gitControlsPattern ignores case, as macOS's file systems do unless they were made not to.
func gitControlsPattern() string {
	const pattern = `/[.]git/(modules/.+/|worktrees/[^/]+/)?(hooks(/|$)|config$|config[.]worktree$|commondir$)`
	var b strings.Builder
	for _, c := range pattern {
		if unicode.IsLetter(c) {
			fmt.Fprintf(&b, "[%c%c]", c, unicode.ToUpper(c))
		} else {
			b.WriteRune(c)
		}
	}
	return b.String()
}

// seatbeltEnv points a command's environment at the session's own folders. The suffix makes
// confstr(3), which mktemp and Foundation ask before TMPDIR, give a folder below the user's own.
func seatbeltEnv(env []string, temp, suffix string) []string {
	// Java would otherwise reach 127.0.0.1 through a dual-stack socket, for which no rule can be written.
	java := strings.TrimSpace("-Djava.net.preferIPv4Stack=true " + sandbox.Getenv(env, "JAVA_TOOL_OPTIONS"))
	return mergeEnv(useTemp(env, temp), "DIRHELPER_USER_DIR_SUFFIX="+suffix, "xcrun_db="+temp+"/xcrun_db", "JAVA_TOOL_OPTIONS="+java)
}

const (
	// seatbeltTmp is the real path of /tmp on macOS, and seatbeltPrefix begins the names of sessions' own folders.
	seatbeltTmp    = "/private/tmp"
	seatbeltPrefix = "belay-"

	// maxOthers bounds the size of a profile, which is compiled for each command.
	maxOthers = 512
)

// sharedTmp is what a session may change in macOS's /tmp. Seatbelt cannot tell who made
// a file, so the session may use every name which was free when it first read the folder.
type sharedTmp struct {
	Open   bool     // Open is false if the names could not be read, or are too many for a profile.
	Others []string // Others are the names that were taken.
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
