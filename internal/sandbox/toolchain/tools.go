package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// places lists each folder before those that may lie in it. It leaves out the folders of
// programs and of toolchains' versions, such as ~/go/bin and ~/.rustup, which stay read-only.
func (p person) places() []place {
	return slices.Concat(p.general(), p.golang(), p.node(), p.python(), p.java(), p.others())
}

// IsRoutine reports whether a tool tries to write a path in passing, and does as well without.
func IsRoutine(path string) bool {
	isGoTelemetry := strings.Contains(path+"/", "/go/telemetry/") || strings.HasSuffix(path, "/.config") || strings.HasSuffix(path, "/.config/go")
	isCargoLock := slices.Contains([]string{".package-cache", ".package-cache-mutate", ".global-cache"}, filepath.Base(path))
	return isGoTelemetry || isCargoLock
}

func (p person) general() []place {
	places := []place{{
		path: p.cache, own: "own/cache", layered: whole(), redirect: set("XDG_CACHE_HOME"), isGeneral: true,
		settings: []rule{ // These were downloaded once, and a command without the network could not get them again.
			link("ms-playwright/[a-z]*"), link("{Cypress,node-gyp,electron,prisma}/*"), link("pypoetry/virtualenvs/*-*"),
			link("huggingface/hub/*--*"), link("torch/hub/checkpoints/*"),
		},
	}, {
		path: p.folder("XDG_STATE_HOME", p.home, ".local/state"), own: "own/state", layered: whole(),
		redirect: set("XDG_STATE_HOME"), isGeneral: true, settings: []rule{link("mise/{trusted,ignored}-configs/*")},
	}}
	if dir := p.get("XDG_RUNTIME_DIR"); dir != "" { // fnm keeps a link there for each shell.
		places = append(places, place{path: dir, own: "own/run", redirect: set("XDG_RUNTIME_DIR"), isGeneral: true})
	}
	if dir := p.get("MISE_STATE_DIR"); dir != "" {
		places = append(places, place{
			path: dir, own: "own/state/mise", layered: whole(), redirect: set("MISE_STATE_DIR"),
			settings: []rule{link("{trusted,ignored}-configs/*")},
		})
	}
	return append(places, p.cached("MISE_CACHE_DIR", p.native, "mise").needing("mise"))
}

// rootsYarnCache is where Yarn 1 keeps root's cache, whatever HOME says.
const rootsYarnCache = "/usr/local/share/.cache/yarn"

func (p person) node() []place {
	npm := place{
		path: cmp.Or(p.npmSetting("cache"), under(p.home, ".npm")), own: "own/npm", layered: whole(), needs: "node",
		always:   []string{"npm_config_update_notifier=false"}, // The model would be told to ask for the registry, only for this check.
		redirect: func(own string) []string { return []string{"npm_config_cache=" + own, "NPM_CONFIG_CACHE=" + own} },
		contents: []rule{link("_cacache/content-v2/*/*/*/*"), duplicate("_cacache/index-v5/*/*/*")},
		lockFile: "package-lock.json", pinned: npmContents,
	}
	corepack := p.cached("COREPACK_HOME", p.cache, "node/corepack")
	corepack.settings = []rule{link("v1/*/*"), duplicate("lastKnownGood.json")}
	yarn := p.cached("YARN_CACHE_FOLDER", p.cache, "yarn", link("v*/npm-*"))
	switch hasChosen := p.get("YARN_CACHE_FOLDER") != "" || p.get("XDG_CACHE_HOME") != ""; {
	case hasChosen:
	case runtime.GOOS == "darwin":
		yarn.path = under(p.native, "Yarn")
	case os.Getuid() == 0 && p.get("FAKEROOTKEY") == "" && isFolder(rootsYarnCache):
		yarn.path = rootsYarnCache
	}
	berry := place{ // Plug'n'Play loads packages from here, outside the sandbox too, so an overlay would not do.
		path: p.folder("YARN_GLOBAL_FOLDER", p.home, ".yarn/berry"), own: "kept/yarn", needs: "node",
		redirect: set("YARN_GLOBAL_FOLDER"), contents: []rule{link("cache/*.zip")},
	}
	bun := place{
		path: p.folder("BUN_INSTALL_CACHE_DIR", p.folder("BUN_INSTALL", p.home, ".bun"), "install/cache"), own: "own/bun",
		layered: whole(), redirect: set("BUN_INSTALL_CACHE_DIR"), needs: "bun",
	}
	return []place{
		npm.usedBy("npm npx", "package-lock.json"), corepack, yarn.usedBy("yarn", "yarn.lock"), berry.usedBy("yarn", "yarn.lock"),
		p.pnpm(), bun, p.cached("DENO_DIR", p.native, "deno").needing("deno"),
	}
}

