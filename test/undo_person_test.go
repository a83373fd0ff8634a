package test

import (
	"os"
	"testing"
)

// Nothing outside shows when belay has seen that a write is over, so the agent takes its time before the person's turn.
func TestThePersonsEditAfterTheAgentsWriteIsOverStays(t *testing.T) {
	for name, c := range map[string]struct{ before, agent string }{
		"opened and not changed":  {"true", ": >> a"},
		"written again and again": {"true", "for i in $(seq 10); do echo $i >> a; sleep 0.15; done"},
		"large":                   {sparse("a", 20), "echo agent >> a"},
		"during an install":       {"mkdir node_modules", "(cd node_modules; seq 3000 | split -l 1 -a 3; until [ -e ../.go ]; do : > x; done) & until [ -e node_modules/x ]; do sleep 0.02; done; echo agent >> a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.write("a", tenLines)
			w.sh(c.before)
			w.meanwhile(c.agent+"; echo new > f; sleep 1", "printf mine | dd of=a conv=notrunc 2> /dev/null", "wait")
			w.start("undo", "s").wait(0, 1)
			w.equal("the file's start", w.sh("head -c 4 a; test ! -e f"), "mine")
		})
	}
}

func TestAFileThatIsChangedUnderItsOtherNameComesBackAsItWas(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("echo old > a; mkdir d; echo old > d/x; echo old > b")
	w.agent("ln a h; rm a; echo new > h; mkdir d2; ln d/x d2/x; rm -r d; echo new > d2/x; ln b g; echo > t; mv t b; echo new > g")
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("ls; cat a b d/x"), "a\nb\nd\nold\nold\nold\n")
}

func TestAFileThatIsRenamedOverItsEqualComesBack(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("echo same | tee a b c > d")
	w.agent("mv a b; echo more >> d; mv c d")
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("cat a b c d"), "same\nsame\nsame\nsame\n")
}

func TestARefThatIsMadeJustBeforeItsRepositoryMovesIsUndone(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(`sandbox = "none"`)
	w.sh("git init -qb main .; git commit -q --allow-empty -m first")
	before := w.sh("git for-each-ref")
	w.agent("git branch made; git pack-refs --all; mv .git .git.bak; git init -q")
	w.belay(0, "undo", "s")
	w.equal("the refs", w.sh("git for-each-ref"), before)
}

func TestARenamedFileStaysTheSameFile(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir -p data/sub; : > data/sub/log; : > data/other; echo 1 > data/a; ln data/a data/b; echo 2 > one")
	log, err := os.OpenFile(w.path("data/sub/log"), os.O_WRONLY|os.O_APPEND, 0)
	w.must(err)
	defer log.Close()
	const inodes = "ls -i data/sub/log data/other data/a one"
	before := w.sh(inodes)
	w.agent("mv data data2; mv one two")
	for _, command := range []string{"undo", "redo", "undo"} {
		w.belay(0, command, "s")
	}
	_, err = log.WriteString("later\n")
	w.must(err)
	w.equal("the files", w.sh(inodes+"; cat data/sub/log; ls; test data/a -ef data/b"), before+"later\ndata\none\n")
}

func TestThePersonsFilesInAMovedFolderAreInNoDiffOrBundle(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir d; echo old > d/x; echo PRIVATE-2 > aside; touch -t 202001010000 aside")
	w.agent("mv d e; sleep 0.05")
	w.sh("echo PRIVATE-1 > e/mine; mv aside e/")
	diff := w.belay(0, "diff", "s")
	w.has(diff.stdout, "e/x")
	w.lacks(diff.stdout, "PRIVATE", "mine")
	w.has(diff.stderr, "e/mine", "e/aside")
	w.has(w.belay(0, "export", "s", "-o", w.root+"/s.belay").stderr, "e/mine")

	w.sh("mkdir -p ../other/d; echo old > ../other/d/x")
	w.belay(0, "import", w.root+"/s.belay", "--dir", w.root+"/other", "--session", "t")
	w.equal("the import", w.sh("cd ../other; find . -type f"), "./e/x\n")
	w.belay(0, "undo", "s")
	w.equal("the undo", w.sh("ls; ls d"), "d\naside\nmine\nx\n")
}

func TestWhatWasMovedInAmongBuildOutputOutlastsTheBudget(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(`undo_budget = "1MiB"`)
	w.sh("git init -q .; echo build > .gitignore; mkdir build data; head -c 2000000 /dev/urandom | tee loose > data/precious; echo >> loose")
	before := w.sh("cksum loose data/precious")
	w.agent("mv data loose build/")
	w.agent("rm -rf build")
	w.belay(0, "undo", "s", "--to", "0")
	w.equal("the files", w.sh("cksum loose data/precious"), before)
}
