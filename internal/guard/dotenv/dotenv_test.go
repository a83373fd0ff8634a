package dotenv_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/guard/redact"
)

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantValues(t *testing.T, variables []redact.Variable, want ...string) {
	t.Helper()
	var got []string
	for _, v := range variables {
		got = append(got, v.Value)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string][]string{
		"A=one\n\n  export\tB = two  \nexported=3": {"one", "two", "3"},
		"A=one # why\nB= # none\nC=\nD":            {"one"},
		"A=longpass#word\nB=a#b":                   {"longpass#word", "longpass", "a#b"},
		`A="a # \"b\"\n" # why`:                    {"a # \"b\"\n"},
		"A='a\\nb\\'\nB=`c'd`":                     {`a\nb\`, "c'd"},
		`A='it\'s'`:                                {"it's"},
		"A=\"one\ntwo\"\nB=three":                  {"one\ntwo", "three"},
		"A=\"open\nB=\"shut\"":                     {"open", "shut"},
		"# A=old\n# Note: prose\nB: yaml":          {"old", "yaml"},
		"A=a=b==":                                  {"a=b=="},
	} {
		t.Run(text, func(t *testing.T) { wantValues(t, dotenv.Parse(text), want...) })
	}
}

func FuzzParse(f *testing.F) {
	f.Add("export A_TOKEN=\"a\\\n\"\n#B_KEY='\\\nURL=a://b:c@d?token=e")
	f.Fuzz(func(t *testing.T, text string) {
		r := redact.New().WithVariables(dotenv.Parse(text), func(string) bool { return false })
		if restored, err := r.Restore(r.Text(text), text); err != nil || restored != text {
			t.Errorf("got %q, %v", restored, err)
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".env", "\ufeffA_TOKEN=bom-1\r\nB_TOKEN='crlf-2'\r\nPORT=5432\r\n")
	write(t, dir, ".env.local", "\xff\xfe"+strings.Join(strings.Split("C_TOKEN=wide-3", ""), "\x00")+"\x00")
	write(t, dir, "deploy/prod.env", "D_TOKEN=named-4")
	write(t, dir, "apps/web/.envrc", "export E_TOKEN=direnv-5")
	for _, name := range []string{".env.example", ".env.local.sample", "example.env", "env.go", "node_modules/a/.env"} {
		write(t, dir, name, "F_TOKEN=ignored-6")
	}
	if err := syscall.Mkfifo(filepath.Join(dir, ".env.pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantValues(t, dotenv.NewFinder(dir, nil).Variables(), "bom-1", "crlf-2", "wide-3", "named-4", "direnv-5")
}

func TestFilesThatAppearOrChange(t *testing.T) {
	dir := t.TempDir()
	f := dotenv.NewFinder(dir, nil)
	wantValues(t, f.Variables())
	write(t, dir, "new/.env", "A_TOKEN=first-1")
	wantValues(t, f.Variables(), "first-1")
	write(t, dir, "new/.env", "A_TOKEN=again-2")
	wantValues(t, f.Variables(), "first-1", "again-2")

	write(t, dir, "a/b/c/d/e/f/.env", "A_TOKEN=deep-3")
	write(t, dir, "vendor/a/.env", "A_TOKEN=named-4")
	wantValues(t, f.Variables(), "first-1", "again-2", "deep-3")
	wantValues(t, f.Variables("./vendor/a/.env:1:A_TOKEN=named-4"), "first-1", "again-2", "deep-3", "named-4")
}

func wide(t testing.TB, folders int) string {
	dir := t.TempDir()
	for i := range folders {
		write(t, dir, fmt.Sprintf("p%d/q%d/file", i%40, i), "")
	}
	return dir
}

func TestFarFoldersAreSearchedToo(t *testing.T) {
	dir := wide(t, 80)
	write(t, dir, "p39/q79/.env", "A_TOKEN=far-1")
	write(t, dir, ".env", "A_TOKEN=near-2")
	for _, prompt := range []string{
		"cat */*/.env", "why is far-1 refused?", "try hunter2", "try p@ss", "try 482913", "try xkqzvbwj.", "try password!",
		"try correct-horse-battery-staple", "A_TOKEN=garden", "token: garden",
	} {
		t.Run(prompt, func(t *testing.T) { wantValues(t, dotenv.NewFinder(dir, nil).Nearby(prompt), "far-1", "near-2") })
	}

	synctest.Test(t, func(t *testing.T) {
		prompted, called := dotenv.NewFinder(dir, nil), dotenv.NewFinder(dir, nil)
		wantValues(t, prompted.Nearby("Fix the failing test, and then commit it."), "near-2")
		wantValues(t, called.Nearby("fix it"), "near-2")
		wantValues(t, called.Variables("make test"), "far-1", "near-2")
		time.Sleep(time.Second)
		wantValues(t, prompted.Nearby("go on"), "far-1", "near-2")
	})
}

func TestACallWaitsForMoreFoldersThanAPrompt(t *testing.T) {
	dir := wide(t, 1100)
	write(t, dir, "p1/q1/src/main/resources/.env", "A_TOKEN=far-1")
	synctest.Test(t, func(t *testing.T) {
		f := dotenv.NewFinder(dir, nil)
		wantValues(t, f.Nearby("fix src/a.go"))
		wantValues(t, f.Variables("make test"), "far-1")
	})
}

func TestNamesInTheProjectAreOrdinary(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".env", "DB_USER=gardener\nDB_PASSWORD=gardener\nCOPY=swordfish\nA_TOKEN=swordfish")
	write(t, dir, "flowershop.py", "")
	f := dotenv.NewFinder(dir, nil)
	f.Variables()
	if !f.IsOrdinary("gardener") || !f.IsOrdinary("flowershop") || f.IsOrdinary("swordfish") {
		t.Error("a user's or a file's name is ordinary, and a second copy of a secret is not")
	}
}

func BenchmarkFinder(b *testing.B) {
	dir := wide(b, 2000)
	write(b, dir, ".env", "A_TOKEN=first-1")
	b.Run("whole search", func(b *testing.B) {
		for b.Loop() {
			dotenv.NewFinder(dir, nil).Variables(".env")
		}
	})
	b.Run("check", func(b *testing.B) {
		f := dotenv.NewFinder(dir, nil)
		f.Variables(".env")
		for b.Loop() {
			f.Variables()
		}
	})
}

func TestOtherFilesOfTokens(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".npmrc", "registry=https://r.test/\n//r.test:8/a/:_authToken=npm-1\n; _auth = old-2\n//b.test/:_authToken=${NPM_TOKEN}\nalways-auth=true\n")
	write(t, dir, ".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthToken: \"yarn-3\"\n")
	write(t, dir, "worker/.dev.vars", "A_TOKEN=wrangler-4")
	write(t, dir, ".dev.vars.staging", "A_TOKEN=staging-5")
	write(t, dir, ".dev.vars.example", "A_TOKEN=ignored-6")
	write(t, dir, "a/b/c/d/e/f/.npmrc", "_authToken=deep-7")
	wantValues(t, dotenv.NewFinder(dir, nil).Variables("cat a/b/c/d/e/f/.npmrc"), "npm-1", "old-2", "yarn-3", "wrangler-4", "staging-5", "deep-7")
}
