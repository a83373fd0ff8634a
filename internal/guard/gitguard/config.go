package gitguard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// replaceConfig carries out the rename by which git changes a config. The draft is read
// once, and belay writes what it read, so a change to the draft after that has no effect.
func (a attempt) replaceConfig(draft string, s site) error {
	if filepath.Dir(draft) != filepath.Dir(s.path) || !a.c.MayWrite(draft) {
		return a.refuse(s)
	}
	// What is there counts as the person's from here on, so a suspect is checked ahead of its time.
	if sus := a.suspects[s.path]; sus != nil && !a.check(sus) {
		delete(a.suspects, s.path)
	}
	dir, err := a.folderOf(s.path, a.w)
	if err != nil {
		return err
	}
	defer dir.close()
	name, draftName := filepath.Base(s.path), filepath.Base(draft)
	proposed, err := dir.read(draftName)
	if errors.Is(err, fs.ErrNotExist) {
		return unix.ENOENT
	}
	present, presentErr := dir.read(name)
	if err != nil || presentErr != nil && !errors.Is(presentErr, fs.ErrNotExist) {
		return a.refuse(s)
	}
	if err := a.judgeChange(s, present, proposed); err != nil {
		return err
	}

	a.forgetCheckouts()
	switch {
	case presentErr == nil && slices.Equal(present, proposed), a.followsFailedProbe(s.path, present, proposed):
	case a.c.IsMount(s.path) && lstat(s.path).Nlink == 1:
		err = dir.overwrite(name, proposed, len(present))
	default:
		err = dir.replace(name, proposed, dir.mode(draftName))
	}
	if err == nil {
		err = dir.remove(draftName)
	}
	if err != nil {
		return err
	}
	return sandbox.ErrDone
}

// followsFailedProbe reports whether a change is how a second `git init` notes that it could
// not change the config's mode. That is true of the sandbox, and not of the repository.
func (a attempt) followsFailedProbe(path string, present, proposed []byte) bool {
	if thread, probed := a.probed[path]; !probed || thread != a.w.Thread {
		return false
	}
	before, _ := git.Settings(present)
	after, _ := git.Settings(proposed)
	return slices.Equal(changedKeys(before, after), []string{"core.filemode"})
}

// judgeChange refuses a new config unless the settings that could run code stay as they are, in their order.
func (a attempt) judgeChange(s site, present, proposed []byte) error {
	before, _ := git.Settings(present)
	after, err := git.Settings(proposed)
	if err != nil {
		a.c.Refuse(sandbox.Refusal{What: fmt.Sprintf("a new %s was refused, as %v", a.show(s.path), err), Remedy: "Use `git config` to change it"})
		return unix.EROFS
	}
	mayChange := func(setting git.Setting) bool {
		switch setting.Key {
		case "core.worktree":
			isOld := slices.Contains(before, setting) // An old value may always be removed.
			return isOld || a.isWorkTreeOf(filepath.Dir(s.path), setting.Value)
		case "core.hookspath":
			return a.approves(s.git, "hooks")
		}
		return isHarmless(setting)
	}
	before, after = slices.DeleteFunc(slices.Clone(before), mayChange), slices.DeleteFunc(after, mayChange)
	if slices.Equal(before, after) {
		return nil
	}

	keys := changedKeys(before, after)
	what := fmt.Sprintf("changing %s in %s was refused, as belay cannot tell that it runs no code", nameSome(keys), a.show(s.path))
	if slices.Equal(keys, []string{"core.hookspath"}) && s.git != "" {
		what = fmt.Sprintf("changing core.hooksPath in %s was refused, so the project's hooks are not installed and commits skip them", a.show(s.path))
		s.role = hook
	}
	a.c.Refuse(sandbox.Refusal{What: what, Remedy: a.remedy(s)})
	return unix.EROFS
}

// isWorkTreeOf reports whether a value of core.worktree is a submodule's: it names the folder whose .git
// points back. With any other value, the person's next checkout could write anywhere.
func (a attempt) isWorkTreeOf(gitFolder, value string) bool {
	top, err := a.Resolve(sandbox.From(gitFolder, value))
	if err != nil || !a.mayBeWorkTree(gitFolder, top) {
		return false
	}
	target, err := a.pointerTarget(top + "/.git")
	return err == nil && target == gitFolder
}

func (a attempt) mayBeWorkTree(gitFolder, top string) bool {
	for dir := top; dir != "/"; dir = filepath.Dir(dir) {
		if isGitFolder(dir) {
			return false
		}
	}
	return filepath.Base(gitFolder) != ".git" && a.lasts(top) && !isFolder(top+"/.git")
}

// changedKeys gives the keys whose values differ between two lists. If only their order differs, it gives every key.
func changedKeys(before, after []git.Setting) []string {
	values := map[string][2][]string{}
	for side, settings := range [][]git.Setting{before, after} {
		for _, s := range settings {
			both := values[s.Key]
			both[side] = append(both[side], s.Value)
			values[s.Key] = both
		}
	}
	all := slices.Sorted(maps.Keys(values))
	changed := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return slices.Equal(values[key][0], values[key][1]) })
	if len(changed) == 0 {
		return all
	}
	return changed
}

// nameSome lists the first few of some names, each cut to a length that a message can hold.
func nameSome(names []string) string {
	const most = 4
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, fmt.Sprintf("%.120s", name))
	}
	if len(names) > most {
		shown = append(shown, "more")
	}
	return strings.Join(shown, ", ")
}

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
	case "branch.*.mergeoptions": // This key can name a strategy, which is a program.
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
