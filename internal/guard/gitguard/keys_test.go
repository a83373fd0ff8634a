package gitguard

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/git"
)

func TestHarmlessSettings(t *testing.T) {
	for want, list := range map[bool]string{
		true: `user.email=a@b
			remote.a.b.url=https://h/a::b
			remote.o.url=git@h:a.git
			remote.o.url=ssh://git@[::1]/a
			remote.o.url=../a
			remote.o.gh-resolved=base
			branch.a/b.merge=refs/heads/a
			branch.a.vscode-merge-base=origin/main
			submodule.a.update=rebase
			lfs.https://h/a.git/info/lfs.access=basic
			filter.lfs.process=git-lfs filter-process
			color.diff.meta=blue
			core.fsmonitor=false`,
		false: `core.fsmonitor=./a
			core.hookspath=a
			core.sshcommand=a
			core.pager=a
			core.a.filemode=true
			alias.a=status
			include.path=a
			credential.helper=a
			diff.a.textconv=b
			filter.lfs.process=git-lfs filter-process; a
			lfs.customtransfer.a.path=b
			lfs.standalonetransferagent=a
			remote.o.url=ext::sh -c a
			remote.o.url=helper://a
			remote.o.pushurl=-oProxyCommand=a
			remote.o.uploadpack=a
			remote.o.vcs=a
			branch.a.remote=ext::a
			branch.a.mergeoptions=-s a/b
			submodule.a.update=!b
			url.ext::a.insteadof=https://
			protocol.ext.allow=always
			gc.recentobjectshook=a
			gpg.program=a
			hook.a.command=b`,
	} {
		for line := range strings.Lines(list) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			if got := isHarmless(git.Setting{Key: key, Value: value}); got != want {
				t.Errorf("%s=%s is harmless: %v, want %v", key, value, got, want)
			}
		}
	}
}

func TestOnlyLFSsOwnHooksAreStock(t *testing.T) {
	const stock = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 \"\\nRemove it (usually; in '.git/hooks').\\n\"; exit 2; }\ngit lfs pre-push \"$@\"\n"
	if !isStockHook("pre-push", []byte(stock)) || isStockHook("pre-commit", []byte(stock)) {
		t.Error("the stock hook counts under its own name, and no other")
	}
	for _, added := range []string{"$(a)", "`a`", `"; a; "`, `\`, "\n"} {
		if isStockHook("pre-push", []byte(strings.Replace(stock, "Remove", added, 1))) || isStockHook("pre-push", []byte(stock+added)) {
			t.Errorf("a hook with %q counts as stock", added)
		}
	}
}
