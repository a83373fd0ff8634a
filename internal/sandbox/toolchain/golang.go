package toolchain

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

const (
	ownGoBuilds  = "own/cache/go-build"
	ownGoModules = "own/go/pkg/mod"
)

func (p person) golang() []place {
	gopath, others, hasOthers := strings.Cut(cmp.Or(p.goSetting("GOPATH"), under(p.home, "go")), ":")
	if hasOthers {
		others = ":" + others
	}
	// `go install` must not succeed into a folder that is on nobody's PATH. The stand-in's "bin" is
	// a link to the person's, and GOBIN names theirs while there is nothing to link to.
	moveGOPATH := func(own string) []string {
		env := []string{"GOPATH=" + own + others}
		if p.goSetting("GOBIN") == "" && !exists(own+"/bin") {
			env = append(env, "GOBIN="+under(gopath, "bin"))
		}
		return env
	}
	modules := place{
		path: cmp.Or(p.goSetting("GOMODCACHE"), under(gopath, "pkg/mod")), own: ownGoModules,
		layered: whole(), redirect: set("GOMODCACHE"), needs: "go",
		// Naming the person's folder in GOPROXY would take less, but "@latest" would then mean the latest in it.
		contents: []rule{
			link("cache/download/**/@v/*.{info,mod,zip,ziphash}"), link("cache/download/sumdb/**/*"),
			link("*.*/**/?*@v[0-9]*"), link("*.*@v[0-9]*"),
		},
		lockFile: "go.sum", pinned: goContents,
	}
	return []place{
		{path: cmp.Or(p.goSetting("GOCACHE"), under(p.native, "go-build")), own: ownGoBuilds, layered: whole(), redirect: set("GOCACHE"), needs: "go"},
		{ // Go keeps the state of its checksum database here, wherever the modules are.
			path: gopath, own: "own/go", layered: []string{"pkg"}, needs: "go",
			redirect: moveGOPATH,
			settings: []rule{link("src"), link("bin"), duplicate("pkg/sumdb/*/latest")},
		},
		modules.usedBy("go", "go.sum"),
		p.cached("GOLANGCI_LINT_CACHE", p.native, "golangci-lint").needing("golangci-lint"),
	}
}

// goContents gives the files and folders of the module cache that hold the modules of a go.sum.
func goContents(_ fs.FS, sum string) (paths []string) {
	for line := range strings.Lines(sum) {
		fields := strings.Fields(escapeModule(line))
		if len(fields) != 3 {
			continue
		}
		version, onlyGoMod := strings.CutSuffix(fields[1], "/go.mod")
		download := "cache/download/" + fields[0] + "/@v/" + version
		if onlyGoMod {
			paths = append(paths, download+".mod", download+".info")
		} else {
			paths = append(paths, download+".zip", download+".ziphash", fields[0]+"@"+version)
		}
	}
	return paths
}

// escapeModule spells a module's path as the cache does, for file systems that ignore case.
func escapeModule(path string) string {
	var escaped strings.Builder
	for _, r := range path {
		if unicode.IsUpper(r) {
			escaped.WriteByte('!')
		}
		escaped.WriteRune(unicode.ToLower(r))
	}
	return escaped.String()
}

// servesInPlace reports whether a command that cannot download can use the person's module cache, read-only.
// That keeps its builds warm, because the path of a module's source is a part of the build cache's keys.
func (p *Project) servesInPlace(modules place) bool {
	if p.mayHaveModules {
		p.hasModules = holdsZip(filepath.Join(p.dir, ownGoModules, "cache/download"))
		p.mayHaveModules = false
	}
	if p.hasModules || !isFolder(modules.path) {
		return false
	}
	// A module that is missing should fail for want of the network, and not of a writable folder.
	for line := range strings.Lines(readManifest(p.opts.Workspace + "/go.mod")) {
		fields := strings.Fields(strings.TrimPrefix(escapeModule(line), "require "))
		isRequirement := len(fields) >= 2 && strings.Contains(fields[0], ".") && strings.HasPrefix(fields[1], "v") && !strings.Contains(line, "=>")
		isPlaceholder := isRequirement && (fields[1] == "v0.0.0" || strings.HasSuffix(fields[1], "-000000000000"))
		if isRequirement && !isPlaceholder && !exists(modules.path+"/cache/download/"+fields[0]+"/@v/"+fields[1]+".mod") {
			return false
		}
	}
	return true
}

