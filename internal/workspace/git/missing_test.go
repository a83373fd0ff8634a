package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPackHasReadsBothVersionsOfAnIndex(t *testing.T) {
	for _, version := range []string{"1", "2"} {
		dir := t.TempDir()
		cmd := exec.Command("sh", "-ec", `git init -q .; for n in 1 2 3 4 5; do echo $n | git hash-object -w --stdin; done | tee ids |
			git pack-objects -q --index-version=`+version+` p >/dev/null; cat ids`)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		ids, err := cmd.Output()
		names, _ := filepath.Glob(dir + "/p-*.idx")
		if err != nil || len(names) != 1 {
			t.Fatal(err, names)
		}
		index, err := os.ReadFile(names[0])
		if err != nil {
			t.Fatal(err)
		}
		for id := range strings.FieldsSeq(string(ids)) {
			if !PackHas(index, id) || PackHas(index[:1040], id) {
				t.Errorf("version %s: %s must be in the whole index, and not in its start", version, id)
			}
		}
		if PackHas(index, strings.Repeat("a", 40)) {
			t.Errorf("version %s lists an object that it lacks", version)
		}
	}
}