// pnpm has to be told where its store is, or it makes one in the workspace, which is another mount.
// It is told only in its own projects, since npm warns of a variable that it does not know.
func (p person) pnpm() place {
	home := p.folder("PNPM_HOME", p.data, "pnpm")
	if runtime.GOOS == "darwin" && p.get("XDG_DATA_HOME") == "" {
		home = p.folder("PNPM_HOME", p.home, "Library/pnpm")
	}
	chosen := cmp.Or(p.get("pnpm_config_store_dir"), p.npmSetting("store-dir"), p.saved(under(p.config, "pnpm/rc"), "store-dir"))
	isUsed := exists(p.workspace+"/pnpm-lock.yaml") || exists(p.workspace+"/pnpm-workspace.yaml")
	if chosen == "" && !isUsed {
		return place{}
	}
	store := func(dir string) []string {
		return []string{"npm_config_store_dir=" + dir, "pnpm_config_store_dir=" + dir}
	}
	dir := cmp.Or(chosen, under(home, "store"))
	return place{
		path: dir, own: "own/pnpm", layered: whole(), redirect: store, always: store(dir),
		contents: []rule{link("v*/{files,index}/*/*"), duplicate("v*/index.db")},
	}.usedBy("pnpm", "pnpm-lock.yaml")
}

// npmContents gives the files of npm's cache that hold the packages of a lock file.
func npmContents(_ fs.FS, lock string) (paths []string) {
	for _, match := range regexp.MustCompile(`"(sha512|sha1)-([A-Za-z0-9+/=]{28,88})"`).FindAllStringSubmatch(lock, -1) {
		if sum, err := base64.StdEncoding.DecodeString(match[2]); err == nil {
			name := hex.EncodeToString(sum)
			paths = append(paths, "_cacache/content-v2/"+match[1]+"/"+name[:2]+"/"+name[2:4]+"/"+name[4:])
		}
	}
	return paths
}

func (p person) python() []place {
	pip := p.cached("PIP_CACHE_DIR", p.native, "pip", link("{http,http-v2}/*/*/*/*/*/*"), link("wheels/*/*/*/*/*.whl"))
	uv := p.cached("UV_CACHE_DIR", p.cache, "uv",
		link("archive-v*/**/*"), link("simple-v*/**/*.rkyv"), link("wheels-v*/{pypi,index/*,url/*}/*/*"))
	uv.lockFile, uv.pinned = "uv.lock", uvContents
	if isFolder(uv.path) { // Otherwise uv would put the links themselves in a .venv, or warn that it cannot.
		uv.always = []string{"UV_LINK_MODE=copy"}
	}
	// The list of pre-commit's hooks has absolute paths, so the copy leads to the person's clones and environments.
	preCommit := p.cached("PRE_COMMIT_HOME", p.cache, "pre-commit")
	preCommit.settings = []rule{duplicate("db.db")}
	pythons := place{ // A .venv links to its Python, outside the sandbox too, so an overlay would not do.
		path: p.folder("UV_PYTHON_INSTALL_DIR", p.data, "uv/python"), own: "kept/python", needs: "uv",
		redirect: set("UV_PYTHON_INSTALL_DIR"), settings: []rule{link("*-*/*")},
	}
	return []place{
		pip.needing("python3").usedBy("pip pip3", "requirements.txt"), uv.usedBy("uv uvx", "uv.lock"), preCommit, pythons,
		p.rehashed("pyenv"),
	}
}