// holdsZip reports whether a module was downloaded into a folder, as opposed to linked there.
func holdsZip(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		found = err == nil && entry.Type().IsRegular() && strings.HasSuffix(path, ".zip")
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// goCacheVariable has Go look in the person's build cache for what the project's lacks.
func (p *Project) goCacheVariable(builds place, self string) []string {
	words := []string{self, GoCacheFlag, filepath.Join(p.dir, builds.own), builds.path}
	canQuote := !strings.Contains(strings.Join(words, ""), `"`)
	if _, err := os.Stat(self); err != nil || !canQuote || !isFolder(builds.path) || p.hasGoCacheProgram {
		return nil
	}
	return []string{`GOCACHEPROG="` + strings.Join(words, `" "`) + `"`}
}

// GoCacheFlag makes the program call [ServeGoCache] with the two folders that follow it.
const GoCacheFlag = "--serve-go-cache"

// goCacheLife is how long Go's own cache keeps what goes unused.
const goCacheLife = 5 * day

type goRequest struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type goResponse struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

// goCache is a folder in the format of Go's build cache.
type goCache string

// ServeGoCache speaks the protocol of GOCACHEPROG, inside the sandbox. It writes to the
// project's own cache, and reads from that and from the person's.
func ServeGoCache(in io.Reader, out io.Writer, own, persons string) error {
	caches := []goCache{goCache(own), goCache(persons)}
	if chosen := os.Getenv("GOCACHE"); chosen != own && filepath.IsAbs(chosen) { // The command wants another cache.
		caches = []goCache{goCache(chosen)}
	}
	requests, responses := bufio.NewReaderSize(in, 1<<16), json.NewEncoder(out)
	response := goResponse{KnownCommands: []string{"get", "put", "close"}}
	for {
		if err := responses.Encode(response); err != nil {
			return err
		}
		request, err := readGoRequest(requests)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch request.Command {
		case "get":
			response = lookUp(caches, request.ActionID)
		case "put":
			response = caches[0].put(request, requests)
		default:
			caches[0].trim()
			response = goResponse{}
		}
		response.ID = request.ID
	}
}

func readGoRequest(r *bufio.Reader) (request goRequest, err error) {
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return request, err
		}
		if len(line) > 1 {
			return request, json.Unmarshal(line, &request)
		}
	}
}

func (c goCache) file(id []byte, suffix string) string {
	name := hex.EncodeToString(id)
	return filepath.Join(string(c), name[:min(2, len(name))], name+suffix)
}

func lookUp(caches []goCache, action []byte) goResponse {
	for i, c := range caches {
		hit, ok := c.get(action)
		if ok && i == 0 {
			markUsed(c.file(action, "-a"))
			markUsed(hit.DiskPath)
		}
		if ok {
			return hit
		}
	}
	return goResponse{Miss: true}
}

func (c goCache) get(action []byte) (hit goResponse, ok bool) {
	entry, err := os.ReadFile(c.file(action, "-a"))
	if err != nil {
		return hit, false
	}
	var id []byte
	var nanoseconds int64
	if _, err := fmt.Sscanf(string(entry), "v1 %x %x %d %d", &id, &hit.OutputID, &hit.Size, &nanoseconds); err != nil {
		return hit, false
	}
	hit.Time, hit.DiskPath = new(time.Unix(0, nanoseconds)), c.file(hit.OutputID, "-d")
	info, err := os.Stat(hit.DiskPath)
	return hit, err == nil && info.Mode().IsRegular() && info.Size() == hit.Size
}

// put reads the body, which follows a request as a JSON string of base64, even if it cannot be stored.
func (c goCache) put(request goRequest, r *bufio.Reader) goResponse {
	encoded := io.LimitReader(r, 0)
	if request.BodySize > 0 {
		_, _ = r.ReadSlice('"')
		encoded = io.LimitReader(r, (request.BodySize+2)/3*4)
		defer func() {
			_, _ = io.Copy(io.Discard, encoded)
			_, _ = r.ReadSlice('\n')
		}()
	}
	output := c.file(request.OutputID, "-d")
	err := replaceFile(output, func(w io.Writer) error {
		_, err := io.CopyN(w, base64.NewDecoder(base64.StdEncoding, encoded), request.BodySize)
		return err
	})
	if err == nil {
		err = replaceFile(c.file(request.ActionID, "-a"), func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "v1 %x %x %20d %20d\n", request.ActionID, request.OutputID, request.BodySize, time.Now().UnixNano())
			return err
		})
	}
	if err != nil {
		return goResponse{Err: err.Error()}
	}
	return goResponse{DiskPath: output}
}

// replaceFile lets another go command see either no file or the whole of it.
func replaceFile(path string, write func(io.Writer) error) error {
	if !isFolder(filepath.Dir(path)) {
		_ = os.MkdirAll(filepath.Dir(path), 0o777) // Creating the file reports a failure.
	}
	f, err := os.CreateTemp(filepath.Dir(path), "*-d")
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(f, 1<<16)
	if err = errors.Join(write(buffer), buffer.Flush(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

func markUsed(path string) {
	if age(path) > time.Hour {
		_ = os.Chtimes(path, time.Now(), time.Now())
	}
}

// trim does once a day what Go leaves undone when a program serves its cache.
func (c goCache) trim() {
	stamp := filepath.Join(string(c), "trim.txt")
	if age(stamp) < day || os.WriteFile(stamp, fmt.Append(nil, time.Now().Unix()), 0o666) != nil {
		return
	}
	for first := range 256 {
		dir := fmt.Sprintf("%s/%02x/", c, first)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if age(dir+entry.Name()) > goCacheLife {
				_ = os.RemoveAll(dir + entry.Name())
			}
		}
	}
}
