package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