// uvContents gives the files of uv's cache that hold the wheels of a lock file.
// Those that point to a wheel come after its own, so that a list that is cut short names no half of one.
func uvContents(cache fs.FS, lock string) (paths []string) {
	indexes, _ := doublestar.Glob(cache, "wheels-v*/{pypi,index/*}")
	for _, match := range regexp.MustCompile(`(?m)^name = "([\w.-]+)"\s+version = "([\w.+!]+)"`).FindAllStringSubmatch(lock, maxNames) {
		for _, index := range indexes {
			pointers, _ := fs.Glob(cache, index+"/"+match[1]+"/"+match[2]+"-*")
			for _, pointer := range pointers {
				if target, err := fs.ReadLink(cache, pointer); err == nil {
					archive := path.Base(path.Dir(target)) + "/" + path.Base(target)
					files, _ := doublestar.Glob(cache, archive+"/**", doublestar.WithFilesOnly(), doublestar.WithNoFollow())
					paths = append(paths, files...)
				}
			}
			paths = append(paths, slices.DeleteFunc(pointers, isLock)...)
		}
		if len(paths) > maxNames {
			break
		}
	}
	return paths
}

// rehashed describes pyenv or rbenv, which write their shims anew in each shell that sets them up.
// A .venv may come to lead through the stand-in, so that is kept.
func (p person) rehashed(program string) place {
	variable := strings.ToUpper(program) + "_ROOT"
	return place{
		path: p.folder(variable, p.home, "."+program), own: "kept/" + program, layered: []string{"shims"}, redirect: set(variable),
		needs: program, settings: []rule{link("{bin,libexec,completions,plugins,version,versions,*.d}")},
	}
}

func (p person) java() []place {
	gradle, maven := p.javaFolder("GRADLE_USER_HOME", ".gradle"), p.javaFolder("MAVEN_USER_HOME", ".m2")
	return []place{{
		path: gradle, own: "own/gradle", layered: whole(), needs: "java", always: []string{"GRADLE_USER_HOME=" + gradle},
		redirect: func(own string) []string {
			env := []string{"GRADLE_USER_HOME=" + own}
			if p.get("GRADLE_RO_DEP_CACHE") == "" && isFolder(gradle+"/caches/modules-2") {
				env = append(env, "GRADLE_RO_DEP_CACHE="+gradle+"/caches")
			}
			return env
		},
		settings: []rule{
			link("{gradle.properties,init.d,init.gradle,init.gradle.kts}"), link("jdks/*[0-9]"),
			link("wrapper/dists/*/*/{gradle-*[0-9],*.ok}"),
		},
	}, {
		path: maven, own: "own/maven", layered: whole(), needs: "java",
		redirect: func(own string) []string {
			env := []string{"MAVEN_USER_HOME=" + own}
			if splitsAtSpace := strings.ContainsAny(own+maven, " \t"); splitsAtSpace {
				return env
			}
			options := " -Dmaven.repo.local=" + own + "/repository -Dmaven.repo.local.tail=" + maven + "/repository"
			return append(env, "MAVEN_OPTS="+strings.TrimSpace(p.get("MAVEN_OPTS")+options))
		},
		settings: []rule{link("wrapper/dists/*/*")},
	}}
}

func (p person) others() []place {
	cargo := place{
		path: p.folder("CARGO_HOME", p.home, ".cargo"), own: "own/cargo", layered: []string{"registry", "git"},
		redirect: set("CARGO_HOME"), needs: "cargo", settings: []rule{link("{config,config.toml,env}"), link("bin/*")},
		contents: []rule{
			link("registry/{cache,src}/*/*"), link("registry/index/*/.cache/**/*"), duplicate("registry/index/*/config.json"),
			link("git/checkouts/*/*"), link("git/db/*/objects/*/*"), duplicate("git/db/*/{HEAD,config,packed-refs,refs/**/*}"),
		},
	}
	return []place{
		cargo.usedBy("cargo", "Cargo.lock"),
		p.cached("CCACHE_DIR", p.native, "ccache").needing("ccache"),
		p.cached("ZIG_GLOBAL_CACHE_DIR", p.cache, "zig", link("p/*")).usedBy("zig", "build.zig.zon"),
		p.rehashed("rbenv"),
	}
}
