package gitguard

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/belay/belay/internal/workspace/git"
)

// anyValue lists, by section, the keys of which no value makes git run a program of the
// setter's choosing. A section that ends in ".*" has a subsection, and the name "*" is any name.
const anyValue = `
advice *
am keepcr threeway
apply whitespace ignorewhitespace
author name email
blame ignorerevsfile
branch autosetupmerge autosetuprebase sort
checkout defaultremote guess workers
color *
color.* *
column *
commit gpgsign verbose cleanup status template
committer name email
core repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode
core autocrlf eol safecrlf whitespace quotepath longpaths abbrev commentchar excludesfile attributesfile
core sparsecheckout sparsecheckoutcone untrackedcache splitindex preloadindex fscache commitgraph multipackindex
core compression loosecompression bigfilethreshold trustctime checkstat sharedrepository fsync fsyncmethod
diff renames renamelimit algorithm context colormoved mnemonicprefix noprefix ignoresubmodules submodule
extensions objectformat refstorage worktreeconfig partialclone relativeworktrees preciousobjects
feature manyfiles experimental
fetch prune prunetags recursesubmodules parallel writecommitgraph fsckobjects
gc auto autodetach autopacklimit writecommitgraph
gpg format
http postbuffer version lowspeedlimit lowspeedtime
i18n commitencoding logoutputencoding
index version sparse threads skiphash
init defaultbranch
lfs repositoryformatversion locksverify fetchinclude fetchexclude concurrenttransfers allowincompletepush
lfs.* access locksverify
log date decorate follow mailmap excludedecoration
maintenance auto autodetach
merge ff conflictstyle renames renamelimit log stat autostash
pack threads windowmemory
protocol version
pull rebase ff
push default autosetupremote followtags recursesubmodules
rebase autosquash autostash updaterefs stat
receive denycurrentbranch denynonfastforwards denydeletes
remote.* fetch push tagopt mirror prune prunetags promisor partialclonefilter skipdefaultupdate skipfetchall
remote.* followremotehead gh-resolved glab-resolved
rerere enabled autoupdate
status showuntrackedfiles short branch relativepaths submodulesummary
submodule active recurse fetchjobs alternatelocation alternateerrorstrategy
submodule.* active branch ignore shallow fetchrecursesubmodules
tag gpgsign forcesignannotated sort
uploadpack allowfilter allowanysha1inwant
user name email signingkey useconfigonly
worktree guessremote userelativepaths
`

var harmlessKeys = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	for line := range strings.Lines(strings.TrimSpace(anyValue)) {
		words := strings.Fields(line)
		for _, name := range words[1:] {
			keys[words[0]+"."+name] = true
		}
	}
	return keys
})

// isHarmless reports whether a setting is known to run no code that its setter chose.
func isHarmless(s git.Setting) bool {
	switch s.Key {
	case "filter.lfs.clean":
		return s.Value == "git-lfs clean -- %f"
	case "filter.lfs.smudge":
		return s.Value == "git-lfs smudge -- %f" || s.Value == "git-lfs smudge --skip -- %f"
	case "filter.lfs.process":
		return s.Value == "git-lfs filter-process" || s.Value == "git-lfs filter-process --skip"
	case "filter.lfs.required":
		return true
	case "core.fsmonitor":
		return s.Value == "false"
	}
	section, name := splitKey(s.Key)
	switch key := section + "." + name; key {
	case "remote.*.url", "remote.*.pushurl", "remote.*.lfsurl", "remote.*.lfspushurl", "remote.pushdefault",
		"branch.*.remote", "branch.*.pushremote", "submodule.*.url", "lfs.url", "lfs.pushurl":
		return isPlainAddress(s.Value)
	case "submodule.*.update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, s.Value)
	case "branch.*.mergeoptions": // It can name a strategy, which is a program.
		return false
	default:
		// Editors keep notes of their own on a branch, which git moves and deletes with it.
		return section == "branch.*" || harmlessKeys()[key] || harmlessKeys()[section+".*"]
	}
}

// splitKey puts "*" in place of a key's subsection.
func splitKey(key string) (section, name string) {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first == last {
		return key[:first], key[last+1:]
	}
	return key[:first] + ".*", key[last+1:]
}

// isPlainAddress reports whether git reaches a remote's name, path or URL with no helper but its own.
func isPlainAddress(address string) bool {
	if strings.HasPrefix(address, "-") || strings.ContainsFunc(address, unicode.IsControl) {
		return false
	}
	end := strings.IndexAny(address, ":/@[")
	switch {
	case end < 0:
		return true
	case strings.HasPrefix(address[end:], "://"):
		return slices.Contains([]string{"https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"}, address[:end])
	}
	return !strings.HasPrefix(address[end:], "::")
}
